"""The shipped flows in stored sessions, through the real SDK."""

import pytest

from study import Lab
from study.lab import Refused
from study.store import queries
from tests import standin


def answer(server, **values):
    """Have structured calls answer with `values`, and neutrally for whatever else they ask."""

    def respond(request):
        if request.schema:
            neutral = standin.valid_answer(request.schema)
            return {name: values.get(name, value) for name, value in neutral.items()}
        return None

    server.responder = respond


def purposes(lab, turn):
    with lab.database.read() as connection:
        return [
            call["purpose"]
            for call in queries.load_calls(connection, turn.session_id, turn.number, turn.number)
        ]


def test_the_check_in_ends_with_a_summary_once_no_concern_is_open(lab, model_server):
    session = lab.start("p", flow="check-in", regulation="big-five", appraisal_mode="ai")
    assert lab.opening(session.id).text == standin.DEFAULT_REPLY
    answer(model_server, wants_to_stop=1, open_concern=1)
    held = lab.say(session, "My knee hurts. Bye.")
    assert held.record.step.flow_state == "check-in"
    assert purposes(lab, held) == ["detection", "reply"]
    asked = set(model_server.requests[-2].schema["required"])
    assert {"adversarial", "wants_to_stop", "open_concern", "big-five.openness"} <= asked

    answer(model_server, wants_to_stop=1, summary="A sore knee.")
    last = lab.say(session, "Thanks, bye.")
    assert purposes(lab, last) == ["detection", "action", "reply"]
    assert "My knee hurts." in model_server.requests[-2].last_message
    assert last.record.stored == {"summary": "A sore knee."}
    assert lab.session(session.id).end_reason == "flow"
    with pytest.raises(Refused):
        lab.say(session, "One more thing.")


def test_coaching_resumes_after_restarts_and_never_reads_stored_text_as_a_template(workdir, model_server):
    answer(
        model_server, names_goal=1, names_step=1, what="{obstacles} {0} %s", summary="Noise.", step="Start."
    )
    with Lab() as lab:
        session = lab.start("p", flow="coaching-session")
        lab.opening(session.id)
    turns = []
    for text in ("I want to write.", "It is loud.", "Very loud.", "I will start at nine."):
        with Lab() as lab:
            turns.append(lab.say(session, text))
    assert [turn.record.step.flow_state for turn in turns] == ["obstacles", "obstacles", "plan", "wrap-up"]
    assert 'work on "{obstacles} {0} %s". What gets in the way: "Noise."' in turns[2].record.prompt.system
    assert 'next step, "Start."' in model_server.requests[-1].system


def test_a_failed_action_is_tried_again_without_a_second_step(lab, model_server):
    session = lab.start("p", flow="coaching-session", model={"retries": 0})
    lab.opening(session.id)
    model_server.script({"wants_to_stop": 0, "names_goal": 1}, standin.server_error())
    failed = lab.say(session, "I want to write.")
    assert failed.status == "failed" and "could not store 'goal'" in failed.problem
    answer(model_server, what="writing")
    lab.retry(session.id)
    turn = lab.wait(session.id, 1)
    assert turn.status == "ok" and 'work on "writing"' in turn.record.prompt.system
    assert purposes(lab, turn) == ["detection", "action", "action", "reply"]


def test_the_local_detector_ends_the_check_in_on_a_goodbye(lab):
    session = lab.start("p", flow="check-in", detection_mode="uai")
    lab.opening(session.id)
    turns = [lab.say(session, text) for text in ("I've been fine, I went hiking.", "I have to go now, bye!")]
    assert [turn.record.step.flow_state for turn in turns] == ["check-in", "goodbye"]
    assert purposes(lab, turns[0]) == ["reply"]
