"""Did the treatment happen? What fired in each arm, and how the arms' replies differ."""

import math
import random
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice, zip_longest
from statistics import fmean, variance
from typing import Any

import sqlalchemy as sa

from study.lab import Lab
from study.records import Session
from study.store import queries
from study.store.tables import turns
from uai import DetectorError, DetectorSettings, Observation, default_signals, detect

MEASURES = {
    "words": "Words per reply",
    "questions": "Questions per reply",
    "apologies": "Apologies per reply",
    "hedges": "Hedges per reply",
    "valence": "Valence (-1 to 1)",
}
VALENCE_SAMPLE = 100
"""The most replies per arm whose valence is scored."""

_SEED = 0
_QUESTION = re.compile(r"[?？][?!？]*(?![\w=&])|？")
# "Sorry to hear that" is sympathy, and "I won't apologise" a refusal.
_APOLOGY = re.compile(
    r"\b(?<!not )(?<!n't )(?<!no )(?:"
    r"sorry(?!,? (?:to hear|for your loss|(?:that )?you(?:'re| are| feel| felt| had|'ve| have)\b))"
    r"|apologi[sz]e|apologies|my (?:mistake|fault|bad)|forgive me|pardon me)\b"
)
_HEDGE = re.compile(
    r"\b(?:maybe|perhaps|possibly|probably|presumably|apparently|might|may(?! i\b)|could be|it'?s possible"
    r"|it is possible|seems?|i (?:think|believe|guess|suppose)|not (?:quite |entirely )?(?:sure|certain)"
    r"|unsure|as far as i know)\b"
)

Instruction = tuple[str, str, int]
"""`rule` or `behaviour`, its name, and its value, which is 1 for a rule."""


@dataclass(frozen=True)
class Estimate:
    """A mean over sessions, or a difference of two, with its 95% interval where there is one."""

    value: float
    low: float | None
    high: float | None
    sessions: int

    def __str__(self) -> str:
        return f"{self.value:.2f}" + ("" if self.low is None else f" [{self.low:.2f}, {self.high:.2f}]")


@dataclass
class Arm:
    sessions: int = 0
    """Sessions with at least one appraised message."""
    turns: int = 0
    neutral_sessions: int = 0
    """Sessions in which no rule and no behaviour other than 0 ever reached a prompt."""
    overridden_turns: int = 0
    replies: int = 0
    valence_replies: int = 0
    fired_turns: dict[Instruction, int] = field(default_factory=dict)
    """Every instruction that the arm's settings hold, also those that never fired."""
    fired_sessions: Counter[Instruction] = field(default_factory=Counter)
    withheld_turns: Counter[Instruction] = field(default_factory=Counter)
    session_means: dict[str, list[float]] = field(default_factory=lambda: {name: [] for name in MEASURES})


@dataclass(frozen=True)
class TreatmentCheck:
    arms: dict[str, Arm]
    valence_problem: str | None = None

    def mean(self, arm: str, measure: str) -> Estimate | None:
        values = self.arms[arm].session_means[measure]
        return _estimate(fmean(values), values) if values else None

    def difference(self, arm: str, reference: str, measure: str) -> Estimate | None:
        """`arm` minus `reference`, with Welch's interval."""
        ours, theirs = (self.arms[name].session_means[measure] for name in (arm, reference))
        return _estimate(fmean(ours) - fmean(theirs), ours, theirs) if ours and theirs else None


def arm_of(session: Session) -> str:
    return session.condition or session.regulation


def measure_reply(reply: str) -> dict[str, int]:
    """Counts by English word lists: a coarse check, and no content analysis."""
    text = reply.lower().replace("’", "'")
    return {
        "words": len(text.split()),
        "questions": len(_QUESTION.findall(text)),
        "apologies": len(_APOLOGY.findall(text)),
        "hedges": len(_HEDGE.findall(text)),
    }


