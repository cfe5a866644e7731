"""Behaviour rules: emotions to instructions on tone and length."""

import re
from collections.abc import Mapping
from typing import Self

from pydantic import Field, model_validator

from regulation.definition import Part


class Rule(Part):
    emotion: str
    above: float | None = Field(None, ge=0, le=1)
    below: float | None = Field(None, ge=0, le=1)
    instruction: str = Field(min_length=1)
    max_sentences: int | None = Field(None, ge=1)
    harsh: bool = False
    """Withheld from a participant in distress. So is every rule that limits length."""
    silences: tuple[str, ...] = ()
    """Rules that would contradict this one, and do not fire alongside it."""

    @model_validator(mode="after")
    def _check_range(self) -> Self:
        if self.above is None and self.below is None:
            raise ValueError("give a threshold as 'above' or 'below'.")
        if self.above is not None and self.below is not None and self.above >= self.below:
            raise ValueError("the rule could never fire: make 'above' smaller than 'below'.")
        return self

    def holds(self, level: float) -> bool:
        return (self.above is None or level > self.above) and (self.below is None or level < self.below)


def fired_rules(rules: Mapping[str, Rule], emotions: Mapping[str, float]) -> tuple[str, ...]:
    holding = [name for name, rule in rules.items() if rule.holds(emotions[rule.emotion])]
    silenced = {other for name in holding for other in rules[name].silences}
    return tuple(name for name in holding if name not in silenced)


_BOUNDARY = re.compile(
    r"""[.!?…]+["'”’)\]*_]*(?=\s+[^\sa-z]|[ \t]*\n\s*\S)|[。！？]+(?=\s*\S)|(?<=[^\s:])(?=\s*\n\s*\S)"""
)
# A full stop after a title, an initial or a list number ends no sentence.
_NO_END = re.compile(r"(?:\b(?:Mr|Mrs|Ms|Dr|Prof|St|vs|e\.g|i\.e|approx|Fig|[A-HJ-Z])|(?:^|\n|:)\s*\d+)\.$")


def first_sentences(text: str, count: int | None) -> str:
    """`text` up to the end of its `count`th sentence, or all of it while nothing follows that sentence."""
    if count is None:
        return text
    ends = set()
    for boundary in _BOUNDARY.finditer(text):
        head = text[: boundary.end()]
        if not _NO_END.search(head) and head.count("```") % 2 == 0:
            ends.add(boundary.end())
            if len(ends) == count:
                return head
    return text
