"""The tables about people: participants, their answers and scale scores, and the list for payment."""

from collections.abc import Iterator, Sequence

import sqlalchemy as sa

from study.export.selection import Selection
from study.export.tidy import LABELS, PARTICIPANT, SESSION, Row, Table
from study.export.turn_columns import Column
from study.live import results
from study.records import Session

_OUTCOME = Column("outcome", "text", f"In a live study: {', '.join(results.STANDINGS)}.")
_CONSENTED = Column("consented_at", "timestamp", "When the participant consented (UTC).")
_FINISHED = Column("finished_at", "timestamp", "When the participant left the study (UTC).")
_FAILED = Column("checks_failed", "integer", "Attention checks failed.")
_PARTICIPANTS = (
    PARTICIPANT,
    *LABELS,
    _OUTCOME,
    Column("step", "text", "The furthest step: waiting, before, chat, after, debrief or done."),
    Column("sessions", "integer", "The number of sessions; 0 for someone who left before the chat."),
    Column("turns", "integer", "The number of messages that the participant sent."),
    Column("excluded", "integer", "1 if the researcher has excluded all of the participant's sessions."),
    Column("checks_passed", "integer", "Attention checks passed."),
    _FAILED,
    Column("amendment", "integer", "The version of the study's settings; 0 is the one that was opened."),
    Column("protocol", "text", "The hash of the study's frozen settings, as listed in studies.json."),
    Column("slot", "integer", "The participant's place in the sequence of assignments."),
    _CONSENTED,
    _FINISHED,
)
_PAGE = (
    PARTICIPANT,
    SESSION,
    *LABELS,
    Column("stage", "text", "When it was asked: before or after the chat, or mood during it."),
    Column("questionnaire", "text", "The questionnaire's name."),
)
_ANSWERS = (
    *_PAGE,
    Column("item", "text", "The item's name."),
    Column("item_text", "text", "The item as the participant read it."),
    Column("turn", "integer", "The turn that a mood rating followed."),
    Column("value", "number", "The answer as given, not reversed; for a choice, its position from 1."),
    Column("text", "text", "What was typed, or the label that was chosen."),
    Column("keyed_value", "number", "The answer after reversing, where the item is reversed."),
    Column("scale", "text", "The scale that the item is part of."),
    Column("passed", "integer", "For an attention check: 1 passed, 0 failed."),
    Column("answered_at", "timestamp", "When the page was submitted (UTC)."),
)
_SCORES = (
    *_PAGE,
    Column("scale", "text", "The scale's name."),
    Column("score", "number", "The mean of the keyed items; empty if fewer than half were answered."),
    Column("items_answered", "integer", "How many of the scale's items were answered."),
)
_PAYMENT = (
    Column("platform_id", "text", "The ID that the recruitment platform gave."),
    PARTICIPANT,
    LABELS[1],
    _OUTCOME,
    Column("code", "text", "The completion code for this outcome."),
    _CONSENTED,
    _FINISHED,
    _FAILED,
)


def people_tables(
    connection: sa.Connection, selection: Selection, sessions: Sequence[Session]
) -> list[Table]:
    chosen = (connection, selection.study, selection.kinds, selection.participant)
    answers = (
        vars(row) | {"item_text": row.definition.text, "scale": row.definition.scale}
        for row in results.answer_rows(*chosen)
    )
    people = _participants(results.participant_rows(*chosen), sessions)
    return [
        Table("participants", "a person in a study and condition, dropouts included", _PARTICIPANTS, people),
        Table("answers", "an answer to a questionnaire item", _ANSWERS, answers),
        Table("scores", "a person's score on a scale", _SCORES, map(vars, results.score_rows(*chosen))),
    ]


def payment_table(connection: sa.Connection, selection: Selection) -> Table:
    rows = results.payment_rows(connection, selection.study)
    chosen = [vars(row) for row in rows if selection.participant in (None, row.participant)]
    return Table("payment", "a person who consented", _PAYMENT, chosen)


def _participants(enrolled: Sequence[results.ParticipantRow], sessions: Sequence[Session]) -> Iterator[Row]:
    names = ("participant", "kind", "study", "condition")
    people = {tuple(getattr(row, name) for name in names): vars(row) for row in enrolled}
    own: dict[tuple[str, ...], list[Session]] = {key: [] for key in people}
    for session in sessions:
        own.setdefault(tuple(getattr(session, name) for name in names), []).append(session)
    for key, held in own.items():
        yield (people.get(key) or dict(zip(names, key, strict=True))) | {
            "sessions": len(held),
            "turns": sum(session.turn_count for session in held),
            "excluded": bool(held) and all(session.excluded_reason is not None for session in held),
        }
