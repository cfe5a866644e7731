"""The turns of chosen sessions as one CSV table."""

from collections.abc import Iterator, Sequence

import sqlalchemy as sa

from cai import AgentSettings
from study.export.csvfile import csv_lines, csv_rows
from study.export.turn_columns import Column, turn_columns, turn_row
from study.records import Session
from study.store import queries


def columns_of(
    connection: sa.Connection, sessions: Sequence[Session], if_none: AgentSettings
) -> list[Column]:
    hashes = dict.fromkeys(
        key for session in sessions for key in queries.settings_hashes(connection, session)
    )
    return turn_columns([queries.load_settings(connection, key) for key in hashes] or [if_none])


def turn_table(
    connection: sa.Connection, sessions: Sequence[Session], columns: Sequence[Column], raw: bool = False
) -> Iterator[str]:
    """The header, then a session at a time."""
    names = [column.name for column in columns]
    yield csv_lines([names])
    for session in sessions:
        yield csv_rows(
            names, (turn_row(session, turn) for turn in queries.load_turns(connection, session.id)), raw
        )
