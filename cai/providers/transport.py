"""HTTP for both SDKs, with a deadline for a whole response. Their own timeouts are per read."""

import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import httpx2

CONNECTIONS = 1000
IDLE_CONNECTIONS = 100

_watch: ContextVar[tuple[list["httpx2.Response"], float]] = ContextVar("watch")
"""The current attempt's responses and its deadline."""


def http_client() -> "httpx2.Client":
    """A client for use inside `hanging_up_after`."""
    import httpx2

    return httpx2.Client(
        limits=httpx2.Limits(
            max_connections=CONNECTIONS, max_keepalive_connections=IDLE_CONNECTIONS, keepalive_expiry=30
        ),
        event_hooks={"response": [_note]},
    )


@contextmanager
def hanging_up_after(seconds: float) -> Iterator[None]:
    """Break off this thread's responses when the time is up, and close them on the way out."""
    responses: list[httpx2.Response] = []
    token = _watch.set((responses, time.monotonic() + seconds))
    alarm = threading.Timer(seconds, _hang_up, [responses])
    alarm.daemon = True
    alarm.start()
    try:
        yield
    finally:
        alarm.cancel()
        _watch.reset(token)
        for response in responses:
            response.close()


def _note(response: "httpx2.Response") -> None:
    responses, deadline = _watch.get()
    responses.append(response)
    if time.monotonic() >= deadline:
        raise TimeoutError("the response began after the deadline")


def _hang_up(responses: list["httpx2.Response"]) -> None:
    for response in responses:
        if not response.is_closed:
            # Only a shutdown wakes a blocked read. The base method leaves TLS state to the reader.
            connection = response.extensions["network_stream"].get_extra_info("socket")
            with suppress(OSError):
                socket.socket.shutdown(connection, socket.SHUT_RDWR)
