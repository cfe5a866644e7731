"""Sessions as lossless JSON. A session's log and `sessions.json` share this format."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from study.records import Session, Turn
from study.store import queries

FORMAT_VERSION = 1
DOCUMENT_START = f'{{"format_version": {FORMAT_VERSION}, "sessions": [\n'
DOCUMENT_END = "\n]}\n"
SESSION_START = '{"turns": [\n'
"""The turns come first, so that a log can grow without its earlier turns being written again."""

# Settings are most of a short session's log, and a study's sessions share them.
_written_settings: dict[str, str] = {}


def dumps(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=datetime.isoformat)


def turns_json(turns: Iterable[Turn], calls: Iterable[Mapping[str, Any]]) -> Iterator[str]:
    """Each turn with its model calls, preceded by a comma unless it is the session's first."""
    by_turn: dict[int, list[Mapping[str, Any]]] = {}
    for call in calls:
        by_turn.setdefault(call["turn"], []).append(call)
    for turn in turns:
        body = queries.as_values(turn)
        del body["session_id"]
        body |= {"record": body.pop("raw_record"), "calls": by_turn.get(turn.number, [])}
        yield (",\n" if turn.number > 1 else "") + dumps(body)


def session_end(connection: sa.Connection, session: Session) -> str:
    """All that follows a session's turns."""
    body = queries.as_values(session)
    del body["owner"]
    body |= {
        "state": body.pop("raw_state"),
        "events": [asdict(event) for event in queries.load_events(connection, session.id)],
        "opening_calls": queries.load_calls(connection, session.id, last=0),
    }
    hashes = queries.settings_hashes(connection, session)
    settings = ", ".join(f'"{key}": {_settings_json(connection, key)}' for key in hashes)
    return f'\n], {dumps(body)[1:-1]}, "settings": {{{settings}}}}}'


def _settings_json(connection: sa.Connection, settings_hash: str) -> str:
    if settings_hash not in _written_settings:
        _written_settings[settings_hash] = dumps(queries.settings_body(connection, settings_hash))
    return _written_settings[settings_hash]


def document(connection: sa.Connection, sessions: Iterable[Session]) -> Iterator[str]:
    """The whole document in pieces, a session at a time."""
    yield DOCUMENT_START
    for index, session in enumerate(sessions):
        yield (",\n" if index else "") + SESSION_START
        yield from turns_json(
            queries.load_turns(connection, session.id), queries.load_calls(connection, session.id)
        )
        yield session_end(connection, session)
    yield DOCUMENT_END
