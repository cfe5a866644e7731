"""Scoring messages without replying to them or storing them."""

import time
from collections import deque
from dataclasses import dataclass, field

from cai import AgentSettings, AgentState, advance
from cai.history import MOST_TURNS, Exchange
from cai.providers import open_model
from cai.speaking import Speaker
from study.errors import UserError
from study.records import TurnRecord
from uai import DetectorError


def appraise_turn(
    speaker: Speaker, state: AgentState, text: str, earlier: list[Exchange]
) -> tuple[AgentState, TurnRecord]:
    """Detect and advance: the first half of every turn, live or not."""
    started = time.monotonic()
    try:
        detection = speaker.detect(state, text, earlier)
    except DetectorError as error:
        raise UserError(str(error)) from error
    seconds = round(time.monotonic() - started, 4)
    state, step = advance(
        state, {name: found.value for name, found in detection.readings.items()}, speaker.settings
    )
    return state, TurnRecord(
        readings=detection.readings, fallback=detection.fallback, step=step, detect_seconds=seconds
    )


@dataclass
class Appraiser:
    """One conversation, message by message. Flow actions do not run, as they need the language model."""

    settings: AgentSettings
    state: AgentState = field(default_factory=AgentState)
    _earlier: deque[Exchange] = field(default_factory=lambda: deque(maxlen=MOST_TURNS))

    def hear(self, text: str, context: str = "") -> TurnRecord:
        """`context` is the agent's previous message."""
        if context:
            last = self._earlier.pop() if self._earlier else Exchange(0)
            self._earlier.append(Exchange(last.number, last.text, context))
        speaker = Speaker(self.settings, open_model(self.settings.model))
        self.state, record = appraise_turn(speaker, self.state, text, list(self._earlier))
        self._earlier.append(Exchange(self.state.turn, text))
        return record


def appraise_message(settings: AgentSettings, text: str, context: str = "") -> TurnRecord:
    return Appraiser(settings).hear(text, context)
