import json
import time
from collections import Counter

import pytest

from study import Lab, UserError
from study.checking import check_sections
from study.records import REAL_KINDS
from study.simulation import Persona, latest_run, load_personas, make_plan, start_run, stored_runs
from study.store import queries
from tests import standin

TWO_ARMS = {"baseline": {}, "zurich": {"regulation": "zurich"}}
SHORT = Persona(script=("Hello.", "What is the time?"))


def play(lab, persona, arms=TWO_ARMS, **options):
    run = start_run(lab, make_plan(lab.config, persona, arms, **options))
    assert run.wait(120)
    return run


def calls_of(lab, run):
    with lab.database.read() as connection:
        return [call for session in run.sessions() for call in queries.load_calls(connection, session.id)]


def is_persona(request):
    return "you play the person" in request.system


def test_a_script_gives_every_arm_the_same_input_and_the_counted_calls(lab):
    run = play(lab, SHORT, sessions=2, turns=3)
    assert (run.completed, run.turns_done, run.problems) == ({"baseline": 2, "zurich": 2}, 12, [])
    sessions = run.sessions()
    assert [(s.condition, s.regulation) for s in sessions] == [("baseline",) * 2, ("zurich",) * 2] * 2
    for session in sessions:
        assert [turn.text for turn in lab.turns(session)] == ["Hello.", "What is the time?", "Hello."]
        assert (session.kind, session.source, session.end_reason) == ("simulated", "script", "completed")
    assert (
        Counter(call["purpose"] for call in calls_of(lab, run))
        == run.plan.calls
        == {"reply": 12, "detection": 6}
    )
    with lab.database.read() as connection:
        assert queries.list_sessions(connection, REAL_KINDS) == []
    with Lab() as restarted:
        assert [one.id for one in stored_runs(restarted)[run.id]] == [one.id for one in sessions]


def test_a_persona_sees_the_chat_from_the_other_side_and_its_calls_are_logged(
    lab, model_server, write_config
):
    write_config({"personas": {"shy": {"prompt": "You are {shy}.", "model": {"name": "openai:actor"}}}})
    model_server.responder = lambda request: (
        'User: "Um. Well. Hello. And more."' if is_persona(request) else None
    )
    run = play(lab, "shy", {"only": {"flow": "check-in"}}, turns=2)
    (session,) = run.sessions()
    assert [turn.text for turn in lab.turns(session)] == ["Um. Well. Hello."] * 2
    last = [request for request in model_server.requests if is_persona(request)][-1]
    assert last["model"] == "actor" and "You are {shy}." in last.system
    agent = ("user", standin.DEFAULT_REPLY)
    assert last.messages == [agent, ("assistant", "Um. Well. Hello."), agent]
    lab.logs.close()
    (log,) = json.loads(lab.logs.paths(session)[0].read_text())["sessions"]
    assert [call["purpose"] for call in log["turns"][0]["calls"]] == ["persona", "detection", "reply"]
    assert [e["data"]["persona"]["prompt"] for e in log["events"] if e["kind"] == "simulated"] == [
        "You are {shy}."
    ]
    # The summary is counted, but this chat never reached it.
    assert Counter(call["purpose"] for call in calls_of(lab, run)) + Counter(action=1) == run.plan.calls


def test_a_flow_that_ends_completes_its_session(lab, model_server):
    model_server.script("Hello.", {"wants_to_stop": 1, "open_concern": 0})
    run = play(lab, SHORT, {"only": {"flow": "check-in"}}, turns=5)
    assert [(session.turn_count, session.end_reason) for session in run.sessions()] == [(1, "flow")]
    assert (run.completed, run.turns_done) == ({"only": 1}, 5)


def test_no_more_sessions_run_at_once_than_asked_for(lab, model_server):
    model_server.stream_seconds = 0.4
    play(lab, SHORT, {"only": {}}, sessions=5, turns=1, workers=2)
    assert model_server.most_streams == 2
    assert make_plan(lab.config, SHORT, {"only": {"model": {"name": "local:x"}}}, workers=8).workers == 1


def test_stopping_keeps_what_was_said_and_one_run_goes_at_a_time(lab, model_server):
    model_server.stream_seconds = 0.5
    plan = make_plan(lab.config, SHORT, {"only": {}}, sessions=20, turns=50, workers=1)
    run = start_run(lab, plan)
    with pytest.raises(UserError, match="running already"):
        start_run(lab, plan)
    while not model_server.requests and not run.finished:
        time.sleep(0.01)
    latest_run(lab).stop()
    assert run.wait(30)
    (session,) = run.sessions()
    assert session.end_reason == "stopped" and run.completed == {"only": 0}
    assert {(turn.status, turn.reply) for turn in lab.turns(session)} == {("ok", standin.DEFAULT_REPLY)}


def test_a_failed_reply_is_tried_once_more(lab, model_server):
    model_server.script(standin.empty())
    run = play(lab, SHORT, {"only": {}})
    assert [turn.status for turn in lab.turns(run.sessions()[0])] == ["ok", "ok"]


@pytest.mark.parametrize(
    ("persona", "cause"), [(SHORT, "agent could not reply"), ("bored", "wrote no message")]
)
def test_a_broken_model_ends_the_run_early_with_its_cause(lab, model_server, persona, cause):
    model_server.responder = lambda request: standin.server_error(401, "Bad key.")
    run = play(lab, persona, {"only": {}}, sessions=50, workers=1)
    assert [session.end_reason for session in run.sessions()] == ["failed"] * 3
    assert len(run.problems) == 3 and cause in run.problems[0]
    assert len(calls_of(lab, run)) == len(model_server.requests)


@pytest.mark.parametrize(
    ("personas", "message"),
    [
        ({"x": {}}, "personas.x: give either"),
        ({"x": {"prompt": "a", "script": ["b"]}}, "personas.x: give either"),
        ({"x": {"script": ["a", " "]}}, "empty message"),
        ({"x": {"promt": "a"}}, "Did you mean 'prompt'"),
        (["x"], "write them by name"),
    ],
)
def test_a_mistake_in_a_persona_is_named(lab, write_config, personas, message):
    write_config({"personas": personas})
    with pytest.raises(UserError, match=message):
        check_sections(lab.config)


def test_a_bad_plan_is_refused_before_anything_runs(lab):
    assert {"gaslighter", "big-five", "adhd", "cooperative", "bored"} < set(load_personas(lab.config))
    for persona, arms, options, message in [
        ("gaslight", TWO_ARMS, {}, "Did you mean 'gaslighter'"),
        (SHORT, {}, {}, "at least one condition"),
        (SHORT, {"a": {"regulation": "zuric"}}, {}, "Did you mean 'zurich'"),
        (SHORT, TWO_ARMS, {"sessions": 2501}, "5,000 sessions"),
        (Persona(script=("a", "b" * 5000)), TWO_ARMS, {}, "Message 2 of the script"),
    ]:
        with pytest.raises(UserError, match=message):
            make_plan(lab.config, persona, arms, **options)