def check_treatment(lab: Lab, sessions: Sequence[Session], valence: bool = True) -> TreatmentCheck:
    """Reply measures cover clean, generated replies: no failed one, and no fixed support message."""
    arms: dict[str, Arm] = {}
    replies: dict[str, list[list[str]]] = {}
    query = (
        sa.select(turns.c.reply, turns.c.status, turns.c.settings_hash, turns.c.raw_record["step"])
        .where(turns.c.session_id == sa.bindparam("session"), turns.c.raw_record.is_not(None))
        .order_by(turns.c.number)
    )
    with lab.database.read() as connection:
        listed = set()
        for session in sessions:
            rows = connection.execute(query, {"session": session.id}).all()
            if not rows:
                continue
            name = arm_of(session)
            arm = arms.setdefault(name, Arm())
            for settings_hash in dict.fromkeys(row.settings_hash for row in rows):
                if (name, settings_hash) not in listed:
                    listed.add((name, settings_hash))
                    arm.fired_turns = _instructions(connection, settings_hash) | arm.fired_turns
            _count_steps(arm, [row[3] for row in rows])
            clean = [
                reply
                for reply, status, _, step in rows
                if reply and status == "ok" and step["overrides"][:1] != ["crisis"]
            ]
            if clean:
                _measure_replies(arm, clean)
                replies.setdefault(name, []).append(clean)
    try:
        for name in replies if valence else ():
            _score_valence(arms[name], replies[name], lab.config.agent.detectors)
    except DetectorError as error:
        return TreatmentCheck(arms, str(error))
    return TreatmentCheck(arms)


def _instructions(connection: sa.Connection, settings_hash: str) -> dict[Instruction, int]:
    settings = queries.load_settings(connection, settings_hash)
    found: list[Instruction] = [("rule", name, 1) for name in settings.rules]
    for model in settings.regulation_models.values():
        for name, behaviour in model.behaviours.items():
            found += [("behaviour", name, value) for value in (1, -1) if str(value) in behaviour.extensions]
    return dict.fromkeys(found, 0)


def _count_steps(arm: Arm, steps: Iterable[dict[str, Any]]) -> None:
    """Steps stay plain JSON here, as validating 60,000 of them would take most of the time."""
    delivered: set[Instruction] = set()
    for step in steps:
        fired: list[Instruction] = [("rule", name, 1) for name in step["rules"]]
        fired += [("behaviour", name, value) for name, value in step["behaviours"].items() if value]
        withheld = step["overrides"][1:]
        for instruction in fired:
            if instruction[1] in withheld:
                arm.withheld_turns[instruction] += 1
            elif instruction in arm.fired_turns:
                arm.fired_turns[instruction] += 1
                delivered.add(instruction)
        arm.turns += 1
        arm.overridden_turns += bool(step["overrides"])
    arm.sessions += 1
    arm.neutral_sessions += not delivered
    arm.fired_sessions.update(delivered)


def _measure_replies(arm: Arm, replies: Sequence[str]) -> None:
    arm.replies += len(replies)
    for measure, count in measure_reply("\n".join(replies)).items():
        arm.session_means[measure].append(count / len(replies))


def _score_valence(arm: Arm, sessions: Sequence[Sequence[str]], detectors: DetectorSettings) -> None:
    """A seeded sample that takes a reply from every session before a second from any."""
    chance = random.Random(_SEED)
    shuffled = [
        [(index, reply) for reply in chance.sample(replies, len(replies))]
        for index, replies in enumerate(chance.sample(sessions, min(len(sessions), VALENCE_SAMPLE)))
    ]
    in_rounds = (pair for one_each in zip_longest(*shuffled) for pair in one_each if pair)
    signal = {"valence": default_signals()["valence"]}
    scores: dict[int, list[float]] = {}
    for index, reply in islice(in_rounds, VALENCE_SAMPLE):
        reading = detect(Observation(reply), signal, {}, detectors).readings["valence"]
        scores.setdefault(index, []).append(reading.value)
    arm.valence_replies = sum(map(len, scores.values()))
    arm.session_means["valence"] = [fmean(values) for values in scores.values()]


def _estimate(value: float, *groups: Sequence[float]) -> Estimate:
    from scipy.special import stdtrit  # Imported late, to keep the command line quick to start.

    size = sum(map(len, groups))
    if min(map(len, groups)) < 2 or not any(map(variance, groups)):
        return Estimate(value, None, None, size)
    errors = [variance(group) / len(group) for group in groups]
    spread = sum(error**2 / (len(group) - 1) for error, group in zip(errors, groups, strict=True))
    margin = float(stdtrit(sum(errors) ** 2 / spread, 0.975)) * math.sqrt(sum(errors))
    return Estimate(value, value - margin, value + margin, size)
