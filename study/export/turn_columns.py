"""The turn table's columns, declared once for logs, exports and the codebook."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from cai import AgentSettings, Step
from study.records import Session, Turn, TurnRecord

ColumnType = Literal["text", "integer", "number", "timestamp"]


@dataclass(frozen=True)
class Column:
    name: str
    type: ColumnType
    description: str


_OF_TURN: list[tuple[Column, Callable[[Session, Turn], Any]]] = [
    (
        Column("participant", "text", "The participant's ID; in a study, a pseudonym."),
        lambda s, _: s.participant,
    ),
    (Column("session", "text", "The session's ID."), lambda s, _: s.id),
    (Column("kind", "text", "lab, participant, preview, simulated or imported."), lambda s, _: s.kind),
    (Column("study", "text", "The study, if the session belongs to one."), lambda s, _: s.study),
    (Column("condition", "text", "The assigned condition, if any."), lambda s, _: s.condition),
    (
        Column("regulation", "text", "The regulation model that was active on this turn."),
        lambda s, t: t.record.step.regulation if t.record else s.regulation,
    ),
    (Column("turn", "integer", "The message's number in its session, from 1."), lambda _, t: t.number),
    (Column("timestamp", "timestamp", "When the message was stored (UTC)."), lambda _, t: t.created_at),
    (Column("text", "text", "The participant's message."), lambda _, t: t.text),
    (Column("reply", "text", "The agent's reply; partial unless status is ok."), lambda _, t: t.reply),
    (
        Column("status", "text", "ok, pending, blocked, empty, cut_off, failed, interrupted or unanswered."),
        lambda _, t: t.status,
    ),
    (Column("problem", "text", "Why the status is not ok."), lambda _, t: t.problem),
    (
        Column("first_text_seconds", "number", "Seconds from the message to the reply's first word."),
        lambda _, t: t.first_text_seconds,
    ),
    (
        Column("reply_seconds", "number", "Seconds from the message to the reply's end."),
        lambda _, t: t.seconds,
    ),
    (
        Column("settings_hash", "text", "Names the settings that this turn ran under."),
        lambda _, t: t.settings_hash,
    ),
    (
        Column("excluded", "integer", "1 if the researcher has excluded the session from analyses."),
        lambda s, _: int(s.excluded_reason is not None),
    ),
]

_OF_STEP: list[tuple[Column, Callable[[Step], Any]]] = [
    (
        Column(
            "rules", "text", "The emotion rules that fired, joined by semicolons; none with emotions off."
        ),
        lambda step: ";".join(step.rules),
    ),
    (
        Column(
            "overrides", "text", "distress or crisis, then the behaviours and rules that safety withheld."
        ),
        lambda step: ";".join(step.overrides),
    ),
    (Column("flow_state", "text", "The flow's state after the message."), lambda step: step.flow_state),
]

_OF_RECORD: list[tuple[Column, Callable[[TurnRecord], Any]]] = [
    (
        Column("shortened", "integer", "1 if a rule cut the reply at a sentence's end."),
        lambda r: int(r.shortened),
    ),
    (
        Column("fallback", "text", "Why the local detector answered in place of the language model."),
        lambda r: r.fallback,
    ),
    (
        Column("turns_left_out", "integer", "Earlier turns of the flow state that the model was not shown."),
        lambda r: r.prompt and r.prompt.turns_left_out,
    ),
    (
        Column("stored", "text", "What the flow's actions put into storage on this turn, as JSON."),
        lambda r: json.dumps(r.stored, ensure_ascii=False) if r.stored else None,
    ),
]

FAMILIES = ("signal", "emotion", "delta", "detect", "balance", "level", "behaviour")


def turn_columns(settings: Iterable[AgentSettings]) -> list[Column]:
    """The columns that turns under any of `settings` fill. Frozen settings hold only what is used."""
    named: dict[str, Column] = {}
    for one in settings:
        for column in _named_columns(one):
            named.setdefault(column.name, column)
    families = sorted(named.values(), key=lambda column: FAMILIES.index(column.name.partition("_")[0]))
    core, further = _OF_TURN[:11], [*_OF_STEP, *_OF_RECORD, *_OF_TURN[11:]]
    return [*(column for column, _ in core), *families, *(column for column, _ in further)]


def turn_row(session: Session, turn: Turn) -> dict[str, Any]:
    row = {column.name: read(session, turn) for column, read in _OF_TURN}
    if turn.record is None:
        return row
    return row | step_row(turn.record.step) | {column.name: read(turn.record) for column, read in _OF_RECORD}


def step_values(step: Step) -> dict[str, Mapping[str, float]]:
    """A step's numbers by family, then by name."""
    deltas = {name: round(level - step.emotions_before[name], 6) for name, level in step.emotions.items()}
    groups = (step.signals, step.emotions, deltas, step.detections, step.balances, step.levels)
    return dict(zip(FAMILIES, (*groups, step.behaviours), strict=True))


def step_row(step: Step) -> dict[str, Any]:
    """The cells that follow from the signals and the settings alone."""
    row: dict[str, Any] = {
        f"{family}_{name}": value
        for family, values in step_values(step).items()
        for name, value in values.items()
    }
    return row | {column.name: read(step) for column, read in _OF_STEP}


def _named_columns(settings: AgentSettings) -> Iterator[Column]:
    models = settings.regulation_models.values()
    traits = {name: trait for model in models for name, trait in model.detections.items()}
    for name, signal in {**settings.signals, **settings.chosen_flow.signals, **traits}.items():
        scale = "-1 to 1" if signal.bipolar else "0 to 1"
        yield Column(f"signal_{name}", "number", f"Score for {name}, {scale}. {signal.description}".strip())
    for name in settings.emotions:
        yield Column(f"emotion_{name}", "number", f"The agent's {name} after the turn, 0 to 1.")
        yield Column(f"delta_{name}", "number", f"The agent's {name} after the turn minus before it.")
    for name, trait in traits.items():
        if trait.bipolar:
            low, high = trait.poles
            yield Column(f"detect_{name}", "integer", f"Detected {name}: 1 {high}, -1 {low}, 0 no evidence.")
    for model in models:
        for name in model.needs:
            yield Column(f"balance_{name}", "integer", f"The need for {name}: -1 deficit, 0 met, 1 excess.")
            yield Column(f"level_{name}", "number", f"The level behind the balance of {name}.")
        for name in model.behaviours:
            yield Column(
                f"behaviour_{name}",
                "integer",
                f"The model's {name}, before safety: 1 shown, -1 opposed, 0 neutral.",
            )
