"""Write an export into a folder."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

import sqlalchemy as sa

from study.errors import UserError
from study.export.csvfile import BOM, csv_lines, csv_rows
from study.export.document import document
from study.export.selection import Selection
from study.export.tidy import CODEBOOK_NAMES, Row, codebook, session_tables
from study.lab import Lab
from study.records import Session
from study.store import queries

Format = Literal["csv", "json"]


@dataclass(frozen=True)
class Exported:
    sessions: int
    turns: int


def export(lab: Lab, folder: Path, form: Format, selection: Selection, raw: bool = False) -> Exported:
    """Every file shows the same moment, also while a study runs."""
    with lab.database.read() as connection, _draft_of(folder) as draft:
        sessions = selection.sessions(connection)
        if form == "json":
            _write_pieces(draft / "sessions.json", document(connection, sessions))
        else:
            tables = session_tables(connection, sessions, lab.config.agent)
            for table in tables:
                names = [column.name for column in table.columns]
                write_csv(draft / f"{table.name}.csv", names, table.rows, raw, BOM)
            write_csv(draft / "codebook.csv", CODEBOOK_NAMES, codebook(tables), raw, BOM)
            _write_settings(connection, sessions, draft / "settings")
    return Exported(len(sessions), sum(session.turn_count for session in sessions))


def write_csv(path: Path, names: Sequence[str], rows: Iterable[Row], raw: bool, start: str = "") -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(start + csv_lines([names]))
        file.writelines(csv_rows(names, [row], raw) for row in rows)


def write_json(path: Path, body: Mapping[str, Any]) -> None:
    _write_pieces(path, [json.dumps(body, indent=2, ensure_ascii=False), "\n"])


def _write_pieces(path: Path, pieces: Iterable[str]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        file.writelines(pieces)


def _write_settings(connection: sa.Connection, sessions: Sequence[Session], folder: Path) -> None:
    folder.mkdir()
    for key in {key for session in sessions for key in queries.settings_hashes(connection, session)}:
        write_json(folder / f"{key}.json", queries.settings_body(connection, key))


@contextmanager
def _draft_of(folder: Path) -> Iterator[Path]:
    """Files reach `folder` only once all are written, so a full disk leaves an earlier export whole."""
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder} is a file. Name a folder to export into.")
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".export-", dir=folder) as draft:
        yield Path(draft)
        for path in sorted(Path(draft).rglob("*")):
            target = folder / path.relative_to(draft)
            if path.is_dir():
                target.mkdir(exist_ok=True)
            else:
                path.replace(target)
