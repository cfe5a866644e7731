"""Connections, transactions and migrations, on SQLite or PostgreSQL."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from filelock import FileLock

from study.errors import StorageError

_WAIT_SECONDS = 10
_MIGRATION_LOCK = 4_271_001
# Alembic keeps its context in module globals.
_migrating = threading.Lock()


class Database:
    def __init__(self, folder: Path, url: str | None = None) -> None:
        self.engine = _engine(folder, url)
        self.is_sqlite = self.engine.dialect.name == "sqlite"
        # SQLite has one writer. Queueing here is fairer and cheaper than its own sleep-and-retry.
        self._writer = threading.Lock() if self.is_sqlite else threading.Semaphore(10)
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with _migrating, FileLock(folder / "migrations.lock", timeout=60):
                self._migrate()
        except OSError as error:
            raise StorageError(
                f"The data folder {folder} cannot be used: {error.strerror or error}."
            ) from None

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        """Every query inside sees the same moment."""
        with _plain_errors("read"), self.engine.connect() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN")
            else:
                connection.execution_options(isolation_level="REPEATABLE READ")
            yield connection

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        """One transaction, on disk when the block ends. Do not nest it, and wait for nothing inside it."""
        if not self._writer.acquire(timeout=_WAIT_SECONDS):
            raise StorageError("The database could not be written: it is busy.")
        try:
            with _plain_errors("written"), self.engine.begin() as connection:
                if self.is_sqlite:
                    connection.exec_driver_sql("BEGIN IMMEDIATE")
                yield connection
        finally:
            self._writer.release()

    def close(self) -> None:
        self.engine.dispose()

    def _migrate(self) -> None:
        config = Config()
        config.set_main_option("script_location", "study.store:migrations")
        with self.write() as connection:
            if not self.is_sqlite:
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
            config.attributes["connection"] = connection
            try:
                command.upgrade(config, "head")
            except CommandError:
                raise StorageError(
                    "This database was written by a later release. Upgrade cognitive-interface to open it."
                ) from None


@contextmanager
def _plain_errors(verb: str) -> Iterator[None]:
    try:
        yield
    except (sa.exc.IntegrityError, sa.exc.ProgrammingError):
        raise
    except sa.exc.DBAPIError as error:
        cause = str(error.orig).strip().partition("\n")[0]
        raise StorageError(f"The database could not be {verb}: {cause}.") from None
    except sa.exc.TimeoutError:
        raise StorageError(f"The database could not be {verb}: it is busy.") from None


def _engine(folder: Path, url: str | None) -> sa.Engine:
    try:
        address = sa.make_url(url) if url else sa.URL.create("sqlite", database=str(folder / "cognitive.db"))
    except (sa.exc.ArgumentError, ValueError):
        address = sa.URL.create("unreadable")
    # Parameters are people's text, which must not turn up in a server's log.
    pool = {"hide_parameters": True, "pool_size": 10, "max_overflow": 15, "pool_timeout": _WAIT_SECONDS}
    if address.get_backend_name() in ("postgresql", "postgres"):
        return sa.create_engine(
            address.set(drivername="postgresql+psycopg"),
            pool_pre_ping=True,
            connect_args={
                "connect_timeout": _WAIT_SECONDS,
                "tcp_user_timeout": 2000 * _WAIT_SECONDS,
                "options": f"-c lock_timeout={_WAIT_SECONDS}s {address.query.get('options', '')}",
            },
            **pool,
        )
    if address.get_backend_name() != "sqlite" or address.database in (None, "", ":memory:"):
        raise StorageError(
            "COGNITIVE_DATABASE_URL must look like postgresql://USER:PASSWORD@HOST/NAME or sqlite:///FILE."
        )
    engine = sa.create_engine(
        address, connect_args={"timeout": _WAIT_SECONDS, "isolation_level": None}, **pool
    )

    @sa.event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _record: object) -> None:
        for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "secure_delete=ON"):
            connection.execute(f"PRAGMA {pragma}")

    return engine
