"""What a researcher sees of a running study, and can do to one participant."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from study.errors import UserError
from study.lab import Lab
from study.live import enrolment, path, roster
from study.live.questionnaires import LONGEST_ANSWER
from study.live.roster import Participant
from study.live.tables import participants
from study.records import RETRYABLE, Event, now
from study.store.tables import events, sessions, turns

ALERTS = ("crisis", "help")


@dataclass(frozen=True)
class Presence:
    """Where one participant is."""

    pseudonym: str
    condition: str
    step: str
    standing: str
    turns: int
    failures: int
    """Turns whose reply failed, and attempts that were tried again."""
    tokens: int
    timed_replies: int
    reply_seconds: float
    """The sum over `timed_replies`."""
    last_active: datetime


@dataclass(frozen=True)
class Alert:
    id: int
    kind: str
    created_at: datetime
    study: str
    pseudonym: str
    participant_kind: str
    text: str
    """The message that was flagged, or what came with the call for help."""


def everyone(connection: sa.Connection, study: str, kinds: Collection[str]) -> list[Presence]:
    """Latest arrival first."""
    clean = sa.case((turns.c.status == "ok", turns.c.seconds))
    per_session = (
        sa.select(
            turns.c.session_id,
            sa.func.count(sa.case((turns.c.status.in_(list(RETRYABLE)), 1))),
            sa.func.count(clean),
            sa.func.coalesce(sa.func.sum(clean), 0.0),
        )
        .join(participants, participants.c.session_id == turns.c.session_id)
        .group_by(turns.c.session_id)
    )
    replies: dict[str, Sequence[Any]] = {
        row[0]: row[1:] for row in connection.execute(roster.among(per_session, study, kinds))
    }
    retried = sa.select(events.c.session_id, sa.func.count()).filter_by(kind="retried", study=study)
    retries = {row[0]: row[1] for row in connection.execute(retried.group_by(events.c.session_id))}
    query = sa.select(
        participants, sessions.c.turn_count, sessions.c.tokens, roster.LAST_ACTIVE.label("last")
    )
    query = query.select_from(roster.WITH_SESSION).where(participants.c.consented_at.is_not(None))
    found = []
    for row in connection.execute(roster.among(query, study, kinds).order_by(sa.desc("consented_at"))).all():
        failed, timed, seconds = replies.get(row.session_id, (0, 0, 0.0))
        standing = roster.as_participant(connection, row).standing(row.last)
        counts = (row.turn_count or 0, failed + retries.get(row.session_id, 0), row.tokens or 0, timed)
        found.append(Presence(row.pseudonym, row.condition, row.step, standing, *counts, seconds, row.last))
    return found


def open_alerts(connection: sa.Connection) -> list[Alert]:
    """Of every study, so that none hides behind a filter. Crises first; a rehearsal's are left out."""
    named = events.c.data["participant"].as_string()
    pseudonym = sa.func.coalesce(sessions.c.participant, named)
    flagged = (turns.c.session_id == events.c.session_id) & (turns.c.number == events.c.turn)
    text = sa.case((events.c.kind == "crisis", turns.c.text), else_=events.c.text)
    query: roster.Query = (
        sa.select(*events.c["id", "kind", "created_at"], *participants.c["study", "pseudonym", "kind"], text)
        .select_from(events.outerjoin(sessions).outerjoin(turns, flagged))
        .join(participants, participants.c.pseudonym == pseudonym)
        .where(
            events.c.kind.in_(ALERTS), events.c.acknowledged_at.is_(None), participants.c.kind != "simulated"
        )
        .order_by(events.c.kind, events.c.id)
    )
    return [Alert(*row) for row in connection.execute(query)]


def study_log(connection: sa.Connection, study: str) -> list[Event]:
    """Openings, pauses and amendments, latest first."""
    query = sa.select(events).where(events.c.kind.in_(["study_status", "amendment"]), events.c.study == study)
    return [Event(**row._mapping) for row in connection.execute(query.order_by(events.c.id.desc()))]


def contacts(connection: sa.Connection, person: Participant) -> list[Event]:
    """What has passed between the researchers and one participant."""
    kinds = (*ALERTS, "acknowledged", "researcher_message", "link_reissued", "stopped")
    query = sa.select(events).where(roster.events_of(person), events.c.kind.in_(kinds))
    return [Event(**row._mapping) for row in connection.execute(query.order_by(events.c.id))]


def acknowledge(lab: Lab, alert: Alert) -> None:
    with lab.database.write() as connection:
        person = roster.load_participant(connection, alert.pseudonym, lock=True)
        this = events.update().where(events.c.id == alert.id, events.c.acknowledged_at.is_(None))
        if connection.execute(this.values(acknowledged_at=now())).rowcount:
            roster.add_personal_event(connection, person, "acknowledged", alert.kind)
    path.refresh_logs(lab, person)


def send_message(lab: Lab, pseudonym: str, text: str) -> None:
    """It is shown as the researcher's own, and never reaches the agent."""
    if not 0 < len(text.strip()) <= LONGEST_ANSWER:
        raise UserError(f"A message needs 1 to {LONGEST_ANSWER:,} characters.")
    with lab.database.write() as connection:
        person = roster.load_participant(connection, pseudonym, lock=True)
        roster.add_personal_event(connection, person, "researcher_message", text.strip())
    path.refresh_logs(lab, person)


def reissue_link(lab: Lab, pseudonym: str) -> str:
    """A new secret. The old link stops working."""
    secret = enrolment.new_secret()
    with lab.database.write() as connection:
        person = roster.load_participant(connection, pseudonym, lock=True)
        roster.update_participant(connection, pseudonym, secret=secret)
        roster.add_personal_event(connection, person, "link_reissued")
    path.refresh_logs(lab, person)
    return secret


def describe(event: Event) -> str:
    """An entry of `study_log` or `contacts`, in plain words."""
    if event.kind == "study_status":
        return f"Intake is {roster.STATUS_WORDS[event.text]}"
    if event.kind == "amendment":
        frozen = f"frozen as {event.data['protocol_hash'][:12]}"
        return (
            f"Amendment {event.data['number']}, {frozen}: {event.text}"
            if event.text
            else f"Settings {frozen}"
        )
    titles = {
        "crisis": f"Crisis flag at turn {event.turn}",
        "help": "Call for help",
        "acknowledged": "Acknowledged",
        "researcher_message": "Your message",
        "link_reissued": "New link issued",
        "stopped": "You ended the session",
    }
    return ": ".join(filter(None, [titles[event.kind], event.text]))
