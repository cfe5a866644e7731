"""What live studies have recorded, for exports and analyses. Each function reads in the caller's transaction.

`study`, `kinds` and `participant` filter; None is no filter. Only `payment_rows` holds platform IDs.
"""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby
from typing import Any

import sqlalchemy as sa

from study.live import roster
from study.live.protocol import Protocol, load_protocol
from study.live.questionnaires import Item
from study.live.tables import amendments, answers, identities, participants, studies
from study.store.tables import sessions

Kinds = Collection[str] | None
REAL: Kinds = ("participant",)
STANDINGS = ("completed", "in_progress", "abandoned", "withdrew", "failed", "stopped")


@dataclass(frozen=True)
class ParticipantRow:
    participant: str
    study: str
    kind: str
    condition: str
    amendment: int | None
    """0 as the study was opened; None for previews and rehearsals."""
    protocol: str
    """The hash of the frozen settings."""
    slot: int | None
    step: str
    """The furthest step: waiting, before, chat, after, debrief or done."""
    outcome: str
    """One of STANDINGS."""
    session: str | None
    turns: int
    consented_at: datetime | None
    admitted_at: datetime | None
    chat_started_at: datetime | None
    chat_ended_at: datetime | None
    finished_at: datetime | None
    last_active_at: datetime
    checks_passed: int
    checks_failed: int
    excluded_reason: str | None


@dataclass(frozen=True)
class AnswerRow:
    participant: str
    study: str
    kind: str
    condition: str
    session: str | None
    stage: str
    """before, after or mood."""
    questionnaire: str
    item: str
    turn: int | None
    """The turn that a mood rating followed."""
    value: float | None
    """As given, not reversed. None for a text, or an optional item that was left out."""
    text: str | None
    """What was typed, or the label that was chosen."""
    keyed_value: float | None
    passed: bool | None
    """None unless the item is an attention check."""
    answered_at: datetime
    definition: Item
    """As this participant saw it: `text`, `type`, `labels`, `limits`, `scale` and `reverse`."""


@dataclass(frozen=True)
class ScoreRow:
    participant: str
    study: str
    kind: str
    condition: str
    session: str | None
    stage: str
    questionnaire: str
    scale: str
    score: float | None
    """The mean of the keyed items; None if fewer than half were answered."""
    items_answered: int


@dataclass(frozen=True)
class ParticipantFlow:
    declined: int
    erased: int
    """Erased people are in no arm's counts."""
    arms: dict[str, dict[str, int]]
    """By condition: assigned, chatted (sent a message), each of STANDINGS, and excluded."""


@dataclass(frozen=True)
class Amendment:
    study: str
    number: int | None
    """0 as the study was opened; None for the settings of a preview or rehearsal."""
    created_at: datetime | None
    changes: list[str]
    protocol: Protocol


@dataclass(frozen=True)
class PaymentRow:
    platform_id: str
    participant: str
    study: str
    outcome: str
    code: str
    consented_at: datetime | None
    finished_at: datetime | None
    checks_failed: int


def study_names(connection: sa.Connection) -> list[str]:
    return list(connection.scalars(sa.select(studies.c.name).order_by(studies.c.name)))


def _filtered(query: roster.Query, study: str | None, kinds: Kinds, who: str | None) -> roster.Query:
    query = roster.among(query, study, kinds).where(participants.c.consented_at.is_not(None))
    query = query if who is None else query.where(participants.c.pseudonym == who)
    return query.order_by(participants.c.consented_at, participants.c.pseudonym)


def participant_rows(
    connection: sa.Connection, study: str | None = None, kinds: Kinds = REAL, participant: str | None = None
) -> list[ParticipantRow]:
    """Everyone who consented, dropouts included, in order of consent."""
    checks = Counter(
        (row.participant, row.passed) for row in answer_rows(connection, study, kinds, participant)
    )
    chat = (sessions.c.turn_count, sessions.c.created_at, sessions.c.ended_at, sessions.c.excluded_reason)
    query = sa.select(participants, *chat, roster.LAST_ACTIVE.label("last")).select_from(roster.WITH_SESSION)
    return [
        ParticipantRow(
            participant=row.pseudonym,
            study=row.study,
            kind=row.kind,
            condition=row.condition,
            amendment=row.amendment,
            protocol=row.protocol_hash,
            slot=row.slot,
            step=row.step,
            outcome=roster.as_participant(connection, row).standing(row.last),
            session=row.session_id,
            turns=row.turn_count or 0,
            consented_at=row.consented_at,
            admitted_at=row.admitted_at,
            chat_started_at=row.created_at,
            chat_ended_at=row.ended_at,
            finished_at=row.finished_at,
            last_active_at=row.last,
            checks_passed=checks[row.pseudonym, True],
            checks_failed=checks[row.pseudonym, False],
            excluded_reason=row.excluded_reason,
        )
        for row in connection.execute(_filtered(query, study, kinds, participant)).all()
    ]


