"""Studies and their participants in the database. Each function runs inside the caller's transaction.

Rows are locked in one order: the study, then the participant, then the session.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, Literal

import sqlalchemy as sa

from study.errors import UserError
from study.live.design import Design
from study.live.protocol import Protocol, load_protocol, save_protocol
from study.live.tables import amendments, identities, participants, studies, tallies
from study.records import Kind, now
from study.store import queries
from study.store.tables import events, sessions

Query = sa.Select[*tuple[Any, ...]]
Status = Literal["draft", "open", "paused", "out_of_tokens", "closed"]
Step = Literal["consent", "waiting", "before", "chat", "after", "debrief", "done"]
Outcome = Literal["completed", "declined", "withdrew", "failed", "stopped"]

STATUS_WORDS = {
    "open": "open",
    "paused": "paused",
    "out_of_tokens": "paused by its token budget",
    "closed": "closed",
}

WITH_SESSION = participants.outerjoin(sessions, participants.c.session_id == sessions.c.id)
# Chatting writes only to the session, which keeps a turn cheap.
LAST_ACTIVE = sa.case(
    (sessions.c.updated_at > participants.c.active_at, sessions.c.updated_at), else_=participants.c.active_at
)
_BY_SECRET = sa.select(participants).where(participants.c.secret == sa.bindparam("secret"))


class UnknownParticipant(UserError):
    def __init__(self) -> None:
        super().__init__("There is no such participant. They may have been erased.")


@dataclass(frozen=True)
class Study:
    name: str
    status: Status
    amendment: int
    opened_at: datetime
    protocol: Protocol
    """What a newcomer gets."""


@dataclass(frozen=True)
class Participant:
    pseudonym: str
    secret: str = field(repr=False)
    study: str
    kind: Kind
    protocol: Protocol = field(repr=False)
    amendment: int | None
    condition: str
    sequence: str | None
    slot: int | None
    """Their place in the sequence. None for a preview, and once the place has been freed."""
    step: Step
    page: int
    """Which of the step's questionnaires is next."""
    outcome: Outcome | None
    session_id: str | None
    consented_at: datetime | None
    admitted_at: datetime | None
    active_at: datetime
    finished_at: datetime | None

    @property
    def design(self) -> Design:
        return self.protocol.design

    def standing(self, last_active: datetime) -> str:
        """The outcome, or else `abandoned` or `in_progress`. Someone who abandoned can still come back."""
        patience = timedelta(minutes=self.design.assignment.abandoned_after_minutes)
        return self.outcome or ("abandoned" if now() - last_active > patience else "in_progress")


def register(connection: sa.Connection, protocol: Protocol) -> None:
    """Store what a preview, a rehearsal or an opening refers to."""
    save_protocol(connection, protocol)
    queries.insert_if_new(connection, studies, name=protocol.design.name, status="draft")


def lock_study(connection: sa.Connection, name: str) -> None:
    connection.execute(
        sa.select(studies.c.name).where(studies.c.name == name).with_for_update(key_share=True)
    )


def opened_studies(connection: sa.Connection, name: str | None = None) -> list[Study]:
    """Those that are still running first, then the latest."""
    current = (amendments.c.study == studies.c.name) & (amendments.c.number == studies.c.amendment)
    query = sa.select(studies, amendments.c.protocol_hash).join(amendments, current)
    if name is not None:
        query = query.where(studies.c.name == name)
    rows = connection.execute(query.order_by(studies.c.status == "closed", studies.c.opened_at.desc())).all()
    return [
        Study(
            row.name, row.status, row.amendment, row.opened_at, load_protocol(connection, row.protocol_hash)
        )
        for row in rows
    ]


def find_study(connection: sa.Connection, name: str | None) -> Study | None:
    return next(iter(opened_studies(connection, name)), None)


def set_status(connection: sa.Connection, name: str, status: Status) -> None:
    other = (studies.c.name == name) & (studies.c.status != status)
    if connection.execute(studies.update().where(other).values(status=status)).rowcount:
        add_study_event(connection, name, "study_status", status)


