"""What went wrong with a call, in words that a researcher can act on."""

import math
import os
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime

from cai.providers.base import KEY_VARIABLES, Outcome

LONGEST_PROBLEM = 600
# Keys by their look, which covers the half-masked ones that servers echo, and passwords in URLs.
_SECRET = re.compile(r"\bAIza[\w-]{10,}|\bsk-[\w*-]{8,}|(?<=://)[^/\s@]+(?=@)")


class Fault(Exception):
    """An attempt that gave no clean answer."""

    def __init__(
        self, problem: str, outcome: Outcome = "failed", *, passing: bool = False, delay: float = 0.0
    ) -> None:
        super().__init__(problem)
        self.outcome = outcome
        self.passing = passing
        """Another attempt may succeed."""
        self.delay = delay
        """Seconds that the server asked us to wait."""


def refusal(
    status: int, message: str, key_variable: str, *, delay: float = 0.0, exhausted: bool = False
) -> Fault:
    """The fault behind an HTTP error. `exhausted` marks a quota that no short wait restores."""
    passing = not exhausted and (status in (408, 409, 429) or status >= 500)
    if exhausted:
        advice = "The account's quota is used up. Raise it with the provider, or wait until it is renewed."
    elif status == 429:
        wait = f" for {math.ceil(delay)} seconds" if delay else ""
        advice = f"The provider's rate limit holds calls back{wait}. Try again later, or raise the limit."
    elif status in (401, 403) or "API key" in message:
        advice = f"The provider refused the key. Check {key_variable}."
    elif status == 404:
        advice = "The provider does not know this model. Check the model's name and the server's address."
    elif passing:
        advice = "The model's server has a fault. Try again shortly."
    else:
        advice = "The provider rejected the request."
    return Fault(f"{advice} (HTTP {status}: {message})", passing=passing, delay=delay)


def retry_after(headers: Mapping[str, str]) -> float:
    """Seconds to wait according to the response's headers; 0 if they do not say."""
    with suppress(KeyError, ValueError):
        return _sane(float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        return _sane(float(headers["retry-after"]))
    with suppress(KeyError, ValueError):
        return _sane(parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return 0.0


def _sane(seconds: float) -> float:
    return seconds if 0 < seconds < math.inf else 0.0


def scrubbed(problem: str, key: str = "") -> str:
    """One short line without keys. It is shortened last, so that no half of a key survives."""
    for secret in (key, *(os.environ.get(name, "").strip() for name in KEY_VARIABLES)):
        if secret:
            # A placeholder key such as "x" must not eat the letters of ordinary words.
            pattern = re.escape(secret) if len(secret) >= 8 else rf"(?<!\w){re.escape(secret)}(?!\w)"
            problem = re.sub(pattern, "[key]", problem)
    line = " ".join(_SECRET.sub("[key]", problem).split())
    return line if len(line) <= LONGEST_PROBLEM else line[: LONGEST_PROBLEM - 1] + "…"
