"""A real PostgreSQL server on loopback, in a temporary folder."""

import itertools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import psycopg

from tests.browsing import free_port


def _programs():
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    assert found, "PostgreSQL is not installed. `make test` installs it."
    return Path(found).resolve().parent


class Postgres:
    def __enter__(self):
        self.folder, self.port, self._numbers = Path(tempfile.mkdtemp()), free_port(), itertools.count()
        # PostgreSQL refuses to run as root.
        self._user = "postgres" if os.geteuid() == 0 else None
        if self._user:
            shutil.chown(self.folder, self._user)
        self._run(
            "initdb", "-D", "data", "-U", "lab", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"
        )
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self.folder}"
        self._run("pg_ctl", "-D", "data", "-l", "log", "-o", options, "-w", "start")

    def stop(self):
        """As a crash would: without a checkpoint."""
        self._run("pg_ctl", "-D", "data", "-m", "immediate", "-w", "stop")

    def new_database(self):
        server, name = f"postgresql://lab@127.0.0.1:{self.port}", f"study{next(self._numbers)}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{server}/{name}"

    def _run(self, program, *arguments):
        command = [_programs() / program, *arguments]
        subprocess.run(command, cwd=self.folder, user=self._user, check=True, stdout=subprocess.DEVNULL)
