"""A participant's steps after consent. Each takes the participant as a page last saw them.

A step that has been taken already, by a double click or in another tab, changes nothing.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

import sqlalchemy as sa

from study.errors import UserError
from study.lab import Lab
from study.live import assignment, capacity, roster
from study.live.design import Design
from study.live.questionnaires import LONGEST_ANSWER, Given
from study.live.roster import Outcome, Participant
from study.live.tables import answers
from study.records import Event, now
from study.store import queries
from study.store.tables import events

MOST_OPEN_CALLS = 10
_HEARTBEAT = timedelta(seconds=30)


class Unanswered(UserError):
    """Nothing was stored, because these items lack a valid answer."""

    def __init__(self, items: list[str]) -> None:
        super().__init__(f"These items need a valid answer: {', '.join(items)}.")
        self.items = items


def route(design: Design) -> list[tuple[str, int]]:
    """Each (step, page) from consent to debrief."""
    before, after = (
        [(stage, page) for page in range(len(design.pages(stage)))] for stage in ("before", "after")
    )
    return [("consent", 0), *before, ("chat", 0), *after, ("debrief", 0)]


def current(lab: Lab, person: Participant) -> Participant:
    with lab.database.read() as connection:
        return roster.load_participant(connection, person.pseudonym)


@contextmanager
def at_step(lab: Lab, person: Participant) -> Iterator[tuple[sa.Connection, Participant | None]]:
    """A transaction with the participant locked and marked as active, or with None if they have moved on."""
    with lab.database.write() as connection:
        roster.lock_study(connection, person.study)
        stored = roster.load_participant(connection, person.pseudonym, lock=True)
        if stored.outcome or (stored.step, stored.page, stored.secret) != (
            person.step,
            person.page,
            person.secret,
        ):
            yield connection, None
            return
        slot = assignment.slot_on_return(connection, stored)
        roster.update_participant(connection, person.pseudonym, active_at=now(), slot=slot)
        yield connection, stored


def move_on(connection: sa.Connection, person: Participant, **values: Any) -> None:
    steps = route(person.design)
    here = 0 if person.step == "waiting" else steps.index((person.step, person.page))
    step, page = steps[here + 1]
    roster.update_participant(connection, person.pseudonym, step=step, page=page, **values)


def resume(lab: Lab, person: Participant) -> Participant:
    """Call when someone opens their link, so that they count as present and hold a slot."""
    with at_step(lab, person) as (connection, _):
        return roster.load_participant(connection, person.pseudonym)


def wait_in_line(lab: Lab, person: Participant) -> int:
    """Their place in the waiting room, or 0 once they are let in. Asking keeps their place."""

    def place(connection: sa.Connection, stored: Participant | None) -> int:
        study = roster.find_study(connection, person.study)
        waiting = stored and stored.step == "waiting" and not stored.outcome
        return capacity.place_in_line(connection, study, person.consented_at) if study and waiting else 0

    with lab.database.read() as connection:
        seen = roster.load_participant(connection, person.pseudonym)
        if now() - seen.active_at < _HEARTBEAT and (position := place(connection, seen)):
            return position
    with at_step(lab, person) as (connection, stored):
        position = place(connection, stored)
        if stored and stored.step == "waiting" and not position:
            move_on(connection, stored, admitted_at=now())
    return position


def skip(lab: Lab, person: Participant) -> None:
    """For a preview: go on without answering. At the consent page, this is its consent."""
    if person.kind != "preview" or person.step == "debrief":
        raise UserError("Only a preview can skip a step.")
    with at_step(lab, person) as (connection, stored):
        if stored:
            if stored.session_id:
                queries.end_session(connection, stored.session_id, "participant")
            since = stored.consented_at or now()
            move_on(connection, stored, consented_at=since, admitted_at=since)


def submit(lab: Lab, person: Participant, given: Mapping[str, Given]) -> None:
    """Store the questionnaire that the participant is at, whole or not at all."""
    name = person.design.pages(person.step)[person.page]
    items = person.design.questionnaires[name].items
    typed = {
        key: None if isinstance(value, str) and not value.strip() else value for key, value in given.items()
    }
    if wrong := [key for key, item in items.items() if not item.accepts(typed.get(key))]:
        raise Unanswered(wrong)
    page = {"participant": person.pseudonym, "stage": person.step, "questionnaire": name, "created_at": now()}
    rows = []
    for key, item in items.items():
        answer = typed.get(key)
        value, text = (answer, item.label_of(answer)) if isinstance(answer, int | float) else (None, answer)
        rows.append(page | {"item": key, "turn": 0, "value": value, "text": text})
    with at_step(lab, person) as (connection, stored):
        if stored:
            connection.execute(answers.insert(), rows)
            move_on(connection, stored)


def complete(lab: Lab, person: Participant) -> None:
    """From the debrief. The completion code is shown only to someone for whom this is stored."""
    with at_step(lab, person) as (connection, stored):
        if stored and stored.step == "debrief":
            roster.update_participant(
                connection, person.pseudonym, step="done", outcome="completed", finished_at=now()
            )


def leave(lab: Lab, person: Participant, outcome: Outcome) -> None:
    """End early, from any step. Their data stay, and so does the step that they had reached."""
    with lab.database.write() as connection:
        stored = roster.load_participant(connection, person.pseudonym, lock=True)
        if stored.outcome:
            return
        slot = None if stored.design.assignment.replace_dropouts else stored.slot
        roster.update_participant(connection, person.pseudonym, outcome=outcome, finished_at=now(), slot=slot)
        if outcome == "stopped":
            roster.add_personal_event(connection, stored, "stopped")
        if stored.session_id:
            queries.end_session(connection, stored.session_id, outcome)
    refresh_logs(lab, stored)


def call_for_help(lab: Lab, person: Participant, text: str = "") -> None:
    """Raises Unanswered for a text that is too long. Past MOST_OPEN_CALLS, the researcher knows enough."""
    if len(text) > LONGEST_ANSWER:
        raise Unanswered(["help"])
    with lab.database.write() as connection:
        stored = roster.load_participant(connection, person.pseudonym, lock=True)
        open_calls = sa.select(events.c.id, events.c.text).where(
            roster.events_of(stored), events.c.kind == "help", events.c.acknowledged_at.is_(None)
        )
        calls = connection.execute(open_calls.order_by(events.c.id)).all()
        if len(calls) >= MOST_OPEN_CALLS:
            raise UserError("There are too many unanswered calls for help.")
        if not calls or calls[-1].text != text.strip():
            roster.add_personal_event(connection, stored, "help", text.strip())
        roster.update_participant(connection, person.pseudonym, active_at=now())
    refresh_logs(lab, stored)


def news(lab: Lab, person: Participant) -> tuple[Participant | None, list[Event]]:
    """The participant as they stand, if their link still holds, and the researcher's messages to them."""
    with lab.database.read() as connection:
        stored = roster.by_secret(connection, person.secret)
        if stored is None:
            return None, []
        query = sa.select(events).where(roster.events_of(stored), events.c.kind == "researcher_message")
        return stored, [Event(**row._mapping) for row in connection.execute(query.order_by(events.c.id))]


def platform_id(lab: Lab, person: Participant) -> str:
    with lab.database.read() as connection:
        return roster.platform_id_of(connection, person.pseudonym) or person.kind


def refresh_logs(lab: Lab, person: Participant) -> None:
    if person.session_id:
        lab.logs.refresh(person.session_id)
