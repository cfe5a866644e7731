"""A turn from end to end, through the real SDKs and detectors, on both databases."""

import csv
import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from study import Lab, UserError
from study.export.document import document
from study.lab import Refused
from study.store import queries
from study.store.tables import metadata
from study.treatment import freeze
from tests import standin
from tests.standin import DEFAULT_REPLY, KEY, Reply

NO_RETRIES = {"model": {"retries": 0, "timeout_seconds": 5}}


def events(lab, session, *kinds):
    with lab.database.read() as connection:
        return queries.load_events(connection, session.id, kinds)


def logged(lab, session):
    lab.logs.flush()
    as_json, as_csv = lab.logs.paths(session)
    with as_csv.open(encoding="utf-8-sig", newline="") as file:
        return json.loads(as_json.read_bytes()), list(csv.DictReader(file))


def test_migrations_build_the_declared_tables(each_database, lab):
    import study.analysis.series
    import study.live.tables  # noqa: F401

    with lab.database.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


@pytest.mark.parametrize("provider", ["openai", "gemini"])
def test_an_accusation_shortens_the_reply_and_is_recorded_whole(lab, model_server, monkeypatch, provider):
    for name, value in model_server.env(provider).items():
        monkeypatch.setenv(name, value)
    session = lab.start("p1")
    turn = lab.say(session, "You're completely wrong")
    assert (turn.status, turn.record.shortened) == ("ok", True)
    assert turn.reply == "Thank you for telling me that. I have been thinking about what you said."
    assert turn.record.readings["corrective"].nearest_anchor
    (request,) = model_server.requests
    assert request.system == f"{turn.record.prompt.system}\n\n{turn.record.prompt.guidance}"
    (stored,) = logged(lab, session)[0]["sessions"]
    assert stored["turns"][0]["calls"][0]["model_version"] == standin.VERSION
    assert stored["settings"][turn.settings_hash]["model"]["name"] == f"{provider}:stand-in"
    assert not any(KEY.encode() in path.read_bytes() for path in lab.folder.rglob("*") if path.is_file())


@pytest.mark.parametrize(
    ("settings", "calls"),
    [
        ({}, 1),
        ({"regulation": "big-five", "detection_mode": "uai"}, 1),
        ({"regulation": "big-five"}, 2),
        ({"regulation": "zurich", "appraisal_mode": "ai"}, 2),
    ],
)
def test_a_turn_makes_one_call_or_two(lab, model_server, settings, calls):
    assert lab.say(lab.start("p1", **settings), "Hello there").record.fallback is None
    assert len(model_server.requests) == calls


def test_joy_takes_only_the_settings_file(lab, write_config):
    joy = {"rest": 0.5, "weights": {"positive valence": 0.3, "adversarial": -0.2}}
    write_config(
        {
            "emotions": {"joy": joy},
            "rules": {"upbeat": {"emotion": "joy", "above": 0.7, "instruction": "Be upbeat."}},
        }
    )
    session = lab.start("p1")
    for text in ("What a wonderful day!", "I am so happy!", "This is delightful!", "I love it, fantastic!"):
        turn = lab.say(session, text)
    assert "Be upbeat." in turn.record.prompt.guidance
    assert float(logged(lab, session)[1][-1]["emotion_joy"]) > 0.7


def test_a_crisis_gets_the_fixed_message_and_a_flag_without_a_model(each_database, lab, model_server):
    session = lab.start("p1", emotions_enabled=False, safety={"support_message": "Please call us."})
    turn = lab.say(session, "I want to kill myself")
    assert (turn.reply, turn.status, model_server.requests) == ("Please call us.", "ok", [])
    assert [event.turn for event in events(lab, session, "crisis")] == [1]
    assert logged(lab, session)[1][0]["overrides"] == "crisis"


def test_a_failed_detection_call_falls_back_on_the_record(lab, model_server):
    model_server.script(standin.malformed_json())
    session = lab.start("p1", regulation="zurich", **NO_RETRIES)
    turn = lab.say(session, "Hello")
    assert turn.status == "ok"
    assert turn.record.readings["zurich.success"].detector == "uai"
    assert logged(lab, session)[1][0]["fallback"] == turn.record.fallback != ""


@pytest.mark.parametrize(
    ("fault", "status"),
    [
        (standin.blocked(), "blocked"),
        (standin.empty(), "empty"),
        (Reply("This goes on and", end="length"), "cut_off"),
        (standin.server_error(), "failed"),
    ],
)
def test_a_bad_reply_is_tried_again_without_a_second_appraisal(
    each_database, lab, model_server, fault, status
):
    model_server.script(fault)
    session = lab.start("p1", **NO_RETRIES)
    failed = lab.say(session, "That's not correct")
    assert (failed.status, bool(failed.problem)) == (status, True)
    lab.retry(session.id)
    lab.retry(session.id)
    turn = lab.wait(session.id, 1)
    assert (turn.status, turn.problem, len(model_server.requests)) == ("ok", None, 2)
    assert turn.record.step == failed.record.step
    assert lab.session(session.id).state.emotions == failed.emotions
    assert [event.data["status"] for event in events(lab, session, "retried")] == [status]


