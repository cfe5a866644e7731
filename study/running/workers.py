"""One worker thread per session with work to do, and the recovery of what a dead process left.

A session has an `owner` while it has an opening or turns to run. Only the owner runs them, in order.
"""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import sqlalchemy as sa

from study.errors import StorageError
from study.records import Session, Turn
from study.running.job import Job, Superseded
from study.running.presence import Presence
from study.store import queries
from study.store.database import Database
from study.store.tables import sessions

MOST_WAITING = 3
"""How many of a session's messages can await a reply."""

_MOST_RECOVERIES = 5
_log = logging.getLogger(__name__)


@dataclass
class Progress:
    """What a worker in this process has written so far."""

    latest: tuple[int, str] = (-1, "")
    """The turn's number and its reply so far."""
    finished: threading.Event = field(default_factory=threading.Event)
    """Set, and then replaced, whenever a job ends."""
    speaking: threading.Event = field(default_factory=threading.Event)
    """Set at a job's first words, or at its end if there were none."""
    woken: bool = True

    def publish(self, number: int, text: str) -> None:
        self.latest = (number, text)
        if text and not self.speaking.is_set():
            self.speaking.set()


def waiting_turns(connection: sa.Connection, session: Session) -> list[Turn]:
    recent = queries.load_turns(connection, session.id, session.turn_count - MOST_WAITING + 1, records=False)
    return [turn for turn in recent if turn.status == "pending"]


class Workers:
    def __init__(self, database: Database, data_folder: Path, on_change: Callable[[str], None]) -> None:
        self._database, self._on_change = database, on_change
        self._presence = Presence(data_folder)
        self._lock = threading.Lock()
        self._running: dict[str, Progress] = {}

    def claim(self, session: Session | None = None) -> str:
        """The owner to store along with new work: the present one, or else this process."""
        if session and session.owner:
            return session.owner
        try:
            with self._lock:
                self._presence.announce()
        except OSError as error:
            raise StorageError(f"The data folder could not be written: {error.strerror}.") from None
        return self._presence.id

    def progress(self, session_id: str) -> Progress | None:
        return self._running.get(session_id)

    def attend(self, session_id: str, owner: str | None) -> None:
        """See to it that the session's work is being done, here or by a living process."""
        if owner is None:
            return
        if owner != self._presence.id and (
            self._presence.is_alive(owner) or not self._take_over(session_id, owner)
        ):
            return
        with self._lock:
            if session_id in self._running:
                self._running[session_id].woken = True
                return
            progress = self._running[session_id] = Progress()
        threading.Thread(target=self._work, args=(session_id, progress), name="turn", daemon=True).start()

    def recover(self) -> None:
        with self._database.read() as connection:
            owned = connection.execute(
                sa.select(sessions.c.id, sessions.c.owner).where(sessions.c.owner > "")
            ).all()
        for session_id, owner in owned:
            if session_id not in self._running:
                with suppress(queries.UnknownSession):
                    self.attend(session_id, owner)

    def close(self) -> None:
        self._presence.withdraw()

    def _take_over(self, session_id: str, dead: str) -> bool:
        owner = self.claim()
        with self._database.write() as connection:
            session = queries.load_session(connection, session_id, lock=True)
            if session.owner != dead:
                return False
            queries.update_session(connection, session_id, owner=owner)
            for turn in waiting_turns(connection, session)[:1]:
                earlier = [
                    e
                    for e in queries.load_events(connection, session_id, ["recovered"])
                    if e.turn == turn.number
                ]
                queries.add_event(
                    connection, session, "recovered", data={"partial": turn.reply}, turn=turn.number
                )
                # A message that brings the server down must not do so for ever.
                if len(earlier) % _MOST_RECOVERIES == _MOST_RECOVERIES - 1:
                    queries.update_turn(connection, turn, status="interrupted")
        return True

    def _work(self, session_id: str, progress: Progress) -> None:
        while True:
            with self._lock:
                if not progress.woken:
                    del self._running[session_id]
                    break
                progress.woken = False
            try:
                while job := self._next_job(session_id, progress):
                    job.run()
                    self._announce_end(progress)
                    self._on_change(session_id)
            except (Superseded, queries.UnknownSession):
                pass
            except StorageError as error:
                _log.warning("Session %s waits for the database. %s", session_id, error)
            except Exception:
                _log.exception("The worker of session %s stopped.", session_id)
        progress.finished.set()
        progress.speaking.set()

    @staticmethod
    def _announce_end(progress: Progress) -> None:
        ended = (progress.finished, progress.speaking)
        progress.finished, progress.speaking = threading.Event(), threading.Event()
        for event in ended:
            event.set()

    def _next_job(self, session_id: str, progress: Progress) -> Job | None:
        """Gives up the session when there is none. Only that step needs the session locked."""
        for locked in (False, True):
            with self._database.write() if locked else self._database.read() as connection:
                session = queries.load_session(connection, session_id, lock=locked)
                if session.owner != self._presence.id:
                    break
                waiting = waiting_turns(connection, session)
                if session.opening_due or waiting:
                    number = 0 if session.opening_due else waiting[0].number
                    turn = queries.load_turns(connection, session_id, number)[0] if number else None
                    progress.publish(number, "")
                    return Job(self._database, connection, session, turn, partial(progress.publish, number))
                if locked:
                    queries.update_session(connection, session_id, owner=None)
        return None
