"""Serve a script with our server options, and keep the CPU time that detection takes in a file."""

import sys
import threading
import time
from functools import partial
from pathlib import Path

from streamlit.web import cli

from cai import speaking
from study.commands.basics import server_flags
from uai import encoder


def meter_detection(file):
    """Detection runs in a turn's own thread, and in the helper thread that takes lenses from it."""
    submit, lock, total = encoder._helper.submit, threading.Lock(), 0.0

    def metered(work, *arguments):
        nonlocal total
        started = time.thread_time()
        try:
            return work(*arguments)
        finally:
            with lock:
                total += time.thread_time() - started
                file.seek(0)
                file.write(f"{total:20.6f}".encode())

    speaking.detect = partial(metered, speaking.detect)
    encoder._helper.submit = partial(submit, metered)


if __name__ == "__main__":
    script, _, port = sys.argv[1:]
    with Path(f"detection-{port}").open("wb", buffering=0) as file:
        meter_detection(file)
        cli.main(["run", script, *server_flags("127.0.0.1", int(port))])
