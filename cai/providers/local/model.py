"""A call to a local model: wait for it, take a turn, write, and record the outcome."""

import json
import time
from collections.abc import Generator
from contextlib import closing
from typing import TYPE_CHECKING

from cai.providers.base import Call, Listener, ModelSettings, Outcome, Request
from cai.providers.faults import Fault, scrubbed
from cai.providers.local.loader import Loader

if TYPE_CHECKING:
    from cai.providers.local.writer import Writer

HISTORY_CHARACTERS = 6_000
LONGEST_REPLY_TOKENS = 512
TEMPERATURE = 0.3
FRAMING_TOKENS = 24
"""At most this many tokens surround the guidance and open the reply."""


class LocalModel:
    def __init__(self, name: str, settings: ModelSettings, loader: Loader) -> None:
        self.name = name
        self.history_characters = settings.history_characters or HISTORY_CHARACTERS
        self.settings = settings
        self.loader = loader

    def generate(self, request: Request, listener: Listener | None = None) -> Call:
        return _Generation(self, request).run(listener)


class _Generation:
    def __init__(self, model: LocalModel, request: Request) -> None:
        self.model = model
        self.request = request
        self.started = time.monotonic()
        self.deadline = self.started + model.settings.local_timeout_seconds
        self.text = ""
        self.prompt: list[int] = []
        self.writer: Writer | None = None

    def run(self, listener: Listener | None) -> Call:
        outcome: Outcome = "ok"
        problem = first_text_seconds = None
        try:
            with closing(self._texts()) as texts:
                for self.text in texts:
                    first_text_seconds = first_text_seconds or time.monotonic() - self.started
                    if listener is not None and listener(self.text) is False:
                        break
            if not self.text:
                raise Fault("The model answered with no text.", "empty")
        except Fault as fault:
            outcome, problem = fault.outcome, scrubbed(str(fault))
        return Call(
            purpose=self.request.purpose,
            model=self.model.name,
            model_version=self.writer.runtime.version if self.writer else None,
            outcome=outcome,
            text=self.text.rstrip(),
            problem=problem,
            input_tokens=len(self.prompt) if self.writer else 0,
            output_tokens=len(self.writer.written) if self.writer else 0,
            seconds=time.monotonic() - self.started,
            first_text_seconds=first_text_seconds,
        )

    def _texts(self) -> Generator[str]:
        """The growing text, with every error as a fault. The listener's errors never pass here."""
        runtime = self.model.loader.runtime(self._seconds_left())
        if not runtime.turn.acquire(timeout=self._seconds_left()):
            raise Fault(
                "The local model was busy with other conversations for too long. "
                "It answers one at a time: use a hosted model for several people at once."
            )
        try:
            from cai.providers.local.writer import Writer

            self.prompt = runtime.prompt(self.request)
            if len(self.prompt) + LONGEST_REPLY_TOKENS > runtime.window:
                raise Fault(
                    f"The prompt of {len(self.prompt):,} tokens leaves no room for a reply within the local "
                    f"model's {runtime.window:,}. Shorten the prompt, or lower history_characters."
                )
            context = runtime.prefixes.take(self.prompt)
            lasting = len(self.prompt) - len(runtime.encode(self.request.guidance)) - FRAMING_TOKENS
            self.writer = Writer(runtime, context, self.prompt, self.deadline)
            try:
                yield from self._write(self.writer)
            except (GeneratorExit, TimeoutError, Fault):
                # Stopped between two reads, so what was read is sound and speeds up the next call.
                runtime.prefixes.keep(context, lasting)
                raise
            runtime.prefixes.keep(context, lasting)
        except TimeoutError:
            raise Fault(
                f"The local model did not finish within {self.model.settings.local_timeout_seconds:g} "
                "seconds. Try again, raise local_timeout_seconds, or choose a smaller or hosted model.",
                "cut_off" if self.text else "failed",
            ) from None
        except Fault:
            raise
        except Exception as error:
            raise Fault(f"The local model failed ({type(error).__name__}: {error}).") from None
        finally:
            runtime.turn.release()

    def _write(self, writer: "Writer") -> Generator[str]:
        from cai.providers.local.structured import fill

        if self.request.schema is not None:
            yield json.dumps(fill(writer, self.request.schema), ensure_ascii=False)
            return
        temperature = self.model.settings.temperature
        for _ in range(LONGEST_REPLY_TOKENS):
            token = writer.sample(TEMPERATURE if temperature is None else temperature)
            if token in writer.runtime.endings:
                return
            writer.write([token])
            # A character can span tokens; its first bytes decode as a replacement mark.
            text = writer.runtime.decode(writer.written).lstrip().rstrip("\ufffd")
            if text != self.text:
                yield text
        raise Fault(f"The local model was stopped after {LONGEST_REPLY_TOKENS} tokens.", "cut_off")

    def _seconds_left(self) -> float:
        return max(self.deadline - time.monotonic(), 0)
