"""Each session's numbers, packed apart from the turns' records so that thousands load at once.

The table is derived: a row that is missing, or older than its session, is made again from the turns.
"""

import struct
from collections.abc import Mapping, Sequence
from math import nan
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from cai import Step
from study.export.turn_columns import FAMILIES, step_values
from study.store.database import Database
from study.store.tables import Moment, Text, metadata, sessions, turns

series = sa.Table(
    "series",
    metadata,
    sa.Column("session_id", Text, sa.ForeignKey("sessions.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("family", Text, primary_key=True),
    sa.Column("as_of", Moment, nullable=False),
    # Joined by spaces.
    sa.Column("names", Text, nullable=False),
    # Little-endian doubles, turn after turn from 1; NaN where there is no value.
    sa.Column("numbers", sa.LargeBinary, nullable=False),
)

CHAT = "chat"
"""The family of lengths and times."""

_TURNS: sa.Select[*tuple[Any, ...]] = (
    sa.select(
        *turns.c["text", "reply", "status", "first_text_seconds", "seconds"], turns.c.raw_record["step"]
    )
    .where(turns.c.session_id == sa.bindparam("session"))
    .order_by(turns.c.number)
)


def pack(connection: sa.Connection, session_id: str) -> list[dict[str, Any]]:
    """A row for every family; none if the session has been erased."""
    as_of = connection.scalar(sa.select(sessions.c.updated_at).where(sessions.c.id == session_id))
    if as_of is None:
        return []
    values = [_values(*row) for row in connection.execute(_TURNS, {"session": session_id})]
    rows = []
    for family in (*FAMILIES, CHAT):
        own = [turn.get(family, {}) for turn in values]
        names = list(dict.fromkeys(name for turn in own for name in turn))
        numbers = [turn.get(name, nan) for turn in own for name in names]
        packed = {"names": " ".join(names), "numbers": struct.pack(f"<{len(numbers)}d", *numbers)}
        rows.append({"session_id": session_id, "family": family, "as_of": as_of, **packed})
    return rows


def save(connection: sa.Connection, rows: Sequence[Mapping[str, Any]]) -> None:
    named = sa.select(sessions.c.id).where(sessions.c.id.in_({row["session_id"] for row in rows}))
    # Locked against erasure only, so that no turn waits for this.
    present = set(connection.scalars(named.with_for_update(read=True, key_share=True)))
    if kept := [row for row in rows if row["session_id"] in present]:
        insert = (sqlite if connection.dialect.name == "sqlite" else postgresql).insert(series)
        fresh = {name: insert.excluded[name] for name in ("as_of", "names", "numbers")}
        connection.execute(insert.on_conflict_do_update(index_elements=series.primary_key, set_=fresh), kept)


def pack_if_ended(database: Database, session_id: str) -> None:
    """For the background, so that the first chart of a finished study has nothing left to pack."""
    with database.read() as connection:
        ended = connection.scalar(sa.select(sessions.c.ended_at).where(sessions.c.id == session_id))
        rows = pack(connection, session_id) if ended else []
    if rows:
        with database.write() as connection:
            save(connection, rows)


def _values(
    text: str, reply: str, status: str, first_text: float | None, seconds: float | None, step: Any
) -> dict[str, Mapping[str, float]]:
    clean = status == "ok" and bool(reply)
    chat = {
        "message_words": len(text.split()),
        "reply_words": len(reply.split()) if clean else nan,
        "first_text_seconds": first_text if clean and first_text is not None else nan,
        "reply_seconds": seconds if clean and seconds is not None else nan,
    }
    return {CHAT: chat, **(step_values(Step.model_validate(step)) if step else {})}
