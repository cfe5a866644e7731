"""What a signal is, and what a detector is given and returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from pydantic import BaseModel, ConfigDict, Field

Mode = Literal["uai", "anchors", "ai"]


class Signal(BaseModel):
    """A named question about the conversation, declared as data."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    description: str = ""
    """One line for charts and the codebook."""
    bipolar: bool = False
    """Scores run from -1 (counter-anchors) over 0 (no evidence) to 1, instead of from 0 to 1."""
    anchors: tuple[str, ...] = ()
    """Messages that should score high."""
    counter_anchors: tuple[str, ...] = ()
    """Look-alikes that should score low; for a bipolar signal, the opposite pole."""
    hypotheses: tuple[str, ...] = ()
    """First-person statements that a high-scoring message implies."""
    counter_hypotheses: tuple[str, ...] = ()
    """The same for a low-scoring message."""
    question: str = ""
    """What a language model is asked in the `ai` mode."""
    memory: float = Field(0.0, ge=0, le=1)
    """Share of the last score that a local detector keeps when a message holds no evidence."""
    neutral_anchors: tuple[str, ...] = ()
    """For a signal with two poles: look-alikes that are evidence of neither."""
    neutral: float = Field(0.0, ge=0, lt=1)
    """What a 0..1 signal scores without evidence. Above 0, counter-anchors pull it down from there."""
    method: Literal["meaning", "form", "effort", "novelty", "repetition"] = "meaning"
    """What the `uai` mode looks at: what the message says, or one of four properties of its wording."""
    answer: Literal["yes", "no"] | None = None
    """Opening with this word counts after a claim or check by the agent, but not after a plain question."""
    sensitivity: float = Field(0.0, ge=-10, le=10)
    """Added to the log-odds of a signal with one pole: above 0, fewer misses and more false alarms."""

    @property
    def two_poles(self) -> bool:
        """Whether counter-anchors are evidence against, rather than mere look-alikes."""
        return self.bipolar or self.neutral > 0 or self.memory > 0


@dataclass(frozen=True)
class Utterance:
    speaker: Literal["participant", "agent"]
    text: str


@dataclass(frozen=True)
class Observation:
    """A participant's message and what came before it."""

    text: str
    history: tuple[Utterance, ...] = ()
    """Earlier messages, oldest first."""
    previous: Mapping[str, float] = field(default_factory=dict)
    """The last turn's scores, for signals with a memory."""


class Reading(BaseModel):
    """One signal's score for one message."""

    model_config = ConfigDict(frozen=True)

    value: float
    detector: Mode
    nearest_anchor: str | None = None


class Detection(BaseModel):
    """Every reading for one message."""

    model_config = ConfigDict(frozen=True)

    readings: dict[str, Reading]
    fallback: str | None = None
    """Why the local detector answered in place of the language model, if it did."""


class JudgeError(Exception):
    """The language model gave no usable answer."""


class Judge(Protocol):
    """The one thing that U-AI asks of a language model."""

    def __call__(self, instructions: str, material: str, schema: dict[str, Any]) -> Any:
        """Return parsed JSON that should match `schema`, or raise `JudgeError`."""
