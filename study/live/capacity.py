"""Is there room for one more: in the sample, in the token budget, and on the server?"""

from dataclasses import dataclass
from datetime import datetime, timedelta

import sqlalchemy as sa

from study.live import roster
from study.live.roster import Study
from study.live.tables import participants
from study.records import now
from study.store.tables import sessions

BUSY_FOR = timedelta(minutes=5)
"""Someone who has done nothing for this long no longer keeps a newcomer waiting."""
IN_LINE_FOR = timedelta(minutes=2)
"""Someone whose page has not asked for this long has left the line. Hidden tabs ask once a minute."""


@dataclass(frozen=True)
class Tokens:
    used: int
    reserved: int
    """What those in progress may still use."""


def _counting(study: str) -> roster.Query:
    return roster.among(sa.select(sa.func.count()).select_from(roster.WITH_SESSION), study, ["participant"])


def slots_held(connection: sa.Connection, study: str) -> int:
    return int(connection.execute(_counting(study).where(participants.c.slot.is_not(None))).scalar_one())


def tokens(connection: sa.Connection, study: Study) -> Tokens:
    spent = sa.func.coalesce(sessions.c.tokens, 0).label("spent")
    everyone = _counting(study.name)
    used = connection.scalar(everyone.with_only_columns(sa.func.sum(spent))) or 0
    still_to_chat = everyone.with_only_columns(participants, spent, roster.LAST_ACTIVE.label("last")).where(
        participants.c.outcome.is_(None), sessions.c.ended_at.is_(None)
    )
    reserved = 0
    for row in connection.execute(still_to_chat).all():
        person = roster.as_participant(connection, row)
        if person.standing(row.last) == "in_progress":
            reserved += max(0, person.design.tokens_per_participant - row.spent)
    return Tokens(
        int(used) + roster.tally(connection, study.name, ["participant"], "erased_tokens"), reserved
    )


def budget_allows_another(connection: sa.Connection, study: Study) -> bool:
    design = study.protocol.design
    if design.token_budget is None:
        return True
    state = tokens(connection, study)
    return state.used + state.reserved + design.tokens_per_participant <= design.token_budget


def place_in_line(connection: sa.Connection, study: Study, consented_at: datetime | None) -> int:
    """0 for someone who can start now. Otherwise their place among those who cannot."""
    moment = now()
    waiting = participants.c.step == "waiting"
    busy = ~waiting & (moment - BUSY_FOR < roster.LAST_ACTIVE)
    ahead = (
        waiting
        & (participants.c.active_at > moment - IN_LINE_FOR)
        & (participants.c.consented_at < consented_at)
    )
    query = _counting(study.name).where(participants.c.outcome.is_(None), busy | ahead)
    return max(0, int(connection.execute(query).scalar_one()) + 1 - study.protocol.design.most_at_once)
