"""Write an export into a folder."""

import csv
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

import sqlalchemy as sa

from study.errors import UserError
from study.export import bundle
from study.export.csvfile import BOM, csv_lines, csv_rows
from study.export.document import document
from study.export.people import payment_table, people_tables
from study.export.pseudonyms import Pseudonyms
from study.export.selection import Selection
from study.export.tidy import CODEBOOK_NAMES, Row, Table, codebook, session_tables
from study.lab import Lab
from study.live import results
from study.live.tables import identities, participants
from study.records import Session
from study.store import queries, tables
from study.treatment import freeze

Format = Literal["csv", "json", "bundle", "payment"]

PAYMENT_WARNING = (
    "This file links platform IDs to pseudonyms. Keep it apart from the data, "
    "and delete it once you have paid."
)


@dataclass(frozen=True)
class Exported:
    sessions: int
    turns: int


def export(lab: Lab, folder: Path, form: Format, selection: Selection, raw: bool = False) -> Exported:
    """Every file shows the same moment, also while a study runs."""
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder} is a file. Name a folder to export into.")
    if form != "bundle" and (folder / bundle.DESCRIPTION).exists():
        raise UserError(f"{folder} holds a bundle, which must have no real IDs in it. Name another folder.")
    outdated = bundle.earlier_bundle(folder) if form == "bundle" else set()
    with lab.database.read() as connection, _draft_of(folder, outdated) as draft:
        sessions = selection.sessions(connection)
        if form == "json":
            _write(draft / "sessions.json", document(connection, sessions))
        elif form == "payment":
            _write_table(draft / "payment.csv", payment_table(connection, selection), raw, BOM)
        else:
            tidy = people_tables(connection, selection, sessions)
            tidy += session_tables(connection, selection, sessions, freeze(lab.config.agent).settings)
            _write_settings(connection, selection, sessions, draft)
            if form == "bundle":
                _write_bundle(connection, tidy, sessions, draft)
            else:
                for table in tidy:
                    _write_table(draft / f"{table.name}.csv", table, raw, BOM)
                _write(draft / "codebook.csv", _csv(CODEBOOK_NAMES, codebook(tidy), raw, BOM))
    return Exported(len(sessions), sum(session.turn_count for session in sessions))


def _write_bundle(
    connection: sa.Connection, tidy: Sequence[Table], sessions: Sequence[Session], folder: Path
) -> None:
    known = sa.union(sa.select(tables.sessions.c.participant), sa.select(identities.c.platform_id))
    enrolled = set(connection.scalars(sa.select(participants.c.pseudonym)))
    pseudonyms = Pseudonyms(sessions, enrolled, set(connection.scalars(known)))
    tidy = [pseudonyms.apply(table) for table in tidy]
    for table in tidy:
        _write_table(folder / bundle.table_path(table.name), table, raw=True)
    # Not CSV, so that every CSV file in the bundle is a Psych-DS data table.
    with (folder / "codebook.tsv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, CODEBOOK_NAMES, dialect="excel-tab")
        writer.writeheader()
        writer.writerows(codebook(tidy))
    _write_json(folder / bundle.DESCRIPTION, bundle.description(tidy, sessions))
    _write_json(folder / "versions.json", bundle.versions(sessions))
    for name, text in bundle.text_files(tidy, sessions).items():
        _write(folder / name, [text])


def _write_settings(
    connection: sa.Connection, selection: Selection, sessions: Sequence[Session], folder: Path
) -> None:
    hashes = {key for session in sessions for key in queries.settings_hashes(connection, session)}
    enrolled = sa.select(participants.c.study).where(participants.c.kind.in_(selection.kinds))
    if selection.participant is not None:
        enrolled = enrolled.where(participants.c.pseudonym == selection.participant)
    names = set(connection.scalars(enrolled.distinct()))
    studies = []
    for amendment in results.frozen_settings(connection, selection.study, selection.kinds):
        if amendment.study in names:
            arms = {name: arm.hash for name, arm in amendment.protocol.treatments.items()}
            # Exit links hold completion codes and the platform's credit token.
            design = amendment.protocol.design.model_dump(mode="json", exclude={"exits", "contact"})
            studies.append(
                vars(amendment) | {"protocol": amendment.protocol.hash, "settings": arms, "design": design}
            )
            hashes |= set(arms.values())
    _write_json(folder / "studies.json", studies)
    for key in hashes:
        _write_json(folder / "settings" / f"{key}.json", queries.settings_body(connection, key))


def _write_table(path: Path, table: Table, raw: bool, start: str = "") -> None:
    _write(path, _csv([column.name for column in table.columns], table.rows, raw, start))


def _csv(names: Sequence[str], rows: Iterable[Row], raw: bool, start: str) -> Iterator[str]:
    yield start + csv_lines([names])
    yield from (csv_rows(names, [row], raw) for row in rows)


def _write_json(path: Path, body: Any) -> None:
    _write(path, [json.dumps(body, indent=2, ensure_ascii=False, default=datetime.isoformat), "\n"])


def _write(path: Path, pieces: Iterable[str]) -> None:
    path.parent.mkdir(exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        file.writelines(pieces)


@contextmanager
def _draft_of(folder: Path, outdated: Iterable[Path]) -> Iterator[Path]:
    """Files reach `folder` only once all are written, so a full disk leaves an earlier export whole."""
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".export-", dir=folder) as draft:
        yield Path(draft)
        for path in outdated:
            path.unlink()
        for path in sorted(Path(draft).rglob("*")):
            target = folder / path.relative_to(draft)
            if path.is_dir():
                target.mkdir(exist_ok=True)
            else:
                path.replace(target)
