"""One row per session or participant: what the comparisons take."""

from dataclasses import asdict, fields

import pandas as pd
import sqlalchemy as sa

from study.analysis.measures import Dynamics, dynamics
from study.analysis.samples import Dataset, Progress
from study.analysis.statistics import correlate
from study.analysis.what_if import WhatIf
from study.lab import Lab
from study.live import results
from study.records import RETRYABLE
from study.store.tables import calls, sessions, turns

MEASURES = [field.name for field in fields(Dynamics)]
BIG_FIVE = ("openness", "conscientiousness", "extraversion", "agreeableness", "neuroticism")
_LABELS = ["session", "participant", "condition"]


def session_measures(trajectories: pd.DataFrame, measure: str) -> pd.DataFrame:
    known = trajectories.dropna(subset=measure)
    rows = [
        dict(zip(_LABELS, labels, strict=True)) | {"turns": len(values)} | asdict(dynamics(values))
        for labels, values in known.groupby(_LABELS)[measure]
    ]
    return pd.DataFrame(rows, columns=[*_LABELS, "turns", *MEASURES])


def self_reports(lab: Lab, dataset: Dataset, chosen: pd.DataFrame) -> pd.DataFrame:
    """Scale scores, and rated items that are in no scale, such as mood. A column each, by participant."""
    with lab.database.read() as connection:
        selected = (connection, dataset.study, [dataset.kind])
        rows = [
            (row.participant, f"{row.stage}: {row.questionnaire}.{row.scale}", row.score)
            for row in results.score_rows(*selected)
        ]
        rows += [
            (row.participant, f"{row.stage}: {row.questionnaire}.{row.item}", row.keyed_value)
            for row in results.answer_rows(*selected)
            if not row.definition.scale
            and row.passed is None
            and row.definition.type not in ("text", "choice")
        ]
    long = pd.DataFrame(rows, columns=["participant", "outcome", "value"]).astype({"value": float})
    wide = long.groupby(["participant", "outcome"])["value"].mean().unstack()
    wide = wide.dropna(axis="columns", how="all")
    people = chosen[["participant", "condition"]].drop_duplicates()
    return people.join(wide, on="participant", how="inner")


def reply_health(lab: Lab, dataset: Dataset, chosen: pd.DataFrame, chat: pd.DataFrame) -> pd.DataFrame:
    """Per condition. `chat` holds the trajectories of that family."""

    def per_session(table: sa.Table, **counted: sa.ColumnElement[bool]) -> pd.DataFrame:
        counts = (sa.func.count().filter(holds) for holds in counted.values())
        query = sa.select(table.c.session_id, *counts).join(sessions).where(dataset.holds)
        with lab.database.read() as connection:
            rows = connection.execute(query.group_by(table.c.session_id)).all()
        return pd.DataFrame(rows, columns=["session", *counted]).set_index("session")

    of_turns = per_session(turns, turns_failed=turns.c.status.in_(RETRYABLE))
    of_calls = per_session(
        calls, calls=sa.true(), calls_failed=calls.c.outcome != "ok", calls_retried=calls.c.retries > 0
    )
    counts = chosen.set_index("session")[["condition", "turns"]].join([of_turns, of_calls])
    table = counts.fillna(0).groupby("condition").sum().astype(int)
    for name in ("first_text", "reply"):
        seconds = chat.groupby(chat["condition"].astype(str))[f"chat_{name}_seconds"]
        table[f"{name}_median"], table[f"{name}_95th"] = seconds.median(), seconds.quantile(0.95)
    return table.reset_index()


def recorded_big_five(signals: pd.DataFrame) -> pd.DataFrame:
    """By participant. A detection covers the conversation so far, so a session's last one counts."""
    traits = signals.rename(columns={f"signal_{trait}": trait for trait in BIG_FIVE})
    last = (
        traits.reindex(columns=[*_LABELS, *BIG_FIVE])
        .groupby(["participant", "session"])[list(BIG_FIVE)]
        .last()
    )
    return last.groupby("participant").mean().dropna(how="all").rename(index=str)


def detect_big_five(lab: Lab, chosen: pd.DataFrame, progress: Progress) -> pd.DataFrame:
    """As `recorded_big_five`, but from the local detector, for sessions that ran under another model."""
    what_if, rows = WhatIf(lab, {"regulation": "big-five"}), []
    for done, (session, participant) in enumerate(zip(chosen["session"], chosen["participant"], strict=True)):
        rows += [
            {"participant": participant, **turn.replayed.signals} for turn in what_if.replay(session)[-1:]
        ]
        progress(done + 1, len(chosen))
    table = pd.DataFrame(rows, columns=["participant", *BIG_FIVE])
    return table.groupby("participant").mean().dropna(how="all")


def mini_ipip(reports: pd.DataFrame) -> pd.DataFrame:
    """By participant; asked twice, the two scores are averaged. Empty if the study did not ask."""
    people = reports.set_index("participant")
    scores = {
        trait: people[[name for name in people if name.endswith(f": mini_ipip.{trait}")]].mean(axis="columns")
        for trait in BIG_FIVE
    }
    return pd.DataFrame(scores).dropna(how="all")


def big_five_agreement(detected: pd.DataFrame, reported: pd.DataFrame) -> pd.DataFrame:
    pairs = {
        trait: pd.DataFrame({"detected": detected[trait], "reported": reported[trait]}) for trait in BIG_FIVE
    }
    return correlate(pairs).rename(columns={"name": "trait"})
