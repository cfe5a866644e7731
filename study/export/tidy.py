"""The tidy tables and their codebook. Rows are made a session at a time, so memory stays flat."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import sqlalchemy as sa

from cai import AgentSettings
from study.export.selection import Selection
from study.export.turn_columns import Column, turn_row
from study.export.turn_table import columns_of
from study.live.tables import participants
from study.records import Event, Session
from study.store import queries, tables

Row = dict[str, Any]


@dataclass(frozen=True)
class Table:
    name: str
    one_row: str
    columns: Sequence[Column]
    rows: Iterable[Row]


PARTICIPANT = Column("participant", "text", "The participant's ID; in a study, a pseudonym.")
SESSION = Column("session", "text", "The session's ID.")
LABELS = (
    Column("kind", "text", "lab, participant, preview, simulated or imported."),
    Column("study", "text", "The study, if the session belongs to one."),
    Column("condition", "text", "The assigned condition, if any."),
)
_SESSIONS = (
    PARTICIPANT,
    SESSION,
    *LABELS,
    Column("regulation", "text", "The regulation model that the session's latest settings chose."),
    Column("amendment", "integer", "The version of the study's settings; 0 is the one that was opened."),
    Column("source", "text", "The persona that was simulated, or the file that was imported."),
    Column("started_at", "timestamp", "When the session began (UTC)."),
    Column("ended_at", "timestamp", "When the session ended (UTC); empty if it has not."),
    Column("end_reason", "text", "What ended the session."),
    Column("turns", "integer", "The number of messages that the participant sent."),
    Column("tokens", "integer", "Input and output tokens of all model calls."),
    Column("excluded", "integer", "1 if the researcher has excluded the session from analyses."),
    Column("excluded_reason", "text", "The researcher's reason for the exclusion."),
    Column("settings_hash", "text", "Names the session's latest settings, a file in settings/."),
    Column("versions", "text", "The versions of the package and the models at the start, as JSON."),
)
_EVENTS = (
    PARTICIPANT,
    SESSION,
    Column("study", "text", "The study, if the event belongs to one."),
    Column("turn", "integer", "The last turn before the event, or the turn that it is about."),
    Column("timestamp", "timestamp", "When the event was stored (UTC)."),
    Column("event", "text", "What happened, such as opening, crisis, settings_changed or ended."),
    Column("text", "text", "The opening, the researcher's message or the reason."),
    Column("details", "text", "Further facts about the event, as JSON."),
    Column("acknowledged_at", "timestamp", "When a researcher acknowledged the flag (UTC)."),
)
_CALLS = (
    PARTICIPANT,
    SESSION,
    Column("turn", "integer", "The turn that the call served; 0 is the opening."),
    Column("timestamp", "timestamp", "When the call was stored (UTC)."),
    Column("purpose", "text", "reply, opening, detection, action or persona."),
    Column("model", "text", "The language model that was asked for."),
    Column("model_version", "text", "The version that the provider said had answered."),
    Column("outcome", "text", "ok, blocked, empty, cut_off or failed."),
    Column("text", "text", "The model's answer, before any rule shortened it."),
    Column("problem", "text", "Why the outcome is not ok."),
    Column("input_tokens", "integer", "Tokens sent to the model."),
    Column("output_tokens", "integer", "Tokens that the model wrote."),
    Column("tokens_estimated", "integer", "1 if the counts come from the text's length, not the provider."),
    Column("seconds", "number", "How long the call took, retries included."),
    Column("first_text_seconds", "number", "Seconds from the call's start to its first text."),
    Column("retries", "integer", "How often the request was sent again."),
)
CODEBOOK_NAMES = ("table", "column", "type", "description")


def session_tables(
    connection: sa.Connection, selection: Selection, sessions: Sequence[Session], if_none: AgentSettings
) -> list[Table]:
    """`if_none` gives the turn columns when there are no sessions."""
    turns = (
        turn_row(session, turn) for session in sessions for turn in queries.load_turns(connection, session.id)
    )
    events = chain(_events(connection, sessions), _study_events(connection, selection))
    return [
        Table("sessions", "a conversation", _SESSIONS, map(_session_row, sessions)),
        Table("turns", "a message with its reply", columns_of(connection, sessions, if_none), turns),
        Table("events", "something that happened beside the turns", _EVENTS, events),
        Table("calls", "a call to the language model", _CALLS, _calls(connection, sessions)),
    ]


def codebook(tables: Iterable[Table]) -> list[Row]:
    return [
        dict(zip(CODEBOOK_NAMES, (table.name, column.name, column.type, column.description), strict=True))
        for table in tables
        for column in table.columns
    ]


def _session_row(session: Session) -> Row:
    return queries.as_values(session) | {
        "session": session.id,
        "started_at": session.created_at,
        "turns": session.turn_count,
        "excluded": session.excluded_reason is not None,
        "versions": json.dumps(session.versions, ensure_ascii=False),
    }


def _events(connection: sa.Connection, sessions: Sequence[Session]) -> Iterator[Row]:
    for session in sessions:
        for event in queries.load_events(connection, session.id):
            yield _event_row(event, session.participant)


def _study_events(connection: sa.Connection, selection: Selection) -> Iterator[Row]:
    """Pauses and amendments, and what happened to people before their chat."""
    people = set(
        connection.scalars(
            sa.select(participants.c.pseudonym).where(participants.c.kind.in_(selection.kinds))
        )
    )
    query = sa.select(tables.events).filter_by(session_id=None).order_by(tables.events.c.id)
    for event in (Event(**row._mapping) for row in connection.execute(query).all()):
        who = event.data.get("participant")
        if (
            (who is None or who in people)
            and selection.study in (None, event.study)
            and selection.participant in (None, who)
        ):
            yield _event_row(event, who)


def _event_row(event: Event, participant: str | None) -> Row:
    return vars(event) | {
        "participant": participant,
        "session": event.session_id,
        "timestamp": event.created_at,
        "event": event.kind,
        "details": json.dumps(event.data, ensure_ascii=False) if event.data else None,
    }


def _calls(connection: sa.Connection, sessions: Sequence[Session]) -> Iterator[Row]:
    for session in sessions:
        labels = {"participant": session.participant, "session": session.id}
        for call in queries.load_calls(connection, session.id):
            yield call | labels | {"timestamp": call["created_at"]}
