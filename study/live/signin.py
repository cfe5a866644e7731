"""The researchers' password, and who has given it. A sign-in is a file, so every server process sees it."""

import hashlib
import hmac
import math
import os
import secrets
import threading
import time
from collections import deque
from contextlib import suppress
from pathlib import Path

from study.config import data_folder
from study.errors import UserError

LIFETIME_SECONDS = 24 * 60 * 60
TOKEN_LENGTH = 64
WINDOW_SECONDS = 60
MOST_PER_ADDRESS = 5
MOST_IN_ALL = 20
"""Wrong passwords that a server process takes within the window."""

_failures: deque[tuple[float, str]] = deque()
_lock = threading.Lock()


def researcher_password() -> str:
    return os.environ.get("RESEARCHER_PASSWORD", "").strip()


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def _record(token: str) -> Path:
    """The name gives away neither the token nor the password, and a new password ends every sign-in."""
    name = hmac.new(_bytes(token), _bytes(researcher_password()), "sha256").hexdigest()
    return data_folder() / "sign-ins" / name


def _is_fresh(record: Path) -> bool:
    try:
        return time.time() - record.stat().st_mtime < LIFETIME_SECONDS
    except OSError:
        return False


def sign_in(typed: str, address: str) -> str:
    """A token for the right password. Past the rate limit, even the right one is refused."""
    with _lock:
        moment = time.monotonic()
        while _failures and moment - _failures[0][0] >= WINDOW_SECONDS:
            _failures.popleft()
        own = [when for when, source in _failures if source == address]
        if len(own) >= MOST_PER_ADDRESS or len(_failures) >= MOST_IN_ALL:
            oldest = own[0] if len(own) >= MOST_PER_ADDRESS else _failures[0][0]
            raise UserError(
                f"Too many attempts. Try again in {math.ceil(oldest + WINDOW_SECONDS - moment)} seconds."
            )
        # Digests have one length, so the time taken says nothing of the password's.
        given, wanted = (
            hashlib.sha256(_bytes(text)).digest() for text in (typed.strip(), researcher_password())
        )
        if not (hmac.compare_digest(given, wanted) and researcher_password()):
            _failures.append((moment, address))
            raise UserError("That is not the password.")
    token = secrets.token_hex(TOKEN_LENGTH // 2)
    record = _record(token)
    try:
        record.parent.mkdir(parents=True, exist_ok=True)
        for old in record.parent.iterdir():
            if not _is_fresh(old):
                old.unlink(missing_ok=True)
        record.touch()
    except OSError as error:
        raise UserError(f"The data folder cannot be written: {error.strerror}.") from None
    return token


def is_signed_in(token: str) -> bool:
    return bool(token) and _is_fresh(_record(token))


def sign_out(token: str) -> None:
    with suppress(FileNotFoundError):
        _record(token).unlink()
