"""Removing people from the database file and the logs. Only a count stays."""

import re
import secrets
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import sqlalchemy as sa
from tenacity import Retrying, retry_if_result, stop_after_delay, wait_fixed

from study.errors import StorageError
from study.lab import Lab
from study.live import roster
from study.live.tables import identities, participants
from study.records import Session
from study.store import queries, tables

_SCRUB_SECONDS = 15
_NOTE = ".erasing"
_PERSONAL_TABLES = "identities, participants, answers, sessions, turns, events, calls"


class NotScrubbed(StorageError):
    """The records are gone, but a file may still hold traces of them."""


@dataclass(frozen=True)
class Erased:
    found: list[str]
    unknown: list[str]
    sessions: int

    @property
    def summary(self) -> str:
        counts = f"Participants erased: {len(self.found)}. Sessions erased: {self.sessions}."
        return counts + (" Exports and backups made earlier still hold them." if self.found else "")


def erase_listed(lab: Lab, entries: Iterable[str]) -> Erased:
    """Each entry is an ID, or a pasted list of them with commas, semicolons, tabs or line breaks between."""
    ids: list[str] = []
    with lab.database.read() as connection:
        for entry in map(str.strip, entries):
            whole = _pseudonyms(connection, entry) or queries.list_sessions(connection, participant=entry)
            ids += [entry] if whole else [part.strip(" \"'") for part in re.split(r"[,;\t\r\n]", entry)]
    return erase(lab, ids)


def erase(lab: Lab, ids: Iterable[str], rewrite: bool = True) -> Erased:
    """`ids` are platform IDs, in any letter case, pseudonyms, or participant IDs of the Lab.

    `rewrite` also rebuilds PostgreSQL's tables, which holds up everyone else for a moment.
    """
    found: list[str] = []
    unknown: list[str] = []
    removed: list[Session] = []
    with lab.database.write() as connection:
        for typed in dict.fromkeys(filter(None, map(str.strip, ids))):
            pseudonyms = _pseudonyms(connection, typed)
            for pseudonym in pseudonyms:
                _remove_participant(connection, pseudonym)
            own = [
                session
                for name in dict.fromkeys([*pseudonyms, typed])
                for session in queries.list_sessions(connection, participant=name)
            ]
            for session in own:
                _remove_session(connection, session)
            removed += own
            (found if pseudonyms or own else unknown).append(typed)
    # What is left to do is noted first, so that a fault or a crash from here on cannot hide it.
    logs = [str(lab.logs.paths(session)[0].relative_to(lab.folder)) for session in removed]
    with suppress(OSError):
        note = lab.folder / f"{secrets.token_hex(4)}{_NOTE}"
        note.write_text("\n".join(logs), encoding="utf-8")
    notes = unfinished(lab)
    try:
        for session in removed:
            lab.logs.remove(session)
        for log in (lab.folder / line for note in notes for line in _lines(note)):
            for file in log.parent.glob(f"{log.stem}.*"):
                file.unlink(missing_ok=True)
            with suppress(OSError):
                log.parent.rmdir()
    except OSError as error:
        raise NotScrubbed(f"The records are deleted, but not their logs: {error}. Erase again.") from None
    _scrub(lab, rewrite)
    for note in notes:
        note.unlink(missing_ok=True)
    return Erased(found, unknown, len(removed))


def unfinished(lab: Lab) -> list[Path]:
    """Notes of erasures that left traces. Any later erasure, also of nobody, finishes them."""
    return list(lab.folder.glob(f"*{_NOTE}"))


def _lines(note: Path) -> list[str]:
    try:
        return note.read_text(encoding="utf-8").splitlines()
    except FileNotFoundError:  # Another erasure has just finished it.
        return []


def _pseudonyms(connection: sa.Connection, typed: str) -> list[str]:
    named = sa.select(identities.c.participant).where(identities.c.folded_id == typed.casefold())
    this = participants.c.pseudonym.in_(named) | (participants.c.pseudonym == typed.lower())
    return list(connection.scalars(sa.select(participants.c.pseudonym).where(this)))


def _remove_participant(connection: sa.Connection, pseudonym: str) -> None:
    person = roster.load_participant(connection, pseudonym, lock=True)
    connection.execute(tables.events.delete().where(roster.events_of(person)))
    connection.execute(participants.delete().where(participants.c.pseudonym == pseudonym))
    roster.add_to_tally(connection, person.study, person.kind, "erased")


def _remove_session(connection: sa.Connection, session: Session) -> None:
    if session.kind == "participant" and session.study:
        roster.add_to_tally(connection, session.study, session.kind, "erased_tokens", session.tokens)
    connection.execute(tables.sessions.delete().where(tables.sessions.c.id == session.id))


def _scrub(lab: Lab, rewrite: bool) -> None:
    """Deleted rows linger in SQLite's log and in the unused parts of pages, and in PostgreSQL's tables."""
    try:
        with lab.database.engine.connect() as connection:
            if not lab.database.is_sqlite:
                connection.execution_options(isolation_level="AUTOCOMMIT")
                connection.exec_driver_sql(f"VACUUM {'FULL ' if rewrite else ''}{_PERSONAL_TABLES}")
                return
            # secure_delete misses the stale copies that moving rows between pages leaves behind.
            connection.exec_driver_sql("VACUUM")
            # Writers wait while a checkpoint waits for readers, so it tries briefly and often.
            connection.detach()
            connection.exec_driver_sql("PRAGMA busy_timeout=100")
            still_busy = Retrying(
                retry=retry_if_result(bool),
                wait=wait_fixed(0.2),
                stop=stop_after_delay(_SCRUB_SECONDS),
                retry_error_callback=lambda _: True,
            )
            if not still_busy(lambda: connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one()[0]):
                return
    except (sa.exc.DBAPIError, sa.exc.TimeoutError):
        pass
    raise NotScrubbed(
        "The records are deleted, but traces may remain in the database file, which is busy or short of "
        "space. Run the erasure again."
    )
