"""What all hosted models share: the deadline, retries, outcomes and the count of tokens."""

import json
import math
import random
import re
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Generator
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import Any, ClassVar

from tenacity import RetryCallState, Retrying, retry_if_exception, stop_after_attempt, stop_before_delay

from cai.providers.base import Call, Listener, ModelSettings, Outcome, Request
from cai.providers.faults import Fault, scrubbed
from cai.providers.transport import hanging_up_after

HISTORY_CHARACTERS = 48_000
LONGEST_ANSWER = 20_000
BYTES_PER_TOKEN = 4
FIRST_BACKOFF_SECONDS = 0.5
LONGEST_BACKOFF_SECONDS = 8


@dataclass
class Answer:
    """What has arrived of one attempt."""

    text: str = ""
    finish: Outcome | None = None
    reason: str = ""
    """The server's own word for why it finished."""
    model_version: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    accepted: bool = False
    """The server took the request on, so it is paid for."""


class Server(ABC):
    """A provider at one address with one key, and the SDK client that all calls to it share."""

    key_variable: ClassVar[str]
    url_variable: ClassVar[str]

    def __init__(self, key: str, url: str) -> None:
        self.key = key
        self.url = url
        self._client: Any = None
        self._connecting = threading.Lock()
        self._warm = False

    def client(self) -> Any:
        with self._connecting:
            if self._client is None:
                if not re.fullmatch("[!-~]*", self.key):
                    raise Fault(f"{self.key_variable} holds a space or an unusual character. Paste it again.")
                self._client = self.connect()
            return self._client

    def warm_up(self) -> None:
        def connect_quietly() -> None:
            with suppress(Exception):  # The first call meets the same fault and reports it.
                self.client()

        if not self._warm:
            self._warm = True
            threading.Thread(target=connect_quietly, name="model-sdk", daemon=True).start()

    @abstractmethod
    def connect(self) -> Any:
        """Import the SDK and make its client."""

    @abstractmethod
    def stream(
        self, model: str, request: Request, temperature: float | None, seconds: float, answer: Answer
    ) -> Generator[str]:
        """Yield each chunk's text, note everything else in `answer`, and raise refusals as faults."""


class HostedModel:
    def __init__(self, name: str, settings: ModelSettings, server: Server) -> None:
        self.name = name
        self.history_characters = settings.history_characters or HISTORY_CHARACTERS
        self.settings = settings
        self.server = server

    def generate(self, request: Request, listener: Listener | None = None) -> Call:
        return _Exchange(self, request, listener).run()


