"""The chat step: its start, its limits, mood ratings and its end."""

import math
from dataclasses import dataclass
from functools import partial

import sqlalchemy as sa

from study.errors import UserError
from study.lab import Lab, Refused
from study.live import path, roster
from study.live.roster import Participant
from study.live.tables import answers, participants
from study.records import RETRYABLE, Event, Session, Turn, now
from study.store import queries
from study.store.tables import events, sessions, turns

SHOWN_TURNS = 20

# Built once: every open chat runs it on a timer.
_PULSE = (
    sa.select(
        sessions.c.turn_count,
        sessions.c.ended_at.is_not(None),
        sa.select(sa.func.count()).where(events.c.session_id == sessions.c.id).scalar_subquery(),
    )
    .select_from(roster.WITH_SESSION)
    .where(participants.c.secret == sa.bindparam("secret"))
)


@dataclass(frozen=True)
class Chat:
    """A participant's conversation as it stood at one moment."""

    person: Participant
    session: Session
    turns: list[Turn]
    """The latest ones, without their records."""
    events: list[Event]
    answered: int
    """Turns with a clean reply, counted at least as far as `least_turns`."""
    mood_due: int | None
    """The turn after which a rating is still wanted."""

    @property
    def pulse(self) -> tuple[object, ...]:
        return self.session.turn_count, self.session.ended_at is not None, len(self.events)

    @property
    def limit(self) -> str | None:
        """Why no further message is taken, if none is."""
        return self.session.end_reason or limit_reached(self.person, self.session)

    @property
    def turns_needed(self) -> int:
        return max(0, self.person.design.chat.least_turns - self.answered)

    @property
    def minutes_needed(self) -> int:
        if self.person.kind == "simulated":
            return 0
        return max(0, math.ceil(self.person.design.chat.least_minutes - _minutes(self.session)))

    @property
    def may_finish(self) -> bool:
        return bool(self.limit) or not (self.turns_needed or self.minutes_needed)

    @property
    def may_give_up(self) -> bool:
        """Whether enough attempts in a row have failed for the technical-failure exit."""
        last_clean = max((turn.number for turn in self.turns if turn.status == "ok"), default=-1)
        failures = sum(turn.number > last_clean and turn.status in RETRYABLE for turn in self.turns)
        for event in self.events:
            if (event.turn or 0) > last_clean:
                failures += event.kind == "retried" or (
                    event.kind == "opening" and event.data["status"] != "ok"
                )
        return failures >= self.person.design.chat.failures_before_exit


def _minutes(session: Session) -> float:
    return (now() - session.created_at).total_seconds() / 60


def limit_reached(person: Participant, session: Session) -> str | None:
    limits = person.design.chat
    if session.tokens >= person.design.tokens_per_participant:
        return "token_limit"
    if limits.most_minutes is not None and _minutes(session) >= limits.most_minutes:
        return "time_limit"
    return "turn_limit" if session.turn_count >= limits.most_turns else None


def begin(lab: Lab, person: Participant, source: str | None = None) -> Participant:
    """Give someone who has reached the chat their session, once. Its clock starts here."""
    session = None
    with path.at_step(lab, person) as (connection, stored):
        if stored and stored.step == "chat" and not stored.session_id:
            labels = {"study": stored.study, "condition": stored.condition, "amendment": stored.amendment}
            treatment = stored.protocol.treatments[stored.condition]
            session = lab.create(
                connection, stored.pseudonym, treatment, stored.kind, source=source, **labels
            )
            earlier = events.update().where(roster.events_of(stored))
            connection.execute(earlier.values(session_id=session.id, turn=0))
            roster.update_participant(connection, stored.pseudonym, session_id=session.id)
        person = roster.load_participant(connection, person.pseudonym)
    if session:
        lab.attend(session)
    return person


def load(lab: Lab, person: Participant, last: int | None = SHOWN_TURNS) -> Chat:
    with lab.database.read() as connection:
        return _load(connection, person, last)


def _load(connection: sa.Connection, person: Participant, last: int | None) -> Chat:
    session = queries.load_session(connection, person.session_id or "")
    first = max(1, session.turn_count - last + 1) if last else 1
    shown = queries.load_turns(connection, session.id, first, records=False)
    answered = sum(turn.status == "ok" for turn in shown)
    if first > 1 and answered < person.design.chat.least_turns:
        clean = sa.select(sa.func.count()).select_from(turns).filter_by(session_id=session.id, status="ok")
        answered = connection.execute(clean).scalar_one()
    every, due = person.design.mood.every_turns, None
    if every and shown and shown[-1].status == "ok" and session.turn_count % every == 0:
        rated = sa.select(answers.c.turn).filter_by(participant=person.pseudonym, turn=session.turn_count)
        due = None if connection.scalar(rated) else session.turn_count
    return Chat(person, session, shown, queries.load_events(connection, session.id), answered, due)


def pulse(lab: Lab, person: Participant) -> tuple[object, ...]:
    """Differs from `Chat.pulse` once there is something new to show."""
    with lab.database.read() as connection:
        return tuple(connection.execute(_PULSE, {"secret": person.secret}).first() or ())


def _gate(person: Participant, allowed: tuple[str | None, ...], _: sa.Connection, session: Session) -> None:
    if limit_reached(person, session) not in allowed:
        raise Refused("ended", "This conversation has reached its limit.")


def send(lab: Lab, person: Participant, text: str, number: int | None = None) -> Turn:
    return lab.send(person.session_id or "", text, number, partial(_gate, person, (None,)))


def retry(lab: Lab, person: Participant) -> None:
    lab.retry(person.session_id or "", partial(_gate, person, (None, "turn_limit")))


def rate_mood(lab: Lab, person: Participant, turn: int, value: int) -> None:
    """`value` counts the labels from 1. The first rating of a turn stands."""
    labels = person.design.mood.labels
    if not 1 <= value <= len(labels):
        raise UserError(f"A mood rating runs from 1 to {len(labels)}.")
    rating = {"stage": "mood", "questionnaire": "mood", "item": "mood", "turn": turn, "created_at": now()}
    with path.at_step(lab, person) as (connection, stored):
        if stored:
            queries.insert_if_new(
                connection,
                answers,
                participant=person.pseudonym,
                value=value,
                text=labels[value - 1],
                **rating,
            )


def finish(lab: Lab, person: Participant) -> None:
    """Go on from the chat. Does nothing before the least turns and minutes."""
    with path.at_step(lab, person) as (connection, stored):
        if stored and stored.step == "chat" and (chat := _load(connection, stored, 1)).may_finish:
            queries.end_session(connection, chat.session.id, chat.limit or "participant")
            path.move_on(connection, stored)
    path.refresh_logs(lab, person)
