"""Questionnaires as data: their items, what counts as an answer, and scale scores."""

import json
import math
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from statistics import fmean
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from regulation.definition import Name, Part

LONGEST_ANSWER = 5000
_MOST_POSITIONS = 201

Given = float | str | None
"""A number on the item's scale (a choice's position, from 1), a text item's text, or no answer."""


class Item(Part):
    type: Literal["likert", "bipolar", "choice", "slider", "number", "text"] = "likert"
    text: str = Field(min_length=1)
    labels: tuple[str, ...] = ()
    """Each point of a Likert item, each option of a choice, or the two ends of a bipolar item or slider."""
    low: float | None = None
    high: float | None = None
    """Bipolar items run from 1 to 7 and sliders from 0 to 100 unless these say otherwise."""
    required: bool = True
    scale: Name | None = None
    """The scale whose mean this item is part of."""
    reverse: bool = False
    expected: float | str | None = None
    """Makes this an attention check: the number, label or text that passes."""

    @property
    def limits(self) -> tuple[float | None, float | None]:
        if self.type in ("likert", "choice"):
            return 1, len(self.labels)
        low, high = {"bipolar": (1, 7), "slider": (0, 100)}.get(self.type, (None, None))
        return low if self.low is None else self.low, high if self.high is None else self.high

    @property
    def points(self) -> range:
        """What can be picked. Empty for an item that is typed."""
        low, high = self.limits
        if self.type in ("number", "text") or low is None or high is None:
            return range(0)
        return range(int(low), int(high) + 1)

    def accepts(self, given: Given) -> bool:
        if given is None:
            return not self.required
        if isinstance(given, str) or self.type == "text":
            return isinstance(given, str) and self.type == "text" and len(given) <= LONGEST_ANSWER
        if self.type != "number":
            return given in self.points
        low, high = self.limits
        return math.isfinite(given) and (low is None or given >= low) and (high is None or given <= high)

    def label_of(self, value: float) -> str | None:
        return self.labels[int(value) - 1] if self.type in ("likert", "choice") else None

    def keyed(self, value: float) -> float:
        low, high = self.limits
        return (low or 0) + (high or 0) - value if self.reverse else value

    @property
    def right_answer(self) -> Given:
        if self.type == "text" and isinstance(self.expected, float):
            return f"{self.expected:g}"
        if isinstance(self.expected, str) and self.type in ("likert", "choice"):
            folded = [label.casefold() for label in self.labels]
            if self.expected.casefold() in folded:
                return folded.index(self.expected.casefold()) + 1
        return self.expected

    def passes(self, given: Given) -> bool | None:
        """None unless this is an attention check."""
        right = self.right_answer
        if isinstance(right, str) and isinstance(given, str):
            return given.strip().casefold() == right.strip().casefold()
        return None if right is None else given == right

    @model_validator(mode="after")
    def _check(self) -> Self:
        low, high = self.limits
        if self.type in ("likert", "choice"):
            if len(self.labels) < 2:
                raise ValueError(f"a {self.type} item needs at least two labels, one for each answer.")
            if self.low is not None or self.high is not None:
                raise ValueError(f"a {self.type} item counts its labels from 1. Remove low and high.")
        if self.type in ("bipolar", "slider"):
            if len(self.labels) != 2:
                raise ValueError(f"a {self.type} item needs two labels, one for each end.")
            if (low or 0) % 1 or (high or 0) % 1 or (high or 0) - (low or 0) >= _MOST_POSITIONS:
                raise ValueError(f"low and high must be whole numbers, at most {_MOST_POSITIONS - 1} apart.")
        if low is not None and high is not None and low >= high:
            raise ValueError("low must be below high.")
        if self.type == "text" and (self.scale or self.reverse):
            raise ValueError("a text item has no score. Remove its scale and reverse.")
        if self.reverse and (low is None or high is None):
            raise ValueError("a reversed item needs both low and high.")
        if self.expected is not None and not self.accepts(self.right_answer):
            raise ValueError(f"expected is {self.expected!r}, which nobody can answer here.")
        return self


class Questionnaire(Part):
    """One page of items."""

    title: str = ""
    instructions: str = ""
    credit: str = ""
    """Its source, for the codebook. Participants do not see it."""
    items: dict[Name, Item] = Field(min_length=1, max_length=200)

    @model_validator(mode="before")
    @classmethod
    def _share_labels(cls, source: Any) -> Any:
        """`labels` beside the items serve every Likert item that has none."""
        if not (isinstance(source, dict) and "labels" in source and isinstance(source.get("items"), dict)):
            return source
        items = {
            name: {"labels": source["labels"], **item}
            if isinstance(item, dict) and item.get("type", "likert") == "likert"
            else item
            for name, item in source["items"].items()
        }
        return {key: value for key, value in source.items() if key != "labels"} | {"items": items}

    @property
    def scales(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for name, item in self.items.items():
            if item.scale:
                found.setdefault(item.scale, []).append(name)
        return found

    def score(self, names: list[str], values: Mapping[str, float | None]) -> tuple[float | None, int]:
        """The mean of the keyed items, if at least half were answered, and how many were."""
        keyed = [self.items[name].keyed(value) for name in names if (value := values.get(name)) is not None]
        return fmean(keyed) if len(keyed) * 2 >= len(names) else None, len(keyed)


@cache
def shipped_questionnaires() -> dict[str, Any]:
    """In the shape of the settings. Shared: do not change it."""
    return dict(json.loads(files("study.live").joinpath("questionnaires.json").read_text(encoding="utf-8")))
