"""One simulated participant in one session."""

import re
import threading
from collections.abc import Callable
from dataclasses import dataclass, field

from cai.history import as_utterances, fit
from cai.providers import Message, Request, open_model
from cai.rules import first_sentences
from study.errors import UserError
from study.lab import Lab
from study.records import Session, Turn
from study.simulation.personas import Persona
from study.store import queries

_STAGE = (
    "For a test of a chatbot, you play the person who is chatting with it. You are the human, and no "
    "assistant: never offer help. Your part:"
)
_GUIDANCE = "Write only your next chat message, in character, in one or two short sentences."
_MOST_SENTENCES = 3
_FAILURES_IN_A_ROW = 3
_LABEL = re.compile(r"^(?:user|human|person|participant|me|you)\s*:\s*", re.IGNORECASE)


class SimulationError(UserError):
    """A simulated session cannot go on."""


@dataclass
class Failures:
    """Why sessions failed. A few in a row set `stop`, as a wrong key would fail every further one."""

    stop: threading.Event
    problems: list[str] = field(default_factory=list)
    _before_last_success: int = 0

    def note(self, problem: str | None) -> None:
        """Called once a session, with None if it went well."""
        if problem is None:
            self._before_last_success = len(self.problems)
            return
        self.problems.append(problem)
        if len(self.problems) - self._before_last_success >= _FAILURES_IN_A_ROW:
            self.stop.set()


@dataclass(frozen=True)
class Player:
    lab: Lab
    name: str
    persona: Persona
    """With its `model` filled in, unless it is a script."""
    stop: threading.Event

    def converse(self, session: Session, say: Callable[[str], Turn], turns: int, run: str = "") -> bool:
        """Send `turns` messages, or fewer if the flow ends. False if it was stopped before that."""
        with self.lab.database.write() as connection:
            data = {"run": run, "persona": self.persona.model_dump(mode="json"), "turns": turns}
            queries.add_event(connection, session, "simulated", self.name, data)
        self._await_opening(session)
        for number in range(1, turns + 1):
            if self.lab.session(session.id).ended_at:
                break
            text = None if self.stop.is_set() else self._message(session, number)
            if text is None:
                return False
            turn = say(text)
            # As a person would, carry on after a blocked or broken reply, but not after none at all.
            if turn.status == "failed":
                raise SimulationError(f"The agent could not reply. {turn.problem}")
        return True

    def _await_opening(self, session: Session) -> None:
        opening = self.lab.opening(session.id)
        if opening and opening.data["status"] != "ok":
            self.lab.retry(session.id)
            opening = self.lab.opening(session.id)
        if opening and opening.data["status"] != "ok":
            raise SimulationError(f"The agent could not open the chat. {opening.data['problem']}")

    def _message(self, session: Session, number: int) -> str | None:
        if self.persona.script:
            return self.persona.script[(number - 1) % len(self.persona.script)]
        assert self.persona.model is not None
        model = open_model(self.persona.model)
        with self.lab.database.read() as connection:
            earlier = queries.load_exchanges(connection, session.id, number)
        # The roles are swapped: to the persona's model, the agent is the user.
        messages = tuple(
            Message("assistant" if said.speaker == "participant" else "user", said.text)
            for said in as_utterances(fit(earlier, model.history_characters, number))
        )
        call = model.generate(
            Request("persona", f"{_STAGE}\n\n{self.persona.prompt}", messages, _GUIDANCE),
            lambda so_far: not self.stop.is_set() and first_sentences(so_far, _MOST_SENTENCES) == so_far,
        )
        text = _as_typed(first_sentences(call.text, _MOST_SENTENCES))
        stopped = self.stop.is_set()
        usable = call.outcome == "ok" and bool(text) and not stopped
        with self.lab.database.write() as connection:
            # A call that leads to no message goes with the turn before, so that logs and exports hold it.
            queries.add_calls(connection, session.id, number if usable else number - 1, [call])
        if stopped:
            return None
        if not usable:
            raise SimulationError(f"The persona's model wrote no message. {call.problem or ''}".strip())
        return text[: self.lab.settings(session.settings_hash).max_message_characters]


def _as_typed(text: str) -> str:
    """Without the speaker's name and the quotes that a model may put around a line."""
    text = _LABEL.sub("", text.strip())
    quoted = re.fullmatch(r'["“]([^"“”]*)["”]?', text)
    return (quoted[1] if quoted else text).strip()