def _pages(
    connection: sa.Connection, study: str | None, kinds: Kinds, participant: str | None
) -> Iterator[tuple[Protocol, tuple[Any, ...], list[sa.Row[*tuple[Any, ...]]]]]:
    """Each questionnaire that someone filled in: the protocol, the rows' leading fields, and the answers."""
    who = participants.c["pseudonym", "study", "kind", "condition", "session_id"]
    given = answers.c["item", "turn", "value", "text", "created_at"]
    query = sa.select(participants.c.protocol_hash, *who, *answers.c["stage", "questionnaire"], *given)
    query = _filtered(query.join(answers), study, kinds, participant).order_by(
        answers.c.created_at, answers.c.stage, answers.c.questionnaire, answers.c.turn
    )
    for key, rows in groupby(connection.execute(query).all(), lambda row: row[:8]):
        yield load_protocol(connection, key[0]), tuple(key[1:]), list(rows)


def answer_rows(
    connection: sa.Connection, study: str | None = None, kinds: Kinds = REAL, participant: str | None = None
) -> Iterator[AnswerRow]:
    """One row per item, mood ratings included, in the order in which they were asked."""
    for protocol, lead, rows in _pages(connection, study, kinds, participant):
        design, (stage, name) = protocol.design, lead[-2:]
        if stage == "mood":
            items = {"mood": Item(text=design.mood.text, labels=design.mood.labels, required=False)}
        else:
            items = design.questionnaires[name].items
        order = {item: place for place, item in enumerate(items)}
        for *_, item_name, turn, value, text, created_at in sorted(rows, key=lambda row: order[row.item]):
            item = items[item_name]
            keyed = None if value is None else item.keyed(value)
            passed = item.passes(text if value is None else value)
            fields: tuple[Any, ...] = (
                *lead,
                item_name,
                turn or None,
                value,
                text,
                keyed,
                passed,
                created_at,
                item,
            )
            yield AnswerRow(*fields)


def score_rows(
    connection: sa.Connection, study: str | None = None, kinds: Kinds = REAL, participant: str | None = None
) -> Iterator[ScoreRow]:
    for protocol, lead, rows in _pages(connection, study, kinds, participant):
        stage, name = lead[-2:]
        if stage != "mood":
            questionnaire = protocol.design.questionnaires[name]
            values = {row.item: row.value for row in rows}
            for scale, items in questionnaire.scales.items():
                fields: tuple[Any, ...] = (*lead, scale, *questionnaire.score(items, values))
                yield ScoreRow(*fields)


def participant_flow(
    connection: sa.Connection, study: str | None = None, kinds: Kinds = REAL
) -> ParticipantFlow:
    opened = roster.opened_studies(connection, study) if kinds is None or "participant" in kinds else []
    arms: dict[str, Counter[str]] = {
        name: Counter() for running in opened for name in running.protocol.treatments
    }
    chat = (sessions.c.turn_count, sessions.c.excluded_reason, roster.LAST_ACTIVE.label("last"))
    query = sa.select(participants, *chat).select_from(roster.WITH_SESSION)
    for row in connection.execute(_filtered(query, study, kinds, None)).all():
        counts = arms.setdefault(row.condition, Counter())
        counts.update(["assigned", roster.as_participant(connection, row).standing(row.last)])
        counts.update(chatted=int(bool(row.turn_count)), excluded=int(bool(row.excluded_reason)))
    names = ("assigned", "chatted", *STANDINGS, "excluded")
    return ParticipantFlow(
        declined=roster.tally(connection, study, kinds, "declined"),
        erased=roster.tally(connection, study, kinds, "erased"),
        arms={arm: {name: counts[name] for name in names} for arm, counts in sorted(arms.items())},
    )


def frozen_settings(
    connection: sa.Connection, study: str | None = None, kinds: Kinds = REAL
) -> list[Amendment]:
    """Each amendment in order, then the settings that previews or rehearsals among `kinds` ran under."""
    query = sa.select(amendments).order_by(amendments.c.study, amendments.c.number)
    found = [
        Amendment(
            row.study, row.number, row.created_at, row.changes, load_protocol(connection, row.protocol_hash)
        )
        for row in connection.execute(query if study is None else query.filter_by(study=study)).all()
    ]
    known = {amendment.protocol.hash for amendment in found}
    tried = roster.among(sa.select(participants.c.study, participants.c.protocol_hash), study, kinds)
    tried = tried.group_by(*tried.selected_columns).order_by(sa.func.min(participants.c.active_at))
    return found + [
        Amendment(name, None, None, [], load_protocol(connection, protocol_hash))
        for name, protocol_hash in connection.execute(tried).all()
        if protocol_hash not in known
    ]


def payment_rows(connection: sa.Connection, study: str | None = None) -> list[PaymentRow]:
    """Links platform IDs to pseudonyms. Hand it out on request only, and never inside another export."""
    platform_ids = {row.participant: row.platform_id for row in connection.execute(sa.select(identities))}

    def code(row: ParticipantRow) -> str:
        name: Any = row.outcome
        return load_protocol(connection, row.protocol).design.exit_for(name).code

    return [
        PaymentRow(
            platform_ids[row.participant],
            row.participant,
            row.study,
            row.outcome,
            code(row),
            row.consented_at,
            row.finished_at,
            row.checks_failed,
        )
        for row in participant_rows(connection, study)
    ]
