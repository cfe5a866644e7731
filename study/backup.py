"""A backup is one SQLite file that holds the whole database at one moment, whichever kind it came from."""

import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import sqlalchemy as sa

from study.errors import StorageError, UserError
from study.store.database import Database

_BATCH = 500


def back_up(database: Database, file: Path) -> dict[str, int]:
    """Safe while a study runs. Returns the number of rows per table."""
    if file.exists():
        raise UserError(f"{file} exists already. Choose a new name, so that no backup is lost.")
    file.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=file.parent) as scratch:
        with closing(Database(Path(scratch))) as copy:
            counts = _copy(database, copy)
        draft = Path(str(copy.engine.url.database))
        draft.chmod(0o600)
        draft.replace(file)
    return counts


def restore(database: Database, file: Path) -> dict[str, int]:
    """Fill an empty database from a backup of this release or an earlier one."""
    with _opened(file) as source:
        return _copy(source, database)


@contextmanager
def _opened(file: Path) -> Iterator[Database]:
    """A migrated copy, so that the backup itself is never changed."""
    with TemporaryDirectory() as scratch:
        copy = shutil.copyfile(file, Path(scratch) / "cognitive.db")
        probe = sa.create_engine(sa.URL.create("sqlite", database=str(copy)), poolclass=sa.NullPool)
        try:
            with probe.connect() as connection:
                whole = connection.exec_driver_sql("PRAGMA quick_check").scalar() == "ok"
                ours = {"alembic_version", "sessions", "turns"} <= set(
                    sa.inspect(connection).get_table_names()
                )
        except sa.exc.DatabaseError:
            whole = ours = False
        if not (whole and ours):
            raise StorageError(f"{file} is not a backup of Cognitive Interface, or it is damaged.")
        with closing(Database(Path(scratch))) as source:
            yield source


def _copy(source: Database, target: Database) -> dict[str, int]:
    counts = {}
    with source.read() as reading, target.write() as writing:
        # Both ends are reflected, so that a table added later cannot be forgotten here.
        tables, twins = sa.MetaData(), sa.MetaData()
        twins.reflect(writing, only=lambda name, _: name != "alembic_version")
        tables.reflect(reading, only=lambda name, _: name != "alembic_version")
        for name in [table.name for table in twins.sorted_tables if table.name in tables.tables]:
            table, twin = tables.tables[name], twins.tables[name]
            if writing.execute(sa.select(sa.literal(1)).select_from(twin).limit(1)).first():
                raise UserError("The database is not empty. Restore into a new data folder or database.")
            for column in twin.c:
                if isinstance(column.type, sa.JSON):
                    column.type.none_as_null = column.nullable is True
            counts[name] = 0
            for rows in (
                reading.execute(sa.select(table).execution_options(yield_per=_BATCH)).mappings().partitions()
            ):
                writing.execute(twin.insert(), [dict(row) for row in rows])
                counts[name] += len(rows)
            if not target.is_sqlite and (serial := twin.autoincrement_column) is not None:
                sequence = sa.func.pg_get_serial_sequence(name, serial.name)
                writing.execute(sa.select(sa.func.setval(sequence, sa.func.max(serial))))
    return counts
