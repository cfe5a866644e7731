"""Start sessions, send messages and follow replies: the one path that people, pages and simulations take."""

import atexit
import logging
import os
import secrets
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from types import TracebackType
from typing import Any, Self

import sqlalchemy as sa

from cai import AgentSettings
from regulation.merging import difference
from study.config import Config, data_folder, load_config, load_environment
from study.errors import StorageError, UserError
from study.logs import Logs
from study.records import RETRYABLE, Event, Kind, Session, Turn, now
from study.running.workers import MOST_WAITING, Workers, waiting_turns
from study.store import queries, tables
from study.store.database import Database
from study.treatment import Treatment, freeze, versions

LONGEST_ID = 100
_FRAME_SECONDS = 0.4
_POLL_SECONDS = 0.5
_RECOVERY_SECONDS = 3
_log = logging.getLogger(__name__)

Gate = Callable[[sa.Connection, Session], None]
"""Runs while the session is locked, and raises a UserError to refuse new work."""


class Refused(UserError):
    """The message was not stored. `reason` is empty, too_long, busy or ended."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class Lab:
    """A data folder and its sessions. Public: `start`, `say`, `turns` and `close`."""

    def __init__(self, config: Path | str | None = None, data_dir: Path | str | None = None) -> None:
        load_environment()
        self._config_file = config
        self.folder = Path(data_dir).absolute() if data_dir else data_folder()
        self.database = Database(self.folder, os.environ.get("COGNITIVE_DATABASE_URL"))
        self.logs = Logs(self.database, self.folder)
        self.workers = Workers(self.database, self.folder, self.logs.refresh)
        self._closed = threading.Event()
        atexit.register(self.close)

    @property
    def config(self) -> Config:
        return load_config(self._config_file)

    def start(self, participant: str, **settings: Any) -> Session:
        """A new lab session. Keywords override `config.json`, such as `regulation="zurich"`."""
        return self.begin(participant, freeze(self.config.agent_with(settings)))

    def say(self, session: Session | str, text: str) -> Turn:
        """Send a message and wait for its turn to end. Look at the turn's `status`."""
        turn = self.send(_id(session), text)
        return self.wait(turn.session_id, turn.number)

    def turns(self, session: Session | str) -> list[Turn]:
        with self.database.read() as connection:
            return queries.load_turns(connection, _id(session))

    def close(self) -> None:
        """Finish the logs. A turn that is still running is picked up by the next process that follows it."""
        atexit.unregister(self.close)
        self._closed.set()
        self.logs.close()
        self.workers.close()
        self.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: type[BaseException] | BaseException | TracebackType | None) -> None:
        self.close()

    def begin(self, participant: str, treatment: Treatment, kind: Kind = "lab", **labels: Any) -> Session:
        with self.database.write() as connection:
            session = self.create(connection, participant, treatment, kind, **labels)
        self.attend(session)
        return session

    def create(
        self, connection: sa.Connection, participant: str, treatment: Treatment, kind: Kind, **labels: Any
    ) -> Session:
        """`begin` inside the caller's transaction; `attend` after the commit. `labels` fill the Session."""
        participant = participant.strip()
        if not participant or len(participant) > LONGEST_ID or not participant.isprintable():
            raise UserError(f"A participant ID needs 1 to {LONGEST_ID} printable characters.")
        flow = treatment.settings.chosen_flow
        opens = bool(flow.by_name[flow.first_state].opening)
        session = Session(
            # The letter keeps spreadsheets from reading an ID as a number.
            id=f"s{secrets.token_hex(8)}",
            participant=participant,
            kind=kind,
            regulation=treatment.settings.regulation,
            settings_hash=treatment.hash,
            created_at=now(),
            updated_at=now(),
            opening_due=opens,
            owner=self.workers.claim() if opens else None,
            versions=versions(treatment.settings),
            **labels,
        )
        queries.save_settings(connection, treatment)
        connection.execute(tables.sessions.insert(), queries.as_values(session))
        return session

    def attend(self, session: Session) -> None:
        self.workers.attend(session.id, session.owner)

    def send(self, session_id: str, text: str, number: int | None = None, gate: Gate | None = None) -> Turn:
        """Store a message and have it answered. The same text as the same `number` again adds nothing."""
        text = tables.storable(text)
        with self.database.write() as connection:
            session = queries.load_session(connection, session_id, lock=True)
            if number is not None and number <= session.turn_count:
                known = queries.load_turns(connection, session_id, number)[0]
                if known.text == text:
                    return known
            self._admit(connection, session, text)
            if gate:
                gate(connection, session)
            turn = Turn(session_id, session.turn_count + 1, text, now(), session.settings_hash)
            owner = self.workers.claim(session)
            connection.execute(tables.turns.insert(), queries.as_values(turn))
            queries.update_session(connection, session_id, turn_count=turn.number, owner=owner)
        self._attend_later(session_id, owner)
        return turn

    def retry(self, session_id: str, gate: Gate | None = None) -> None:
        """Try the last reply, or a failed opening, again. Does nothing if there is nothing to try."""
        with self.database.write() as connection:
            session = queries.load_session(connection, session_id, lock=True)
            last = queries.load_turns(connection, session_id, session.turn_count, records=False)
            openings = queries.load_events(connection, session_id, ["opening"])
            status = last[0].status if last else openings[-1].data["status"] if openings else "ok"
            if status not in RETRYABLE or session.ended_at or session.opening_due:
                return
            if gate:
                gate(connection, session)
            for turn in last:
                before = {"status": status, "problem": turn.problem, "partial": turn.reply}
                queries.add_event(connection, session, "retried", data=before)
                queries.update_turn(connection, turn, status="pending", reply="", problem=None)
            owner = self.workers.claim(session)
            queries.update_session(connection, session_id, owner=owner, opening_due=not last)
        self._attend_later(session_id, owner)

    def follow(self, session_id: str, number: int) -> Iterator[str]:
        """The reply so far, a few times a second, until turn `number` has ended. The opening is 0."""
        while True:
            progress = self.workers.progress(session_id)
            finished, speaking = (progress.finished, progress.speaking) if progress else (None, None)
            with self.database.read() as connection:
                session = queries.load_session(connection, session_id)
                waiting = {turn.number: turn.reply for turn in waiting_turns(connection, session)}
            if not (number in waiting if number else session.opening_due):
                return
            if progress and finished and speaking:
                while not finished.is_set():
                    current, text = progress.latest
                    yield text if current == number else ""
                    if speaking.is_set():
                        finished.wait(_FRAME_SECONDS)
                    else:
                        speaking.wait(_POLL_SECONDS)
            else:
                self.attend(session)
                yield waiting.get(number, "")
                time.sleep(_POLL_SECONDS if self.workers.progress(session_id) is None else 0.01)

    def wait(self, session_id: str, number: int) -> Turn:
        for _ in self.follow(session_id, number):
            pass
        with self.database.read() as connection:
            return queries.load_turns(connection, session_id, number)[0]

    def opening(self, session_id: str) -> Event | None:
        """Wait for the session's opening, if its flow has one. `data["status"]` is as a turn's."""
        for _ in self.follow(session_id, 0):
            pass
        with self.database.read() as connection:
            return next(reversed(queries.load_events(connection, session_id, ["opening"])), None)

    def session(self, session_id: str) -> Session:
        with self.database.read() as connection:
            return queries.load_session(connection, session_id)

    def settings(self, settings_hash: str) -> AgentSettings:
        with self.database.read() as connection:
            return queries.load_settings(connection, settings_hash)

    def change_settings(self, session_id: str, treatment: Treatment) -> None:
        """From the next message on. Only a lab session's settings can change."""
        with self.database.write() as connection:
            session = queries.load_session(connection, session_id, lock=True)
            if session.kind != "lab":
                raise UserError("Only a lab session's settings can change.")
            if session.settings_hash == treatment.hash:
                return
            before = queries.settings_body(connection, session.settings_hash)
            changes = difference(before, treatment.settings.model_dump(mode="json"))
            queries.save_settings(connection, treatment)
            data = {
                "from": session.settings_hash,
                "to": treatment.hash,
                "versions": versions(treatment.settings),
            }
            queries.add_event(connection, session, "settings_changed", _summarise(changes), data)
            queries.update_session(
                connection, session_id, settings_hash=treatment.hash, regulation=treatment.settings.regulation
            )
        self.logs.refresh(session_id)

    def end(self, session_id: str, reason: str) -> None:
        """A reply that is being written is finished; messages behind it stay `unanswered`."""
        with self.database.write() as connection:
            queries.end_session(connection, session_id, reason)
        self.logs.refresh(session_id)

    def keep_recovering(self) -> None:
        """For a server: from now on, finish the turns of any process that dies."""

        def patrol() -> None:
            while not self._closed.is_set():
                try:
                    self.workers.recover()
                except (StorageError, OSError) as error:
                    _log.warning("Unfinished turns cannot be recovered yet. %s", error)
                self._closed.wait(_RECOVERY_SECONDS)

        threading.Thread(target=patrol, name="recovery", daemon=True).start()

    def _attend_later(self, session_id: str, owner: str) -> None:
        """The work is stored, so a fault from here on must not be reported as a failure to store it."""
        try:
            self.workers.attend(session_id, owner)
        except (StorageError, OSError) as error:
            _log.warning("Session %s is left to recovery. %s", session_id, error)

    @staticmethod
    def _admit(connection: sa.Connection, session: Session, text: str) -> None:
        limit = queries.load_settings(connection, session.settings_hash).max_message_characters
        if not text.strip():
            raise Refused("empty", "The message is empty.")
        if len(text) > limit:
            raise Refused(
                "too_long", f"The message has {len(text):,} characters, and the limit is {limit:,}."
            )
        if session.ended_at:
            raise Refused("ended", "This conversation has ended.")
        if session.owner and waiting_turns(connection, session)[MOST_WAITING - 1 :]:
            raise Refused(
                "busy", "Earlier messages are still being answered. Send this one again in a moment."
            )


def _id(session: Session | str) -> str:
    return session if isinstance(session, str) else session.id


def _summarise(changes: dict[str, Any]) -> str:
    # The definitions come and go with the choice of a model or flow, which is named already.
    implied = {"regulation_models": "regulation", "flows": "flow"}
    shown = {key: value for key, value in changes.items() if implied.get(key) not in changes}
    if isinstance(shown.get("model"), dict) and "name" in shown["model"]:
        shown["model"] = shown["model"]["name"]
    return ", ".join(key if isinstance(value, dict) else f"{key} = {value}" for key, value in shown.items())
