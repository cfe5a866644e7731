"""Serve a script with our server options, and keep the CPU time that detection takes in a file."""

import sys
import threading
import time
from pathlib import Path

from streamlit.web import cli

from cai import speaking
from study.commands.basics import server_flags


def meter_detection(file):
    detect, lock, total = speaking.detect, threading.Lock(), 0.0

    def metered(*arguments):
        nonlocal total
        started = time.thread_time()
        try:
            return detect(*arguments)
        finally:
            with lock:
                total += time.thread_time() - started
                file.seek(0)
                file.write(f"{total:20.6f}".encode())

    speaking.detect = metered


if __name__ == "__main__":
    script, _, port = sys.argv[1:]
    with Path(f"detection-{port}").open("wb", buffering=0) as file:
        meter_detection(file)
        cli.main(["run", script, *server_flags("127.0.0.1", int(port))])
