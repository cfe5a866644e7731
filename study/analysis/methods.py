"""A methods paragraph, filled in from what was frozen and recorded and never from today's settings."""

from collections import Counter
from collections.abc import Iterable, Sequence

import sqlalchemy as sa

from cai import AgentSettings
from study.analysis.samples import Dataset
from study.lab import Lab
from study.live import results
from study.live.design import Design
from study.records import Session
from study.store import queries, tables

_MODES = {
    "uai": "a local detector that joins anchor sentences with an entailment model",
    "anchors": "the highest cosine similarity to anchor sentences",
    "ai": "a structured call to the language model",
}
_PLATFORMS = {
    "prolific": "on Prolific",
    "sona": "through SONA",
    "qualtrics": "through Qualtrics",
    "lab": "in the lab",
}
_ANALYSIS = (
    "The participant was the unit of analysis. Conditions were compared with Welch's tests, Hedges' g and "
    "95% confidence intervals, with Holm's correction within each table. Change over turns was modelled as "
    "y ~ condition * turn + (1 + turn | participant), fitted by REML in statsmodels."
)


def methods_paragraph(lab: Lab, dataset: Dataset) -> str:
    """Covers the whole data set, excluded sessions included."""
    with lab.database.read() as connection:
        sessions = queries.list_sessions(connection, [dataset.kind], study=dataset.study)
        sessions = [session for session in sessions if session.study == dataset.study]
        arms: dict[str, dict[str, AgentSettings]] = {}
        for session in sessions:
            for key in queries.settings_hashes(connection, session):
                used = arms.setdefault(session.condition or session.regulation, {})
                used[key] = queries.load_settings(connection, key)
        query = sa.select(tables.calls.c.model_version).join(tables.sessions).where(dataset.holds).distinct()
        answered = sorted(filter(None, connection.scalars(query)))
        sample = _sample(connection, dataset, sessions)
    versions = _listed(sorted({s.versions.get("cognitive-interface", "?") for s in sessions}))
    described: dict[str, list[str]] = {}
    for name, used in sorted(arms.items()):
        for key, settings in used.items():
            described.setdefault(_agent(settings, bool(answered)), []).append(f"'{name}' ({key[:8]})")
    sentences = [
        *sample,
        f"The conversations were processed with Cognitive Interface {versions}.",
        *(f"Under the settings of {_listed(names)}, {text}" for text, names in described.items()),
        *([f"The model versions reported were {_listed(answered)}."] if answered else []),
        _exclusions(sessions),
        _ANALYSIS,
    ]
    return " ".join(sentences)


def _sample(connection: sa.Connection, dataset: Dataset, sessions: Sequence[Session]) -> list[str]:
    unreal = [] if dataset.real else [f"These sessions are {dataset.kind}: no participant took part."]
    people = results.participant_rows(connection, dataset.study, [dataset.kind]) if dataset.study else []
    if not people:
        count = len({session.participant for session in sessions})
        turns = sum(session.turn_count for session in sessions)
        return [
            *unreal,
            f"We analysed {len(sessions):,} conversations ({turns:,} turns) of {count:,} participants.",
        ]
    hashes = {row.protocol for row in people}
    frozen = results.frozen_settings(connection, dataset.study, [dataset.kind])
    ran = [amendment for amendment in frozen if amendment.protocol.hash in hashes]
    design = ran[0].protocol.design
    assigned = Counter(row.condition for row in people)
    completed = Counter(row.condition for row in people if row.outcome == "completed")
    counts = _listed(
        f"'{arm}' ({count} assigned, {completed[arm]} completed)" for arm, count in sorted(assigned.items())
    )
    return [
        *unreal,
        f"{len(people):,} participants, recruited {_PLATFORMS[design.platform]}, consented and were assigned "
        f"in permuted blocks of {design.assignment.per_block * len(design.conditions)} "
        f"(seed {design.assignment.seed}) to {counts}.",
        *(["Dropouts' places went to later arrivals."] if design.assignment.replace_dropouts else []),
        _procedure(design),
        f"The study's settings were frozen under the hash {ran[0].protocol.hash[:12]}.",
        *(
            f"Amendment {later.number} changed {_listed(later.changes)}."
            for later in ran[1:]
            if later.changes
        ),
    ]


def _procedure(design: Design) -> str:
    def asked(names: Sequence[str]) -> str:
        return _listed(f"{name} ({len(design.questionnaires[name].items)} items)" for name in names)

    chat = design.chat
    limits = f"{chat.least_turns} to {chat.most_turns} turns"
    limits += f", at least {chat.least_minutes:g} minutes" if chat.least_minutes else ""
    limits += f", at most {chat.most_minutes:g} minutes" if chat.most_minutes else ""
    mood = f", rating their mood every {design.mood.every_turns} turns" if design.mood.every_turns else ""
    steps = [
        *([f"answered {asked(design.before)}"] if design.before else []),
        f"chatted with the agent ({limits}{mood})",
        *([f"answered {asked(design.after)}"] if design.after else []),
        "were debriefed",
    ]
    return f"They {_listed(steps)}."


def _agent(settings: AgentSettings, replied: bool) -> str:
    model = settings.model
    temperature = "" if model.temperature is None else f" at temperature {model.temperature:g}"
    emotions = _listed(
        f"{name} ({emotion.rest:g}, {emotion.half_life:g})" for name, emotion in settings.emotions.items()
    )
    detects = any(model.detections for model in settings.regulation_models.values())
    parts = [
        f"replies came from {model.name}{temperature}" if replied else "no reply was generated",
        f"messages were appraised by {_MODES[settings.appraisal_mode]}",
        f"the emotions (with resting value and half-life in turns) {emotions} "
        f"moved with a gain of {settings.gain:g}"
        + (" and set tone and length" if settings.emotions_enabled and replied else " but reached no prompt"),
        f"the regulation model was '{settings.regulation}'"
        + (f", with detection by {_MODES[settings.detection_mode or 'uai']}" if detects else ""),
        *([f"no reply showed before {settings.min_reply_seconds:g} s"] if settings.min_reply_seconds else []),
        f"and the flow was '{settings.flow}'.",
    ]
    return "; ".join(parts)


def _exclusions(sessions: Sequence[Session]) -> str:
    reasons = Counter(session.excluded_reason for session in sessions if session.excluded_reason)
    if not reasons:
        return "No session was excluded."
    listed = "; ".join(f"{reason}: {count}" for reason, count in reasons.items())
    return f"We excluded {reasons.total()} of {len(sessions):,} sessions ({listed})."


def _listed(items: Iterable[str]) -> str:
    *first, last = list(items) or [""]
    return f"{', '.join(first)} and {last}" if first else last