class _Exchange:
    """One call with all its attempts."""

    def __init__(self, model: HostedModel, request: Request, listener: Listener | None) -> None:
        self.model = model
        self.request = request
        self.listener = listener
        self.answers: list[Answer] = []
        self.first_text_seconds: float | None = None
        self.started = time.monotonic()
        self.deadline = self.started + model.settings.timeout_seconds

    def run(self) -> Call:
        settings = self.model.settings
        retrying = Retrying(
            retry=retry_if_exception(lambda error: isinstance(error, Fault) and error.passing),
            wait=_pause,
            stop=stop_after_attempt(settings.retries + 1) | stop_before_delay(settings.timeout_seconds),
            reraise=True,
        )
        try:
            retrying(self._attempt)
        except Fault as fault:
            return self._record(fault.outcome, scrubbed(str(fault), self.model.server.key))
        return self._record("ok", None)

    def _attempt(self) -> None:
        answer = Answer()
        self.answers.append(answer)
        with hanging_up_after(self._seconds_left()), closing(self._chunks(answer)) as chunks:
            for chunk in chunks:
                answer.text = (answer.text + chunk).lstrip()
                if not (chunk and answer.text) or answer.finish == "blocked":
                    continue
                if self.first_text_seconds is None:
                    self.first_text_seconds = time.monotonic() - self.started
                if self.listener is not None and self.listener(answer.text) is False:
                    return
                if len(answer.text) > LONGEST_ANSWER:
                    raise Fault(f"The model was stopped after {LONGEST_ANSWER:,} characters.", "cut_off")
        self._judge(answer)

    def _chunks(self, answer: Answer) -> Generator[str]:
        """The server's stream with every error as a fault. The listener's errors never pass here."""
        model, name = self.model, self.model.name.partition(":")[2]
        temperature = model.settings.temperature
        try:
            model.server.client()
            for chunk in model.server.stream(name, self.request, temperature, self._seconds_left(), answer):
                answer.accepted = True
                yield chunk
                if time.monotonic() >= self.deadline:
                    return
        except Fault:
            raise
        except Exception as error:
            # After the finish only the usage can be missing, and that can be estimated.
            if answer.finish is None:
                raise self._broken(answer, f"{type(error).__name__}: {error.__cause__ or error}") from None

    def _judge(self, answer: Answer) -> None:
        if answer.finish is None:
            raise self._broken(answer, "the stream ended early")
        if answer.finish == "blocked":
            raise Fault(f"The provider's content filter blocked the reply ({answer.reason}).", "blocked")
        if answer.finish != "ok":
            raise Fault(f"The model stopped before the end of its reply ({answer.reason}).", answer.finish)
        if not answer.text:
            raise Fault("The model answered with no text.", "empty")
        if self.request.schema is not None:
            # Servers that ignore the schema tend to put a code fence around the object.
            bare = answer.text[answer.text.find("{") : answer.text.rfind("}") + 1]
            try:
                json.loads(bare)
            except (ValueError, RecursionError):
                raise Fault("The model's answer was not the JSON that was asked for.", passing=True) from None
            answer.text = bare

    def _broken(self, answer: Answer, cause: str) -> Fault:
        outcome: Outcome = "cut_off" if answer.text else "failed"
        if time.monotonic() >= self.deadline:
            answer.accepted = True
            limit = self.model.settings.timeout_seconds
            return Fault(
                f"The model did not finish within {limit:g} seconds. Try again, or raise timeout_seconds.",
                outcome,
            )
        if answer.accepted:
            return Fault(f"The model's reply broke off ({cause}). Try again.", outcome, passing=True)
        server = self.model.server
        advice = f"that it is running, and {server.url_variable}" if server.url else "the network"
        return Fault(f"The model's server gave no usable answer. Check {advice}. ({cause})", passing=True)

    def _seconds_left(self) -> float:
        return max(self.deadline - time.monotonic(), 0.001)

    def _record(self, outcome: Outcome, problem: str | None) -> Call:
        paid = [answer for answer in self.answers if answer.accepted]
        return Call(
            purpose=self.request.purpose,
            model=self.model.name,
            model_version=self.answers[-1].model_version,
            outcome=outcome,
            text=self.answers[-1].text.rstrip(),
            problem=problem,
            input_tokens=sum(answer.input_tokens or self._estimated_input() for answer in paid),
            output_tokens=sum(answer.output_tokens or _estimate(answer.text) for answer in paid),
            tokens_estimated=any(not a.input_tokens or (a.text and not a.output_tokens) for a in paid),
            seconds=time.monotonic() - self.started,
            first_text_seconds=self.first_text_seconds,
            retries=len(self.answers) - 1,
        )

    def _estimated_input(self) -> int:
        request = self.request
        return _estimate("".join([request.system, request.guidance, *(m.text for m in request.messages)]))


def _estimate(text: str) -> int:
    return math.ceil(len(text.encode(errors="replace")) / BYTES_PER_TOKEN)


def _pause(state: RetryCallState) -> float:
    """The server's delay plus a growing, random share, so that a crowd does not return at once."""
    fault = state.outcome.exception() if state.outcome else None
    backoff = min(FIRST_BACKOFF_SECONDS * 2.0 ** (state.attempt_number - 1), LONGEST_BACKOFF_SECONDS)
    return (fault.delay if isinstance(fault, Fault) else 0.0) + backoff * random.uniform(0.5, 1)
