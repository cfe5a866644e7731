"""Reading and writing sessions. Each function runs inside the caller's transaction."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import fields
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from cai import AgentSettings
from cai.history import MOST_TURNS, Exchange
from cai.providers import Call
from study.errors import UserError
from study.records import Event, Session, Turn, now
from study.store.tables import calls, events, sessions, settings, turns
from study.treatment import Treatment

# Rows become records by position, so a table's columns are in the order of its record's fields.
# What every turn runs is built once: building a statement costs more than running it.
_ID = sa.bindparam("of_session", type_=sa.String)
_FIRST, _LAST = (sa.bindparam(name, type_=sa.Integer) for name in ("first", "last"))
_SESSION = sa.select(sessions).where(sessions.c.id == _ID)
_LOCKED_SESSION = _SESSION.with_for_update(key_share=True)
_SESSION_UPDATE = sessions.update().where(sessions.c.id == _ID)
_TOKENS_UPDATE = _SESSION_UPDATE.values(tokens=sessions.c.tokens + sa.bindparam("spent"))
_TURNS = sa.select(turns).where(turns.c.session_id == _ID, turns.c.number >= _FIRST).order_by(turns.c.number)
_BARE_TURNS = _TURNS.with_only_columns(*(column for column in turns.c if column.name != "raw_record"))
_EXCHANGES = _TURNS.with_only_columns(turns.c.number, turns.c.text, turns.c.reply, turns.c.status).where(
    turns.c.number <= _LAST, turns.c.status != "blocked"
)
_TURN_UPDATE = turns.update().where(turns.c.session_id == _ID, turns.c.number == _FIRST)
_EVENTS = sa.select(events).where(events.c.session_id == _ID).order_by(events.c.id)
_CALLS = (
    sa.select(*(column for column in calls.c if column.name not in ("id", "session_id")))
    .where(calls.c.session_id == _ID, calls.c.turn.between(_FIRST, _LAST))
    .order_by(calls.c.turn, calls.c.id)
)
# A hash names one body for ever, whichever database it came from.
_parsed_settings: dict[str, AgentSettings] = {}


class UnknownSession(UserError):
    def __init__(self) -> None:
        super().__init__("There is no such session. It may have been erased.")


def as_values(record: Session | Turn) -> dict[str, Any]:
    return {field.name: getattr(record, field.name) for field in fields(record)}


def insert_if_new(connection: sa.Connection, table: sa.Table, **values: Any) -> bool:
    dialect = sqlite if connection.dialect.name == "sqlite" else postgresql
    statement = dialect.insert(table).values(values).on_conflict_do_nothing().returning(*table.primary_key)
    return connection.execute(statement).first() is not None


def save_settings(connection: sa.Connection, treatment: Treatment) -> None:
    if connection.scalar(sa.select(settings.c.hash).where(settings.c.hash == treatment.hash)) is None:
        insert_if_new(
            connection, settings, hash=treatment.hash, body=treatment.settings.model_dump(mode="json")
        )


def settings_body(connection: sa.Connection, settings_hash: str) -> dict[str, Any]:
    return dict(
        connection.execute(sa.select(settings.c.body).where(settings.c.hash == settings_hash)).scalar_one()
    )


def load_settings(connection: sa.Connection, settings_hash: str) -> AgentSettings:
    if settings_hash not in _parsed_settings:
        _parsed_settings[settings_hash] = AgentSettings.model_validate(
            settings_body(connection, settings_hash)
        )
    return _parsed_settings[settings_hash]


def settings_hashes(connection: sa.Connection, session: Session) -> list[str]:
    """Every set of settings that the session has had, in order."""
    changes = load_events(connection, session.id, ["settings_changed"])
    return list(dict.fromkeys([*(event.data["from"] for event in changes), session.settings_hash]))


def load_session(connection: sa.Connection, session_id: str, lock: bool = False) -> Session:
    """With `lock`, nobody else changes the session until this transaction ends."""
    row = connection.execute(_LOCKED_SESSION if lock else _SESSION, {"of_session": session_id}).first()
    if row is None:
        raise UnknownSession
    return Session(*row)


def list_sessions(
    connection: sa.Connection, kinds: Collection[str] | None = None, **equal_to: str | None
) -> list[Session]:
    """Oldest first. `equal_to` filters by columns, such as `participant` or `study`; None is no filter."""
    query = sa.select(sessions).filter_by(
        **{key: value for key, value in equal_to.items() if value is not None}
    )
    if kinds is not None:
        query = query.where(sessions.c.kind.in_(kinds))
    return [Session(*row) for row in connection.execute(query.order_by("created_at", "id"))]


def update_session(connection: sa.Connection, session_id: str, **values: Any) -> None:
    connection.execute(_SESSION_UPDATE, {"of_session": session_id, "updated_at": now(), **values})


def end_session(connection: sa.Connection, session_id: str, reason: str) -> None:
    """Only the first end counts."""
    session = load_session(connection, session_id, lock=True)
    if session.ended_at is None:
        update_session(connection, session_id, ended_at=now(), end_reason=reason)
        add_event(connection, session, "ended", reason)


def load_turns(
    connection: sa.Connection, session_id: str, first: int = 1, records: bool = True
) -> list[Turn]:
    """From turn `first` on. Without `records`, only what a transcript needs is read."""
    rows = connection.execute(_TURNS if records else _BARE_TURNS, {"of_session": session_id, "first": first})
    return [Turn(*row) for row in rows.all()]


def update_turn(connection: sa.Connection, turn: Turn, **values: Any) -> None:
    connection.execute(_TURN_UPDATE, {"of_session": turn.session_id, "first": turn.number, **values})


def load_exchanges(connection: sa.Connection, session_id: str, before: int) -> list[Exchange]:
    """The recent conversation as a model may see it: no broken replies, and no turn that it blocked."""
    recent = {"of_session": session_id, "first": before - MOST_TURNS, "last": before - 1}
    earlier = [
        Exchange(number, text, reply if status == "ok" else "")
        for number, text, reply, status in connection.execute(_EXCHANGES, recent).all()
    ]
    openings = load_events(connection, session_id, ["opening"]) if before <= MOST_TURNS else []
    return [Exchange(0, reply=event.text) for event in openings if event.data["status"] == "ok"] + earlier


def add_event(
    connection: sa.Connection,
    session: Session,
    kind: str,
    text: str = "",
    data: Mapping[str, Any] | None = None,
    turn: int | None = None,
) -> None:
    connection.execute(
        events.insert(),
        {
            "kind": kind,
            "created_at": now(),
            "session_id": session.id,
            "study": session.study,
            "turn": session.turn_count if turn is None else turn,
            "text": text,
            "data": dict(data or {}),
        },
    )


def load_events(
    connection: sa.Connection, session_id: str, kinds: Collection[str] | None = None
) -> list[Event]:
    found = [Event(*row) for row in connection.execute(_EVENTS, {"of_session": session_id}).all()]
    # Filtered here, because SQLite would otherwise prefer the index on kind, which spans all sessions.
    return [event for event in found if kinds is None or event.kind in kinds]


def add_calls(connection: sa.Connection, session_id: str, turn: int, made: Iterable[Call]) -> None:
    """`turn` is 0 for the opening."""
    rows: list[dict[str, Any]] = [
        call.model_dump() | {"session_id": session_id, "turn": turn, "created_at": now()} for call in made
    ]
    if rows:
        connection.execute(calls.insert(), rows)
        tokens = sum((row["input_tokens"] or 0) + (row["output_tokens"] or 0) for row in rows)
        connection.execute(_TOKENS_UPDATE, {"of_session": session_id, "spent": tokens, "updated_at": now()})


def load_calls(
    connection: sa.Connection, session_id: str, first: int = 0, last: int = 2**31 - 1
) -> list[dict[str, Any]]:
    """Each call's fields with its `turn` and `created_at`, for the turns from `first` to `last`."""
    rows = connection.execute(_CALLS, {"of_session": session_id, "first": first, "last": last})
    return [dict(row) for row in rows.mappings().all()]
