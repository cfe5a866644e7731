"""Seeded permuted blocks. A slot is a place in the sequence, and a newcomer gets the first free one."""

from collections.abc import Collection, Iterator
from itertools import count

import sqlalchemy as sa

from study.live import roster
from study.live.design import Design
from study.live.roster import Participant
from study.live.tables import participants
from study.treatment import digest


def sequence_name(design: Design, rehearsal: str | None = None) -> str:
    """An amendment to the arms, the seed or the block size starts a new sequence, as each rehearsal does."""
    plan = design.assignment
    return digest([design.name, sorted(design.conditions), plan.seed, plan.per_block, rehearsal])[:16]


def arm_at(design: Design, slot: int, rehearsal: bool = False) -> str:
    """Slots count from 1. Hashes do the shuffling, so that no version of Python changes the order."""
    arms = sorted(design.conditions) * design.assignment.per_block
    block, place = divmod(slot - 1, len(arms))
    order = sorted(
        range(len(arms)), key=lambda index: digest([design.assignment.seed, rehearsal, block, index])
    )
    return arms[order[place]]


def free_slots(connection: sa.Connection, sequence: str) -> Iterator[int]:
    """Lowest first. Call with the study locked."""
    held = set(connection.scalars(sa.select(participants.c.slot).where(participants.c.sequence == sequence)))
    return (slot for slot in count(1) if slot not in held)


def lapsed(connection: sa.Connection, study: str) -> list[str]:
    """The pseudonyms of those who hold a slot that, by their protocol's rule, is now free."""
    query = sa.select(participants, roster.LAST_ACTIVE.label("last")).select_from(roster.WITH_SESSION)
    query = query.where(participants.c.slot.is_not(None), participants.c.outcome.is_(None))
    # No rule is shorter than the shortest, so most people in progress need not be loaded.
    idle = roster.earliest_lapse(connection, study) > roster.LAST_ACTIVE
    rows = connection.execute(roster.among(query.where(idle), study, ["participant"])).all()
    people = ((roster.as_participant(connection, row), row.last) for row in rows)
    return [
        person.pseudonym
        for person, last in people
        if person.design.assignment.replace_dropouts and person.standing(last) == "abandoned"
    ]


def release(connection: sa.Connection, pseudonyms: Collection[str]) -> None:
    if pseudonyms:
        connection.execute(
            participants.update().where(participants.c.pseudonym.in_(pseudonyms)).values(slot=None)
        )


def slot_on_return(connection: sa.Connection, person: Participant) -> int | None:
    """Someone whose slot was freed keeps their arm, and takes that arm's next free slot."""
    if person.slot is not None or person.sequence is None:
        return person.slot
    free = free_slots(connection, person.sequence)
    return next(
        slot for slot in free if arm_at(person.design, slot, person.kind == "simulated") == person.condition
    )
