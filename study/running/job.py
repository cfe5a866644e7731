"""One unit of a worker's work: a session's opening, or one turn from its message to its reply."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import sqlalchemy as sa
from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_exponential

from cai.history import Exchange
from cai.prompt import compose
from cai.providers import open_model
from cai.speaking import ActionError, Speaker
from regulation.formulas import FormulaError
from study.appraising import appraise_turn
from study.errors import StorageError, UserError
from study.records import Session, Status, Turn, TurnRecord, now
from study.store import queries
from study.store.database import Database

_CHECKPOINT_SECONDS = 2
_SAVE_SECONDS = 60
_log = logging.getLogger(__name__)


class Superseded(Exception):
    """Another process has taken over the session."""


class Job:
    """Reads what it needs when made. `turn` is None for the opening."""

    def __init__(
        self,
        database: Database,
        connection: sa.Connection,
        session: Session,
        turn: Turn | None,
        publish: Callable[[str], None],
    ) -> None:
        self._database, self._session, self._turn, self._publish = database, session, turn, publish
        self._number = turn.number if turn else 0
        self._settings = queries.load_settings(connection, (turn or session).settings_hash)
        # The session's present model, so that "try again" works after a switch away from a broken one.
        model = open_model(queries.load_settings(connection, session.settings_hash).model)
        self._speaker = Speaker(self._settings, model)
        self._earlier = queries.load_exchanges(connection, session.id, self._number) if turn else []
        self._state = session.state
        self._record = turn.record if turn else None
        waited = 0.0 if self._record else (now() - (turn or session).created_at).total_seconds()
        self._started = time.monotonic() - max(0.0, waited)
        self._checkpointed = time.monotonic()
        self._first_text: float | None = None

    def run(self) -> None:
        if self._turn is None:
            self._open()
            return
        if self._session.ended_at:
            self._finish(self._turn, "unanswered", problem="The session ended before this message's turn.")
            return
        try:
            self._answer(self._turn)
        except (StorageError, Superseded, queries.UnknownSession):
            raise
        except (ActionError, UserError, FormulaError) as error:
            self._finish(self._turn, "failed", problem=str(error))
        except Exception as error:  # Whatever went wrong, the turn must not stay pending.
            _log.exception("Turn %s of session %s failed.", self._number, self._session.id)
            self._finish(self._turn, "failed", problem=f"Unexpected {type(error).__name__}: {error}")

    def _open(self) -> None:
        prompt = compose(self._state, None, self._settings, [], 0)
        call, reply, _ = self._speaker.reply(prompt, "", [], self._show)
        self._wait_out_delay()
        data = {"status": call.outcome, "problem": call.problem, "prompt": prompt.model_dump(mode="json")}

        def save(connection: sa.Connection, session: Session) -> None:
            if session.opening_due:
                queries.add_event(connection, session, "opening", reply, data, turn=0)
                queries.update_session(connection, session.id, opening_due=False)

        self._save(save)

    def _answer(self, turn: Turn) -> None:
        record = self._record or self._appraise(turn)
        if record.step.move and not record.stored:
            self._store_progress(turn, record)
            exchanges = [*self._earlier, Exchange(turn.number, turn.text)]
            record = record.model_copy(
                update={"stored": self._speaker.act(self._state, record.step, exchanges)}
            )
            self._state = self._state.storing(record.stored)
        if record.step.crisis:
            self._store_progress(turn, record)
            self._first_text = self._elapsed()
            self._finish(turn, "ok", self._settings.safety.support_message)
            return
        characters = self._speaker.model.history_characters
        prompt = compose(self._state, record.step, self._settings, self._earlier, characters)
        record = record.model_copy(update={"prompt": prompt})
        self._store_progress(turn, record)
        call, reply, shortened = self._speaker.reply(prompt, turn.text, self._earlier, self._show)
        self._record = record.model_copy(update={"shortened": shortened})
        self._wait_out_delay()
        if reply and self._first_text is None:
            self._first_text = self._elapsed()
        # A reply that reached its sentence limit is whole, whatever happened to the rest of the stream.
        whole = shortened and call.outcome == "cut_off"
        self._finish(turn, "ok" if whole else call.outcome, reply, None if whole else call.problem)

    def _appraise(self, turn: Turn) -> TurnRecord:
        # An earlier message may have failed before its appraisal, and then counts as skipped.
        state = self._state.model_copy(update={"turn": turn.number - 1})
        self._state, record = appraise_turn(self._speaker, state, turn.text, self._earlier)
        return record

    def _store_progress(self, turn: Turn, record: TurnRecord) -> None:
        """The record and the new state go in together, which is what applies a message exactly once."""

        def save(connection: sa.Connection, session: Session) -> None:
            if record.step.crisis and session.state.turn < turn.number:
                queries.add_event(connection, session, "crisis", turn=turn.number)
            queries.update_turn(connection, turn, raw_record=record.model_dump(mode="json"), reply="")
            queries.update_session(connection, session.id, raw_state=self._state.model_dump(mode="json"))

        self._save(save)
        self._record = record

    def _finish(self, turn: Turn, status: Status, reply: str = "", problem: str | None = None) -> None:
        record = self._record
        values: dict[str, Any] = {"status": status, "reply": reply, "problem": problem}
        values |= {"first_text_seconds": self._first_text, "seconds": self._elapsed()}
        if record and record.shortened:
            values["raw_record"] = record.model_dump(mode="json")
        final = record is not None and self._settings.chosen_flow.by_name[record.step.flow_state].final

        def save(connection: sa.Connection, session: Session) -> None:
            queries.update_turn(connection, turn, **values)
            if final and status == "ok":
                queries.end_session(connection, session.id, "flow")

        self._save(save)

    def _save(self, change: Callable[[sa.Connection, Session], None]) -> None:
        """Write `change` and the model calls so far, riding out a short outage of the database."""
        for attempt in Retrying(
            retry=retry_if_exception_type(StorageError),
            wait=wait_exponential(0.1, max=3),
            stop=stop_after_delay(_SAVE_SECONDS),
            reraise=True,
        ):
            with attempt, self._database.write() as connection:
                change(connection, self._own_session(connection))
                queries.add_calls(connection, self._session.id, self._number, self._speaker.calls)
        self._speaker.calls.clear()

    def _own_session(self, connection: sa.Connection) -> Session:
        session = queries.load_session(connection, self._session.id, lock=True)
        if session.owner != self._session.owner:
            raise Superseded
        return session

    def _show(self, text: str) -> None:
        if self._elapsed() < self._settings.min_reply_seconds:
            return
        if text and self._first_text is None:
            self._first_text = self._elapsed()
        self._publish(text)
        if self._turn and time.monotonic() - self._checkpointed > _CHECKPOINT_SECONDS:
            # For tabs on other servers. A checkpoint that fails costs nothing: the whole reply follows.
            with suppress(StorageError), self._database.write() as connection:
                self._own_session(connection)
                queries.update_turn(connection, self._turn, reply=text)
            self._checkpointed = time.monotonic()

    def _wait_out_delay(self) -> None:
        time.sleep(max(0.0, self._settings.min_reply_seconds - self._elapsed()))

    def _elapsed(self) -> float:
        return round(time.monotonic() - self._started, 4)
