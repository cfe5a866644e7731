"""What is stored about a session, as plain objects."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from cai import AgentState, Step
from cai.prompt import Prompt
from uai.signals import Reading

Kind = Literal["lab", "participant", "preview", "simulated", "imported"]
Status = Literal["pending", "ok", "blocked", "empty", "cut_off", "failed", "interrupted", "unanswered"]

REAL_KINDS: tuple[Kind, ...] = ("lab", "participant", "imported")
"""What exports and analyses hold unless more is asked for."""

RETRYABLE: dict[str, str] = {
    "blocked": "The reply was blocked by the language model's content filter.",
    "empty": "The language model sent an empty reply.",
    "cut_off": "The reply broke off before its end.",
    "failed": "No reply could be made.",
    "interrupted": "The reply was interrupted several times.",
}
"""The statuses that can be tried again, each in plain words."""


def now() -> datetime:
    return datetime.now(UTC)


class TurnRecord(BaseModel):
    """How a turn came about."""

    model_config = ConfigDict(frozen=True)

    readings: dict[str, Reading]
    fallback: str | None = None
    """Why the local detector answered in place of the language model, if it did."""
    step: Step
    detect_seconds: float = 0.0
    stored: dict[str, Any] = {}
    """What the flow's actions put into storage on this turn."""
    prompt: Prompt | None = None
    """None while no reply has been asked for, and on a crisis, when none is."""
    shortened: bool = False


@dataclass(frozen=True)
class Turn:
    """One participant message with its reply."""

    session_id: str
    number: int
    text: str
    created_at: datetime
    settings_hash: str
    reply: str = ""
    status: Status = "pending"
    problem: str | None = None
    """For researchers only: it can name the model."""
    first_text_seconds: float | None = None
    seconds: float | None = None
    """From storing the message to the end of the reply, or from the last "try again"."""
    raw_record: dict[str, Any] | None = field(default=None, repr=False)

    @cached_property
    def record(self) -> TurnRecord | None:
        """None until the message has been appraised."""
        return TurnRecord.model_validate(self.raw_record) if self.raw_record else None

    @property
    def emotions(self) -> dict[str, float]:
        return self.record.step.emotions if self.record else {}


@dataclass(frozen=True)
class Session:
    id: str
    participant: str
    kind: Kind
    regulation: str
    settings_hash: str
    created_at: datetime
    updated_at: datetime
    study: str | None = None
    condition: str | None = None
    amendment: int | None = None
    source: str | None = None
    """The persona that was simulated, or the file that was imported."""
    turn_count: int = 0
    tokens: int = 0
    opening_due: bool = False
    owner: str | None = None
    """The process that is working on this session, while there is work."""
    ended_at: datetime | None = None
    end_reason: str | None = None
    excluded_reason: str | None = None
    versions: dict[str, str] = field(default_factory=dict, repr=False)
    raw_state: dict[str, Any] = field(default_factory=dict, repr=False)

    @cached_property
    def state(self) -> AgentState:
        return AgentState.model_validate(self.raw_state)


@dataclass(frozen=True)
class Event:
    """Whatever happens beside the turns: an opening, a change of settings, a flag, a researcher's message."""

    id: int
    kind: str
    created_at: datetime
    session_id: str | None
    study: str | None
    turn: int | None
    """The last turn before the event, or the turn that it is about."""
    text: str
    data: dict[str, Any]
    acknowledged_at: datetime | None
