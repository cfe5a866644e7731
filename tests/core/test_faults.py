"""Quick, seeded versions of the fault benchmark."""

import random
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import sqlalchemy as sa

from cai import AgentState, advance
from study import Lab
from study.errors import StorageError
from study.records import RETRYABLE
from study.store import database, queries
from tests import standin
from tests.standin import Reply

CHATTER = """
import itertools, sys
from study import Lab
lab = Lab()
for count in itertools.count():
    turns = [lab.send(session, f"Message {count} of run {sys.argv[1]}") for session in sys.argv[2:]]
    print(*(f"{turn.session_id}|{turn.text}" for turn in turns), sep="\\n", flush=True)
    for turn in turns:
        lab.wait(turn.session_id, turn.number)
"""


def assert_applied_once(lab, session_id):
    """The stored state is what applying each recorded message one time gives."""
    state = AgentState()
    turns = lab.turns(session_id)
    for turn in (turn for turn in turns if turn.record):
        state = state.model_copy(update={"turn": turn.number - 1})
        state, step = advance(state, turn.record.step.signals, lab.settings(turn.settings_hash))
        assert step.emotions == turn.emotions
    assert [turn.number for turn in turns] == list(range(1, len(turns) + 1))
    assert lab.session(session_id).state.emotions == state.emotions


def test_a_killed_process_loses_and_doubles_nothing(each_database, lab, model_server):
    model_server.responder = lambda request: Reply(f"Re {request.last_message}", seconds=0.3)
    sessions = [lab.start(f"p{number}").id for number in range(3)]
    acknowledged = []
    for run, delay in enumerate(random.Random(7).sample([0.0, 0.1, 0.25, 0.45, 0.7], 2)):
        with subprocess.Popen(
            [sys.executable, "-c", CHATTER, str(run), *sessions], stdout=subprocess.PIPE, text=True
        ) as child:
            acknowledged += [child.stdout.readline() for _ in range(6)]
            time.sleep(delay)
            child.kill()
            acknowledged += child.stdout.readlines()
        lab.workers.recover()
        for session in sessions:
            lab.wait(session, lab.session(session).turn_count)
    stored = [f"{turn.session_id}|{turn.text}\n" for session in sessions for turn in lab.turns(session)]
    assert all(stored.count(line) == 1 for line in acknowledged)
    for session in sessions:
        lab.say(session, "Still there?")
        assert all((turn.status, turn.reply) == ("ok", f"Re {turn.text}") for turn in lab.turns(session))
        assert_applied_once(lab, session)
    with lab.database.read() as connection:
        assert any(queries.load_events(connection, session, ["recovered"]) for session in sessions)


def test_a_starting_process_leaves_a_living_ones_turn_alone(each_database, lab, model_server):
    model_server.stream_seconds = 2.5
    session = lab.start("p1")
    lab.send(session.id, "Hello")
    with Lab() as newcomer:
        newcomer.workers.recover()
        seen = list(newcomer.follow(session.id, 1))
    assert len(model_server.requests) == 1
    assert any(seen), "a tab on another server sees the reply grow"


@pytest.mark.parametrize("provider", ["openai", "gemini"])
def test_a_storm_of_model_faults_ends_in_one_clean_reply_each(lab, model_server, monkeypatch, provider):
    for name, value in model_server.env(provider).items():
        monkeypatch.setenv(name, value)
    chance = random.Random(3)
    faults = [
        standin.rate_limit(),
        standin.server_error(),
        standin.stall("Half"),
        standin.cut_stream(),
        standin.empty(),
    ]

    def respond(request):
        if chance.random() < 0.5:
            return chance.choice([standin.malformed_json(), *faults[:2]] if request.schema else faults)
        return None if request.schema else f"Re {request.last_message}"

    def converse(number):
        session = lab.start(f"p{number}", regulation="zurich", model={"retries": 1, "timeout_seconds": 1.5})
        for text in (f"Hello from {number}", f"More from {number}"):
            turn = lab.say(session, text)
            for _ in range(20):
                if turn.status in RETRYABLE:
                    lab.retry(session.id)
                    turn = lab.wait(session.id, turn.number)
            assert (turn.status, turn.reply) == ("ok", f"Re {text}")
        assert_applied_once(lab, session.id)

    model_server.responder = respond
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(converse, range(6)))
    assert len(model_server.requests) > 6 * 2 * 2


def survives(lab, model_server, break_it, mend_it, cause):
    """A message is refused while the database is away, and a reply under way is saved once it is back."""
    model_server.script(Reply("Kept for later. " * 1000, seconds=0.5))
    model_server.words_per_chunk = 1000
    session = lab.start("p1")
    lab.send(session.id, "Before")
    while not model_server.requests:
        time.sleep(0.01)
    break_it()
    try:
        with pytest.raises(StorageError, match=cause):
            lab.send(session.id, "During " * 500)
        time.sleep(0.8)
    finally:
        mend_it()
    assert lab.wait(session.id, 1).reply.count("Kept") == 1000
    lab.say(session, "After")
    assert [(turn.text, turn.status) for turn in lab.turns(session)] == [("Before", "ok"), ("After", "ok")]
    assert len(model_server.requests) == 2
    assert_applied_once(lab, session.id)


def test_a_locked_database(workdir, model_server, monkeypatch):
    monkeypatch.setattr(database, "_WAIT_SECONDS", 0.3)
    with Lab() as lab, closing(sqlite3.connect(lab.folder / "cognitive.db", isolation_level=None)) as other:
        survives(lab, model_server, lambda: other.execute("BEGIN IMMEDIATE"), other.rollback, "locked|busy")


def test_a_full_disk(lab, model_server):
    room = {"pages": 2**30}

    @sa.event.listens_for(lab.database.engine, "checkout")
    def limit(connection, *_):
        connection.execute(f"PRAGMA max_page_count={room['pages']}")

    survives(
        lab, model_server, lambda: room.update(pages=1), lambda: room.update(pages=2**30), "disk is full"
    )


def test_an_unreachable_database(workdir, model_server, postgres, monkeypatch):
    monkeypatch.setenv("COGNITIVE_DATABASE_URL", postgres.new_database().replace("lab@", "lab:hunter2@"))
    with Lab() as lab:
        survives(lab, model_server, postgres.stop, postgres.start, r"^(?!.*hunter2).*could not be written")
