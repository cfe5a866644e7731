"""Which sessions are looked at together, and their trajectories as tables."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import sqlalchemy as sa
from scipy.special import stdtrit

from study.analysis import series
from study.errors import StorageError
from study.lab import Lab
from study.live.tables import participants
from study.records import REAL_KINDS, Session
from study.store import queries
from study.store.tables import sessions

Progress = Callable[[int, int], None]
"""Hears how much is done, and of how much."""

_BROKEN_OFF = ("withdrew", "failed", "stopped", "abandoned")
_PACKED_AT_ONCE = 50
_KIND_WORDS = {"participant": "participants", "preview": "previews"}


@dataclass(frozen=True)
class Dataset:
    """One kind of session in one study. Kinds are never pooled, so a rehearsal cannot enter a result."""

    kind: str
    study: str | None

    @property
    def real(self) -> bool:
        return self.kind in REAL_KINDS

    @property
    def title(self) -> str:
        if self.study is None:
            return f"{self.kind.capitalize()} sessions"
        return f"{self.study} ({_KIND_WORDS.get(self.kind, self.kind)})"

    @property
    def holds(self) -> sa.ColumnElement[bool]:
        return (sessions.c.kind == self.kind) & (sessions.c.study == self.study)


def datasets(lab: Lab) -> list[Dataset]:
    """Those with a message: live studies first, then the most recent."""
    query = sa.select(sessions.c.kind, sessions.c.study).where(sessions.c.turn_count > 0)
    query = query.group_by(*query.selected_columns).order_by(sa.func.max(sessions.c.created_at).desc())
    with lab.database.read() as connection:
        found = [Dataset(*row) for row in connection.execute(query)]
    return sorted(found, key=lambda dataset: (dataset.kind != "participant", not dataset.real))


def members(lab: Lab, dataset: Dataset) -> pd.DataFrame:
    """A row per session, oldest first. Without a condition, its regulation model stands in."""
    # Someone in a study has completed it only after its last questionnaire.
    completed = sa.case(
        (participants.c.pseudonym.is_not(None), participants.c.outcome == "completed"),
        else_=sessions.c.end_reason.not_in(_BROKEN_OFF),
    )
    query = sa.select(
        sessions.c.id.label("session"),
        sessions.c.participant,
        sa.func.coalesce(sessions.c.condition, sessions.c.regulation).label("condition"),
        sessions.c.turn_count.label("turns"),
        sa.func.coalesce(completed, False).label("completed"),
        sessions.c.excluded_reason,
        sessions.c.settings_hash,
    ).outerjoin(participants, participants.c.session_id == sessions.c.id)
    with lab.database.read() as connection:
        result = connection.execute(query.where(dataset.holds).order_by(sessions.c.created_at, sessions.c.id))
        return pd.DataFrame(result.all(), columns=list(result.keys())).astype({"completed": bool})


def load_sessions(lab: Lab, dataset: Dataset, chosen: pd.DataFrame) -> list[Session]:
    wanted = set(chosen["session"])
    with lab.database.read() as connection:
        found = queries.list_sessions(connection, [dataset.kind], study=dataset.study)
    return [session for session in found if session.id in wanted]


def trajectories(
    lab: Lab, dataset: Dataset, chosen: pd.DataFrame, family: str, progress: Progress | None = None
) -> pd.DataFrame:
    """A row per turn of the `chosen` members: session, participant, condition, turn and `family_NAME`s."""
    table = series.series
    current = (table.c.session_id == sessions.c.id) & (table.c.as_of == sessions.c.updated_at)
    query = sa.select(*table.c["session_id", "names", "numbers"]).join(sessions, current)
    with lab.database.read() as connection:
        rows = connection.execute(query.where(dataset.holds, table.c.family == family)).all()
    packed = {session: (names, numbers) for session, names, numbers in rows}
    ids = chosen["session"].tolist()
    for row in _pack(lab, [session for session in ids if session not in packed], family, progress):
        packed[row["session_id"]] = (row["names"], row["numbers"])

    alike: dict[str, list[int]] = {}
    for place, session in enumerate(ids):
        if names := packed.get(session, ("",))[0]:
            alike.setdefault(names, []).append(place)
    parts = [
        _unpack([f"{family}_{name}" for name in names.split()], places, [packed[ids[i]][1] for i in places])
        for names, places in alike.items()
    ]
    values = (
        pd.concat(parts, ignore_index=True) if parts else pd.DataFrame({"place": [], "turn": []}, dtype=int)
    )
    labels = chosen[["session", "participant", "condition"]].astype("category")
    return pd.concat([labels.take(values.pop("place")).reset_index(drop=True), values], axis="columns")


def _unpack(names: list[str], places: list[int], blobs: list[bytes]) -> pd.DataFrame:
    lengths = np.array([len(blob) for blob in blobs]) // (8 * len(names))
    values = pd.DataFrame(np.frombuffer(b"".join(blobs), "<f8").reshape(-1, len(names)), columns=names)
    values.insert(0, "turn", np.arange(len(values)) - np.repeat(lengths.cumsum() - lengths, lengths) + 1)
    return values.assign(place=np.repeat(places, lengths))


def _pack(lab: Lab, ids: Sequence[str], family: str, progress: Progress | None) -> list[dict[str, Any]]:
    wanted = []
    for start in range(0, len(ids), _PACKED_AT_ONCE):
        with lab.database.read() as connection:
            rows = [
                row for one in ids[start : start + _PACKED_AT_ONCE] for row in series.pack(connection, one)
            ]
        # A database that cannot be written can still be looked at.
        with suppress(StorageError), lab.database.write() as connection:
            series.save(connection, rows)
        wanted += [row for row in rows if row["family"] == family]
        if progress and len(ids) > _PACKED_AT_ONCE:
            progress(start, len(ids))
    return wanted


def measures_in(turns: pd.DataFrame) -> list[str]:
    return [name for name in turns.columns[4:] if turns[name].notna().any()]


def by_participant(turns: pd.DataFrame) -> pd.DataFrame:
    """One row per participant, condition and turn: a person's several sessions are averaged."""
    if turns["session"].nunique() == turns["participant"].nunique():
        return turns.drop(columns="session")
    return turns.groupby(["participant", "condition", "turn"]).mean(numeric_only=True).reset_index()


def mean_trajectories(people: pd.DataFrame, measures: Sequence[str]) -> pd.DataFrame:
    """Per measure, condition and turn: n, the mean over participants, and its 95% t interval."""
    groups = people.groupby(["condition", "turn"])[list(measures)]
    n, mean, sd = groups.count(), groups.mean(), groups.std()
    margin = stdtrit(n - 1, 0.975) * sd / np.sqrt(n)
    parts = {"n": n, "mean": mean, "low": mean - margin, "high": mean + margin}
    table = pd.concat(
        {name: part.rename_axis(columns="measure").stack() for name, part in parts.items()}, axis=1
    )
    table = table[table["n"] > 0].reset_index().astype({"condition": str})
    return table[["measure", "condition", "turn", *parts]]
