"""Feed a model text and take its next tokens, against a deadline."""

import time

import numpy as np
from numpy.typing import NDArray

from cai.providers.local.engine import Context
from cai.providers.local.runtime import Runtime

TOKENS_PER_READ = 128
"""A long prompt is read in steps, between which the deadline is checked."""
CANDIDATES = 50
NUCLEUS = 0.9


class Writer:
    def __init__(self, runtime: Runtime, context: Context, prompt: list[int], deadline: float) -> None:
        self.runtime = runtime
        self.written: list[int] = []
        self._context = context
        self._unread = prompt[len(context.tokens) :]
        self._deadline = deadline
        self._logits: NDArray[np.float32]
        self._random = np.random.default_rng()

    def write(self, tokens: list[int]) -> None:
        self.written += tokens
        self._unread += tokens

    def logits(self) -> NDArray[np.float32]:
        """Scores for the token after everything written so far."""
        while self._unread:
            if time.monotonic() > self._deadline:
                raise TimeoutError
            self._logits = self._context.read(self._unread[:TOKENS_PER_READ])
            del self._unread[:TOKENS_PER_READ]
        return self._logits

    def sample(self, temperature: float) -> int:
        logits = self.logits()
        if temperature == 0:
            return int(logits.argmax())
        best = np.argpartition(-logits, CANDIDATES)[:CANDIDATES]
        best = best[np.argsort(-logits[best])]
        odds = np.exp((logits[best].astype(np.float64) - logits[best[0]]) / temperature)
        odds[np.cumsum(odds) - odds > NUCLEUS * odds.sum()] = 0
        return int(self._random.choice(best, p=odds / odds.sum()))
