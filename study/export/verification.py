"""Recompute an export's trajectories from its own tables and settings. No model, network or database."""

import csv
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from math import isclose, isfinite
from pathlib import Path
from typing import Any

from cai import AgentSettings, AgentState
from study.analysis.replay import python_classes, replay_turn
from study.config import config_path, load_config, parse, read_json
from study.errors import UserError
from study.export.bundle import table_path
from study.export.turn_columns import FAMILIES, step_row
from study.treatment import digest

_LABELS = ("participant", "kind", "study", "condition", "excluded")
_COMPUTED = (*(f"{family}_" for family in FAMILIES), "rules", "overrides", "flow_state")
_LONGEST_CELL = 100_000_000


class Mismatch(UserError):
    """The export does not follow from its own signals and settings."""


@dataclass(frozen=True)
class Verified:
    sessions: int
    turns: int
    unappraised: int
    """Turns that have no signals, and so nothing to recompute."""

    def __str__(self) -> str:
        return (
            f"Verified: {self.turns - self.unappraised:,} turns in {self.sessions:,} sessions follow from "
            "their recorded signals and settings."
        ) + (f" {self.unappraised:,} more were never appraised." if self.unappraised else "")


@dataclass
class _Replayed:
    row: Mapping[str, str]
    state: AgentState = field(default_factory=AgentState)
    turns: int = 0


def verify(folder: Path) -> Verified:
    """Takes a bundle or a CSV export, and raises Mismatch at the first difference."""
    for pattern in (table_path("{}"), "{}.csv"):
        sessions_file, turns_file = (folder / pattern.format(name) for name in ("sessions", "turns"))
        if turns_file.is_file():
            break
    else:
        raise UserError(f"{folder} holds no table of turns. Name a folder with a bundle or a CSV export.")
    settings = _SettingsFiles(folder)
    sessions = {row["session"]: _Replayed(row) for row in _rows(sessions_file, ["session", "turns"])}
    unappraised = 0
    for row in _rows(turns_file, ["session", "turn", "settings_hash", "signal_crisis"]):
        where = f"Session {row['session']}, turn {row['turn']}"
        if row["session"] not in sessions:
            raise Mismatch(f"{where}: the table of sessions has no such session.")
        unappraised += not _check_turn(sessions[row["session"]], row, settings[row["settings_hash"]], where)
    for name, session in sessions.items():
        if not _same(session.row["turns"], session.turns):
            raise Mismatch(
                f"Session {name}, turn {session.turns + 1}: the table of sessions counts "
                f"{session.row['turns']} turns, but the table of turns has {session.turns}."
            )
    settings.check_hashes()
    return Verified(len(sessions), sum(session.turns for session in sessions.values()), unappraised)


def _check_turn(session: _Replayed, row: Mapping[str, str], settings: AgentSettings, where: str) -> bool:
    """Whether the turn was appraised."""
    session.turns += 1
    if not _same(row["turn"], session.turns):
        raise Mismatch(f"{where}: turn {session.turns} should come here. A row is missing, doubled or moved.")
    for name in _LABELS:
        if row.get(name) != session.row.get(name):
            raise Mismatch(f"{where}, column {name}: the table of sessions says otherwise.")
    scores = {
        name.removeprefix("signal_"): _number(cell, f"{where}, column {name}")
        for name, cell in row.items()
        if name.startswith("signal_") and cell
    }
    expected: dict[str, Any] = {}
    if scores:
        try:
            stored = dict(json.loads(row.get("stored") or "{}"))
            session.state, step = replay_turn(session.state, session.turns, scores, stored, settings)
        except KeyError as error:
            raise Mismatch(f"{where}, column signal_{error.args[0]}: the score is missing.") from None
        except (ValueError, TypeError) as error:
            raise Mismatch(f"{where} cannot be recomputed: {error}") from None
        expected = step_row(step) | {"regulation": step.regulation}
    for name in dict.fromkeys([*row, *expected]):
        if (name in expected or name.startswith(_COMPUTED)) and not _same(row.get(name), expected.get(name)):
            found = {None: "is missing", "": "is empty"}.get(row.get(name), f"holds {row.get(name)}")
            wanted = "nothing" if expected.get(name) in (None, "") else expected[name]
            raise Mismatch(f"{where}, column {name}: the table {found}, but the signals give {wanted}.")
    return bool(scores)


def _number(cell: str, where: str) -> float:
    try:
        if isfinite(number := float(cell)):
            return number
    except ValueError:
        pass
    raise Mismatch(f"{where}: '{cell[:40]}' is not a number.")


def _same(cell: str | None, value: float | str | None) -> bool:
    if value is None or isinstance(value, str):
        # Outside a bundle, a name that a spreadsheet would run has an apostrophe in front.
        return cell in (value or "", f"'{value}")
    try:
        return isclose(float(cell or ""), value, rel_tol=0, abs_tol=1e-9)
    except ValueError:
        return False


def _rows(path: Path, required: Sequence[str]) -> Iterator[dict[str, str]]:
    """Streamed, because a large study's table is past the limit for researchers' own files."""
    csv.field_size_limit(_LONGEST_CELL)
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            reader = csv.reader(file, strict=True)
            names = next(reader, [])
            if missing := [name for name in required if name not in names]:
                raise Mismatch(f"{path.name} has no column {missing[0]}. Verify the files as exported.")
            for number, cells in enumerate(reader, start=2):
                if cells and len(cells) != len(names):
                    raise Mismatch(f"{path.name}, row {number}: {len(cells)} cells under {len(names)} names.")
                if cells:
                    yield dict(zip(names, cells, strict=True))
    except (csv.Error, UnicodeDecodeError) as error:
        raise Mismatch(f"{path.name} is damaged: {error}.") from None


class _SettingsFiles:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._read: dict[str, AgentSettings] = {}
        self._altered: list[str] = []

    def __getitem__(self, key: str) -> AgentSettings:
        if key not in self._read:
            name = f"settings/{key[:64]}.json"
            if not re.fullmatch("[0-9a-f]{64}", key) or not (self._folder / name).is_file():
                raise Mismatch(f"The turns name {name}, which is not in {self._folder}.")
            body = read_json((self._folder / name).read_bytes(), name)
            if digest(body) != key:
                self._altered.append(name)
            self._read[key] = parse(AgentSettings, body, name)
            self._check_code(self._read[key])
        return self._read[key]

    def check_hashes(self) -> None:
        """Last, because a turn that differs tells the reader more."""
        if self._altered:
            raise Mismatch(f"{self._altered[0]} has been changed: its content no longer gives its hash.")

    def _check_code(self, settings: AgentSettings) -> None:
        foreign = python_classes(settings)
        # Loading a config.json imports the classes that it names, so one inside the export is not read.
        places = (Path.cwd().resolve(), config_path().resolve())
        if foreign and not any(place.is_relative_to(self._folder.resolve()) for place in places):
            foreign -= python_classes(load_config().agent)
        if foreign:
            raise UserError(
                f"These sessions used the Python class {min(foreign)}, and verify runs no code that a file "
                "names. Get the class from its authors and read it, name it in your own config.json, and "
                "verify from that folder, outside the export."
            )
