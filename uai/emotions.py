"""Signals to emotions: cooling, then a weighted step."""

import json
from collections.abc import Mapping
from importlib.resources import files

from pydantic import BaseModel, ConfigDict, Field


class Emotion(BaseModel):
    """One emotion's resting value, cooling and causes."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    rest: float = Field(ge=0, le=1)
    half_life: float = Field(3, gt=0)
    """Turns, not seconds, so that replay is exact and typing speed is no part of the treatment."""
    weights: dict[str, float] = {}
    """Keyed by `SIGNAL`, `not SIGNAL` (1 minus it), `positive SIGNAL` or `negative SIGNAL` (that part)."""
    colour: str | None = Field(None, pattern=r"^#[0-9a-fA-F]{6}$")


def default_emotions() -> dict[str, Emotion]:
    shipped = json.loads(files("uai").joinpath("emotions.json").read_text(encoding="utf-8"))
    return {name: Emotion.model_validate(body) for name, body in shipped.items()}


def split_term(term: str) -> tuple[str, str]:
    """A weight's key as its form (which may be empty) and its signal."""
    form, _, signal = term.partition(" ")
    return (form, signal) if form in ("not", "positive", "negative") else ("", term)


def term_value(term: str, signals: Mapping[str, float]) -> float:
    form, signal = split_term(term)
    score = signals[signal]
    return {"": score, "not": 1 - score, "positive": max(score, 0), "negative": max(-score, 0)}[form]


def update_emotions(
    levels: Mapping[str, float], signals: Mapping[str, float], emotions: Mapping[str, Emotion], gain: float
) -> dict[str, float]:
    """The levels after one message. An emotion without a level starts at rest."""
    updated = {}
    for name, emotion in emotions.items():
        cooled = emotion.rest + (levels.get(name, emotion.rest) - emotion.rest) * 0.5 ** (
            1 / emotion.half_life
        )
        push = sum(weight * term_value(term, signals) for term, weight in emotion.weights.items())
        # Rounding keeps a replay exact across platforms and through CSV.
        updated[name] = round(min(1.0, max(0.0, cooled + gain * push)), 6)
    return updated
