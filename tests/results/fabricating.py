"""Sessions with drawn scores in place of detected ones. Everything after detection is the real code."""

import random
import secrets

from cai import AgentState, advance
from cai.prompt import compose
from cai.providers import Call
from cai.step import signals_for
from study.records import Session, Turn, TurnRecord, now
from study.store import queries, tables
from study.treatment import freeze, versions
from uai import Reading

ARMS = {"control": {"regulation": "baseline", "emotions_enabled": False}, "zurich": {"regulation": "zurich"}}
MESSAGE = "I was thinking about what you said earlier, and I am not sure that it works for me."
REPLY = (
    "Thank you for telling me. There is more than one way to look at it, so let us start with the first. " * 2
)


def draw_turns(treatment, texts, chance):
    settings, state, turns = treatment.settings, AgentState(), []
    temper = chance.random()
    for text in texts:
        readings = {
            name: Reading(
                value=round(chance.uniform(-1, 1) if signal.bipolar else temper * chance.random(), 4),
                detector="uai",
                nearest_anchor=signal.anchors[0] if signal.anchors else None,
            )
            for name, signal in signals_for(state, settings).items()
        } | {"crisis": Reading(value=0.01, detector="uai")}
        state, step = advance(state, {name: found.value for name, found in readings.items()}, settings)
        record = TurnRecord(readings=readings, step=step, prompt=compose(state, step, settings, [], 0))
        turns.append(
            {
                "number": state.turn,
                "text": text,
                "reply": REPLY if text == MESSAGE else text,
                "status": "ok",
                "first_text_seconds": round(chance.uniform(0.3, 1), 4),
                "seconds": round(chance.uniform(2, 4), 4),
                "raw_record": record.model_dump(mode="json"),
            }
        )
    return turns, state


def store(connection, treatment, participant, turns, state, kind="lab", **labels):
    session = Session(
        *(f"s{secrets.token_hex(8)}", participant, kind, treatment.settings.regulation, treatment.hash),
        *(now(), now()),
        turn_count=len(turns),
        versions=versions(treatment.settings),
        raw_state=state.model_dump(mode="json"),
        **labels,
    )
    queries.save_settings(connection, treatment)
    connection.execute(tables.sessions.insert(), queries.as_values(session))
    shared = {"session_id": session.id, "created_at": now()}
    rows = [queries.as_values(Turn(**shared, settings_hash=treatment.hash, **turn)) for turn in turns]
    connection.execute(tables.turns.insert(), rows)
    call = Call(purpose="reply", model="openai:stand-in", outcome="ok", text=REPLY).model_dump() | shared
    connection.execute(tables.calls.insert(), [call | {"turn": turn["number"]} for turn in turns])
    return session


def add_session(lab, participant, texts=(MESSAGE,) * 4, changes=None, seed=0, **labels):
    treatment = freeze(lab.config.agent_with(changes or {}))
    with lab.database.write() as connection:
        drawn = draw_turns(treatment, texts, random.Random(seed))
        return store(connection, treatment, participant, *drawn, **labels)


def add_study(lab, people, lengths, kind="simulated", study="trial", distinct=100):
    """Two arms. Past `distinct` people the conversations repeat, which spares a benchmark's time."""
    chance = random.Random(0)
    arms = [(name, freeze(lab.config.agent_with(changes))) for name, changes in ARMS.items()]
    drawn = [
        draw_turns(arms[index % 2][1], [MESSAGE] * chance.choice(lengths), chance)
        for index in range(min(people, distinct))
    ]
    labels = {"kind": kind, "study": study, "ended_at": now(), "end_reason": "completed"}
    with lab.database.write() as connection:
        return [
            store(
                connection,
                treatment,
                f"person-{index:04d}",
                *drawn[index % distinct],
                condition=arm,
                **labels,
            )
            for index in range(people)
            for arm, treatment in [arms[index % 2]]
        ]