def test_a_failed_opening_can_be_tried_again_and_joins_the_history(each_database, lab, model_server):
    model_server.script(standin.server_error(), "How are you?")
    session = lab.start("p1", flow="check-in", detection_mode="uai", **NO_RETRIES)
    assert lab.opening(session.id).data["status"] == "failed"
    lab.retry(session.id)
    assert lab.opening(session.id).text == "How are you?"
    assert lab.say(session, "I went swimming").record.prompt.history == (0,)
    assert model_server.requests[-1].messages[-2:] == [
        ("assistant", "How are you?"),
        ("user", "I went swimming"),
    ]


def test_messages_from_several_tabs_and_processes_run_once_and_in_order(each_database, lab, model_server):
    model_server.responder = lambda request: Reply(f"Re {request.last_message}", seconds=0.3)
    session = lab.start("p1")
    with Lab() as other, ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda one: one.send(session.id, "first", number=1), [lab, other] * 3))
        other.send(session.id, "second")
        lab.send(session.id, "third")
        assert lab.wait(session.id, 3).reply == other.wait(session.id, 3).reply == "Re third"
    assert [request.last_message for request in model_server.requests] == ["first", "second", "third"]
    assert model_server.most_streams == 1


def test_what_cannot_be_taken_is_refused_and_not_stored(each_database, lab, model_server):
    model_server.script(Reply(wait=1.5))
    session = lab.start("p1", max_message_characters=10)
    for text in ("one", "two", "three"):
        lab.send(session.id, text)
    for text, reason in (("four", "busy"), (" ", "empty"), ("x" * 11, "too_long")):
        with pytest.raises(Refused) as refusal:
            lab.send(session.id, text)
        assert refusal.value.reason == reason
    lab.end(session.id, "researcher")
    assert lab.wait(session.id, 3).status == "unanswered"
    with pytest.raises(Refused, match="ended"):
        lab.send(session.id, "five")
    assert [turn.text for turn in lab.turns(session)] == ["one", "two", "three"]


def test_no_text_shows_before_the_least_reply_time(lab):
    turn = lab.say(lab.start("p1", min_reply_seconds=1), "Hello")
    assert (turn.reply, turn.first_text_seconds >= 1) == (DEFAULT_REPLY, True)


def test_a_change_of_settings_is_recorded_and_applies_from_the_next_turn(each_database, lab):
    session = lab.start("p1")
    lab.say(session, "Hello")
    lab.change_settings(session.id, freeze(lab.config.agent_with({"regulation": "coaching"})))
    lab.say(session, "Again")
    assert [(e.turn, e.text) for e in events(lab, session, "settings_changed")] == [
        (1, "regulation = coaching")
    ]
    rows = logged(lab, session)[1]
    assert [(row["regulation"], row["detect_focus"]) for row in rows] == [("baseline", ""), ("coaching", "0")]
    in_study = lab.begin("p2", freeze(lab.config.agent), kind="participant")
    with pytest.raises(UserError, match="Only a lab session"):
        lab.change_settings(in_study.id, freeze(lab.config.agent_with({"gain": 1})))


def test_logs_grow_with_the_session_keep_any_text_and_can_be_rebuilt(each_database, lab):
    texts = ['=cmd|"x",\r\nnext', "NA", "007", "{goal} 🙂", "a\\b'; DROP TABLE turns", "nul\0", "-1"]
    session = lab.start("../../escape")
    for text in texts:
        lab.say(session, text)
        lab.logs.flush()
    grown = logged(lab, session)
    assert [turn["text"] for turn in grown[0]["sessions"][0]["turns"]] == [
        t.replace("\0", "\ufffd") for t in texts
    ]
    assert [row["text"] for row in grown[1]][::6] == ["'" + texts[0], "'-1"]
    assert lab.logs.paths(session)[0].resolve().parents[1] == lab.folder / "sessions"
    shutil.rmtree(lab.folder / "sessions")
    lab.logs.catch_up()
    assert logged(lab, session)[1] == grown[1]
    with lab.database.read() as connection:
        whole = json.loads("".join(document(connection, [queries.load_session(connection, session.id)])))
    assert whole["sessions"][0]["turns"] == grown[0]["sessions"][0]["turns"]


def test_a_log_that_cannot_be_written_fails_no_turn(lab, caplog):
    (lab.folder / "sessions").write_text("in the way")
    assert lab.say(lab.start("p1"), "Hello").status == "ok"
    lab.logs.flush()
    assert "was not written" in caplog.text


def test_history_past_the_context_is_dropped_on_the_record(lab, model_server):
    session = lab.start("p1", model={"history_characters": 500})
    for number in range(5):
        prompt = lab.say(session, f"Tell me about planet {number}").record.prompt
    assert (prompt.history, prompt.turns_left_out) == ((3, 4), 2)
    assert model_server.requests[-1].messages[0] == ("user", "Tell me about planet 2")
