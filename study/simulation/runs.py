"""Running a plan in the background. Pages and commands only watch."""

import logging
import re
import secrets
import threading
from collections import deque
from contextlib import suppress
from itertools import cycle, islice

from cai import providers
from study.errors import StorageError, UserError
from study.lab import Lab
from study.records import RETRYABLE, Session, Turn
from study.simulation.plan import Plan
from study.simulation.player import Failures, Player
from study.store import queries

_PARTICIPANT = re.compile(r"sim-([0-9a-f]{8})-\d+")
_log = logging.getLogger(__name__)
_runs: dict[Lab, "Run"] = {}
_runs_lock = threading.Lock()


class Run:
    def __init__(self, lab: Lab, plan: Plan, study: str | None) -> None:
        self.id = secrets.token_hex(4)
        self.plan = plan
        self.total_turns = plan.total * plan.turns
        self.turns_done = 0
        """Turns that a flow's end made needless count as done."""
        self.completed = dict.fromkeys(plan.arms, 0)
        """Sessions per arm."""
        self.loading: str | None = None
        """What a local model is busy with before the first session."""
        self._lab, self._study = lab, study
        self._stop, self._finished, self._lock = threading.Event(), threading.Event(), threading.Lock()
        self._failures = Failures(self._stop)
        # Arms take turns, so that a run that is stopped early is still balanced.
        self._waiting = deque(enumerate(islice(cycle(plan.arms), plan.total), start=1))

    @property
    def problems(self) -> list[str]:
        """One for each session that failed."""
        return self._failures.problems

    @property
    def finished(self) -> bool:
        return self._finished.is_set()

    @property
    def stopping(self) -> bool:
        return self._stop.is_set()

    def stop(self) -> None:
        """Replies that are being written are finished and kept; nothing new starts."""
        self._stop.set()

    def wait(self, seconds: float | None = None) -> bool:
        """Whether the run has finished."""
        return self._finished.wait(seconds)

    def sessions(self) -> list[Session]:
        return stored_runs(self._lab).get(self.id, [])

    def _run(self) -> None:
        try:
            # A first download can outlast any call's deadline.
            for model in self.plan.models:
                providers.warm_up(model)
                while (status := providers.loading_status(model)) and not self._stop.wait(0.2):
                    self.loading = status.message
            self.loading = None
            # Daemon threads, not a pool: a pool would keep a stopped server alive until the run's end.
            workers = [threading.Thread(target=self._work, daemon=True) for _ in range(self.plan.workers)]
            for worker in workers:
                worker.start()
            for worker in workers:
                worker.join()
        finally:
            self._finished.set()

    def _work(self) -> None:
        while True:
            with self._lock:
                if self._stop.is_set() or not self._waiting:
                    return
                number, arm = self._waiting.popleft()
            try:
                self._play(number, arm)
            except UserError as error:
                self._failures.note(str(error))
            except Exception as error:  # A thread has nobody else to tell.
                _log.exception("A simulated session failed.")
                self._failures.note(f"Unexpected {type(error).__name__}: {error}")

    def _play(self, number: int, arm: str) -> None:
        lab, plan = self._lab, self.plan
        participant = f"sim-{self.id}-{number:04d}"
        session = lab.begin(
            participant,
            plan.arms[arm],
            "simulated",
            condition=arm,
            study=self._study,
            source=plan.persona_name,
        )
        said = 0

        def say(text: str) -> Turn:
            nonlocal said
            turn = lab.say(session, text)
            if turn.status in RETRYABLE and not self.stopping:
                lab.retry(session.id)
                turn = lab.wait(session.id, turn.number)
            said += 1
            with self._lock:
                self.turns_done += 1
            return turn

        reason = "failed"
        try:
            player = Player(lab, plan.persona_name, plan.persona, self._stop)
            reason = "completed" if player.converse(session, say, plan.turns, self.id) else "stopped"
        finally:
            with suppress(StorageError):
                lab.end(session.id, reason)
        if reason == "completed":
            with self._lock:
                self.turns_done += plan.turns - said
                self.completed[arm] += 1
                self._failures.note(None)


def start_run(lab: Lab, plan: Plan, study: str | None = None) -> Run:
    """Returns at once. A lab has one run at a time, which bounds the calls in flight. `study` is a label."""
    with _runs_lock:
        if lab in _runs and not _runs[lab].finished:
            raise UserError("A simulation is running already. Wait for it, or stop it on the Compare page.")
        run = _runs[lab] = Run(lab, plan, study)
    threading.Thread(target=run._run, name="simulation", daemon=True).start()
    return run


def latest_run(lab: Lab) -> Run | None:
    """This process's last run, finished or not."""
    return _runs.get(lab)


def stored_runs(lab: Lab) -> dict[str, list[Session]]:
    """Every run's sessions by the run's ID, the newest run first. They outlast a restart."""
    with lab.database.read() as connection:
        sessions = queries.list_sessions(connection, ["simulated"])
    runs: dict[str, list[Session]] = {}
    for session in sessions:
        if match := _PARTICIPANT.fullmatch(session.participant):
            runs.setdefault(match[1], []).append(session)
    return {run: sorted(runs[run], key=lambda session: session.participant) for run in reversed(runs)}
