"""Simulated participants on the participants' own path, from assignment to completion."""

import random
import secrets
import threading
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from study.lab import Lab, Refused
from study.live import chatting, enrolment, path
from study.live.protocol import draft_protocol
from study.live.questionnaires import Given, Item
from study.live.roster import Participant
from study.records import RETRYABLE, Session, Turn

Converse = Callable[[Session, Callable[[str], Turn], int, int], None]
"""Holds one chat, given the session, a way to say something, and the least and most turns."""


def rehearse(
    lab: Lab,
    sessions: int,
    converse: Converse,
    workers: int = 4,
    stop: threading.Event | None = None,
    on_done: Callable[[], None] | None = None,
    source: str | None = None,
) -> dict[str, int]:
    """Run the study in the settings, open or not, in a sequence of its own. Returns completions per arm.

    `source` names the persona. Whoever is left short of the least turns takes an early exit.
    """
    protocol = draft_protocol(lab.config, rehearsal=True)
    rehearsal, halt = secrets.token_hex(8), stop or threading.Event()

    def take_part() -> Participant | None:
        if halt.is_set():
            return None
        try:
            person = _walk(lab, enrolment.enrol_simulated(lab, protocol, rehearsal), converse, source)
        except BaseException:
            halt.set()
            raise
        if on_done:
            on_done()
        return person

    with ThreadPoolExecutor(workers, "rehearsal") as pool:
        walks = [pool.submit(take_part) for _ in range(sessions)]
        try:
            people = [walk.result() for walk in walks]
        except BaseException:
            halt.set()
            raise
    completed = Counter(person.condition for person in people if person and person.outcome == "completed")
    return {name: completed[name] for name in protocol.treatments}


def _walk(lab: Lab, person: Participant, converse: Converse, source: str | None) -> Participant:
    design = person.design
    chance = random.Random(f"{design.assignment.seed}/{person.slot}")
    while not person.outcome:
        if person.step == "chat":
            _chat(lab, chatting.begin(lab, person, source), converse, chance)
        elif person.step == "debrief":
            path.complete(lab, person)
        else:
            items = design.questionnaires[design.pages(person.step)[person.page]].items
            path.submit(lab, person, {name: _made_up(item, chance) for name, item in items.items()})
        person = path.current(lab, person)
    return person


def _chat(lab: Lab, person: Participant, converse: Converse, chance: random.Random) -> None:
    limits, mood = person.design.chat, person.design.mood
    session = lab.session(person.session_id or "")

    def say(text: str) -> Turn:
        turn = lab.wait(session.id, chatting.send(lab, person, text).number)
        if turn.status in RETRYABLE:
            chatting.retry(lab, person)
            turn = lab.wait(session.id, turn.number)
        if mood.every_turns and (due := chatting.load(lab, person, 1).mood_due):
            chatting.rate_mood(lab, person, due, chance.randint(1, len(mood.labels)))
        return turn

    try:
        with suppress(Refused):
            converse(session, say, limits.least_turns, limits.most_turns)
    except BaseException:
        path.leave(lab, person, "failed")
        raise
    chat = chatting.load(lab, person)
    if chat.may_finish and not (chat.may_give_up and chat.turns_needed):
        chatting.finish(lab, person)
    else:
        path.leave(lab, person, "withdrew" if chat.answered == chat.session.turn_count else "failed")


def _made_up(item: Item, chance: random.Random) -> Given:
    """Noise: it says nothing about the persona or the arm."""
    if item.expected is not None:
        return item.right_answer
    if item.type == "text":
        return "A simulated answer."
    if item.points:
        return chance.choice(item.points)
    low, high = item.limits
    low = min(0.0, (high or 0) - 100) if low is None else low
    return max(low, int(chance.uniform(low, low + 100 if high is None else high)))