def as_participant(connection: sa.Connection, row: sa.Row[*tuple[Any, ...]]) -> Participant:
    """From a row that begins with the columns of `participants`."""
    values = dict(zip(participants.c.keys(), row, strict=False))
    return Participant(protocol=load_protocol(connection, values.pop("protocol_hash")), **values)


def by_secret(connection: sa.Connection, secret: str) -> Participant | None:
    row = connection.execute(_BY_SECRET, {"secret": secret}).first()
    return as_participant(connection, row) if row else None


def by_platform_id(connection: sa.Connection, study: str, platform_id: str) -> Participant | None:
    query = sa.select(participants).join(identities)
    this = (identities.c.study == study) & (identities.c.folded_id == platform_id.casefold())
    row = connection.execute(query.where(this)).first()
    return as_participant(connection, row) if row else None


def load_participant(connection: sa.Connection, pseudonym: str, lock: bool = False) -> Participant:
    query = sa.select(participants).where(participants.c.pseudonym == pseudonym)
    row = connection.execute(query.with_for_update() if lock else query).first()
    if row is None:
        raise UnknownParticipant
    return as_participant(connection, row)


def platform_id_of(connection: sa.Connection, pseudonym: str) -> str:
    query = sa.select(identities.c.platform_id).where(identities.c.participant == pseudonym)
    return connection.scalar(query) or ""


def update_participant(connection: sa.Connection, pseudonym: str, **values: Any) -> None:
    connection.execute(participants.update().where(participants.c.pseudonym == pseudonym).values(values))


def among(query: Query, study: str | None, kinds: Collection[str] | None) -> Query:
    """Narrow a query over participants. None is no filter."""
    if study is not None:
        query = query.where(participants.c.study == study)
    return query if kinds is None else query.where(participants.c.kind.in_(kinds))


def add_to_tally(connection: sa.Connection, study: str, kind: str, name: str, amount: int = 1) -> None:
    queries.insert_if_new(connection, tallies, study=study, kind=kind, name=name, total=0)
    this = tallies.update().filter_by(study=study, kind=kind, name=name)
    connection.execute(this.values(total=tallies.c.total + amount))


def tally(connection: sa.Connection, study: str | None, kinds: Collection[str] | None, name: str) -> int:
    query = sa.select(sa.func.sum(tallies.c.total)).where(tallies.c.name == name)
    if study is not None:
        query = query.where(tallies.c.study == study)
    return int(connection.scalar(query if kinds is None else query.where(tallies.c.kind.in_(kinds))) or 0)


def add_study_event(
    connection: sa.Connection, study: str, kind: str, text: str = "", data: Mapping[str, Any] | None = None
) -> None:
    values = {"kind": kind, "created_at": now(), "study": study, "text": text, "data": dict(data or {})}
    connection.execute(events.insert(), values)


def add_personal_event(connection: sa.Connection, person: Participant, kind: str, text: str = "") -> None:
    """It names the participant, because they may have no session yet."""
    data = {"participant": person.pseudonym, "step": person.step}
    if person.session_id:
        queries.add_event(connection, queries.load_session(connection, person.session_id), kind, text, data)
    else:
        add_study_event(connection, person.study, kind, text, data)


def events_of(person: Participant) -> sa.ColumnElement[bool]:
    if person.session_id:
        return events.c.session_id == person.session_id
    named: sa.ColumnElement[bool] = events.c.data["participant"].as_string() == person.pseudonym
    return events.c.session_id.is_(None) & named


def earliest_lapse(connection: sa.Connection, study: str) -> datetime:
    """Nobody who was active after this moment counts as abandoned, under any amendment."""
    hashes = connection.scalars(
        sa.select(amendments.c.protocol_hash).where(amendments.c.study == study)
    ).all()
    rules = [load_protocol(connection, frozen).design.assignment for frozen in hashes]
    return now() - timedelta(minutes=min((rule.abandoned_after_minutes for rule in rules), default=0))


def amendment_of(connection: sa.Connection, study: str, protocol_hash: str) -> int | None:
    latest = sa.select(sa.func.max(amendments.c.number))
    number: int | None = connection.scalar(latest.filter_by(study=study, protocol_hash=protocol_hash))
    return number
