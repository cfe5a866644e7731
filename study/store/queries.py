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

_TURN_WITHOUT_RECORD = [column for column in turns.c if column.name != "raw_record"]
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
    query = sa.select(sessions).where(sessions.c.id == session_id)
    row = connection.execute(query.with_for_update(key_share=True) if lock else query).first()
    if row is None:
        raise UnknownSession
    return Session(**row._mapping)


def list_sessions(
    connection: sa.Connection, kinds: Collection[str] | None = None, **equal_to: str | None
) -> list[Session]:
    """Oldest first. `equal_to` filters by columns, such as `participant` or `study`; None is no filter."""
    query = sa.select(sessions).filter_by(
        **{key: value for key, value in equal_to.items() if value is not None}
    )
    if kinds is not None:
        query = query.where(sessions.c.kind.in_(kinds))
    return [Session(**row._mapping) for row in connection.execute(query.order_by("created_at", "id"))]


def update_session(connection: sa.Connection, session_id: str, **values: Any) -> None:
    connection.execute(
        sessions.update().where(sessions.c.id == session_id).values(updated_at=now(), **values)
    )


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
    query = sa.select(turns) if records else sa.select(*_TURN_WITHOUT_RECORD)
    query = query.where(turns.c.session_id == session_id, turns.c.number >= first).order_by(turns.c.number)
    return [Turn(**row._mapping) for row in connection.execute(query)]


def update_turn(connection: sa.Connection, turn: Turn, **values: Any) -> None:
    this = (turns.c.session_id == turn.session_id) & (turns.c.number == turn.number)
    connection.execute(turns.update().where(this).values(values))


def load_exchanges(connection: sa.Connection, session_id: str, before: int) -> list[Exchange]:
    """The recent conversation as a model may see it: no broken replies, and no turn that it blocked."""
    query = sa.select(turns.c.number, turns.c.text, turns.c.reply, turns.c.status).where(
        turns.c.session_id == session_id,
        turns.c.number.between(before - MOST_TURNS, before - 1),
        turns.c.status != "blocked",
    )
    earlier = [
        Exchange(number, text, reply if status == "ok" else "")
        for number, text, reply, status in connection.execute(query.order_by(turns.c.number))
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
    query = sa.select(events).where(events.c.session_id == session_id).order_by(events.c.id)
    found = [Event(**row._mapping) for row in connection.execute(query)]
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
        update_session(connection, session_id, tokens=sessions.c.tokens + tokens)


def load_calls(
    connection: sa.Connection, session_id: str, first: int = 0, last: int = 2**31 - 1
) -> list[dict[str, Any]]:
    """Each call's fields with its `turn` and `created_at`, for the turns from `first` to `last`."""
    columns = [column for column in calls.c if column.name not in ("id", "session_id")]
    query = sa.select(*columns).where(calls.c.session_id == session_id, calls.c.turn.between(first, last))
    return [dict(row._mapping) for row in connection.execute(query.order_by(calls.c.turn, calls.c.id))]
