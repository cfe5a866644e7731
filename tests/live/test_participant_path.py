"""The steps after consent, what a researcher does meanwhile, and what is left in the results."""

import csv
import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from typer.testing import CliRunner

from study.cli import app
from study.lab import Refused
from study.live import chatting, erasure, monitoring, path, results, roster
from study.live.rehearsal import rehearse
from tests import standin
from tests.live.walking import finish, join, read, say, small_study, start_chat

POST_CHAT = {"understood": 5, "enjoyed": 4, "attention": 2, "distant": 3, "lifelike": 7, "again": 0}


def test_the_mini_ipip_is_stored_whole_once_and_scored_with_its_keys(each_database, launch, lab):
    launch(before=["mini_ipip"])
    person = join(lab, "scored")
    given = {f"ipip_{number}": 5 for number in range(1, 21)}
    with pytest.raises(path.Unanswered) as caught:
        path.submit(lab, person, given | {"ipip_3": None, "ipip_4": 6, "ipip_5": "5"})
    assert caught.value.items == ["ipip_3", "ipip_4", "ipip_5"]
    assert not read(lab, lambda connection: list(results.answer_rows(connection)))

    path.submit(lab, person, given)
    path.submit(lab, person, dict.fromkeys(given, 1))
    scores = read(lab, lambda connection: {row.scale: row.score for row in results.score_rows(connection)})
    # Each scale has two reversed items of four, but openness has three.
    assert scores == {
        "extraversion": 3,
        "agreeableness": 3,
        "conscientiousness": 3,
        "neuroticism": 3,
        "openness": 2,
    }
    assert path.current(lab, person).step == "chat"


def test_the_whole_path_leaves_answers_checks_and_a_payment_row(each_database, launch, lab):
    launch(after=["post_chat"], mood={"every_turns": 2})
    person = start_chat(lab, "Payee")
    say(lab, person, "One")
    assert chatting.load(lab, person).mood_due is None
    say(lab, person, "Two")
    chatting.rate_mood(lab, person, chatting.load(lab, person).mood_due, 4)
    assert chatting.load(lab, person).mood_due is None
    chatting.finish(lab, person)
    path.complete(lab, path.current(lab, person))
    assert path.current(lab, person).outcome is None
    path.submit(lab, path.current(lab, person), POST_CHAT | {"attention": 5, "comments": "  "})
    path.complete(lab, path.current(lab, person))

    (row,) = read(lab, results.participant_rows)
    assert (row.outcome, row.turns, row.amendment, row.checks_failed) == ("completed", 2, 0, 1)
    answers = read(lab, lambda connection: {row.item: row for row in results.answer_rows(connection)})
    assert (answers["mood"].turn, answers["mood"].text) == (2, "Good")
    assert (answers["again"].value, answers["comments"].text) == (0, None)
    (payment,) = read(lab, results.payment_rows)
    assert (payment.platform_id, payment.code) == ("Payee", "EXAMPLEDONE")


def test_turn_limits_hold_against_a_rush_of_messages(each_database, launch, lab):
    launch(chat={"least_turns": 2, "most_turns": 2})
    person = start_chat(lab, "hasty")
    say(lab, person, "One")
    chatting.finish(lab, person)
    assert path.current(lab, person).step == "chat"
    with ThreadPoolExecutor(6) as pool:
        attempts = [pool.submit(say, lab, person, f"Message {number}") for number in range(6)]
    assert sum(isinstance(attempt.exception(), Refused) for attempt in attempts) == 5
    assert finish(lab, person).outcome == "completed"
    assert lab.session(person.session_id).end_reason == "turn_limit"


def test_minutes_and_tokens_bound_a_chat_without_stranding_anyone(launch, lab):
    launch(chat={"least_turns": 0, "least_minutes": 2})
    assert chatting.load(lab, start_chat(lab, "early")).minutes_needed == 2

    launch(chat={"most_minutes": 0.001})
    late = start_chat(lab, "late")
    time.sleep(0.1)
    launch(tokens_per_participant=10, chat={"least_turns": 5})
    costly = start_chat(lab, "costly")
    say(lab, costly, "Hello")
    for person, reason in ((late, "time_limit"), (costly, "token_limit")):
        with pytest.raises(Refused):
            say(lab, person, "More")
        assert finish(lab, person).outcome == "completed"
        assert lab.session(person.session_id).end_reason == reason


def test_nobody_gets_a_reply_meant_for_another(launch, lab, model_server):
    launch()
    model_server.responder = lambda request: None if request.schema else f"You said {request.last_message}."
    people = [start_chat(lab, f"person-{number}") for number in range(8)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda person: [say(lab, person, person.pseudonym) for _ in range(2)], people))
    for person in people:
        assert [turn.reply for turn in chatting.load(lab, person).turns] == [
            f"You said {person.pseudonym}."
        ] * 2
    for request in model_server.requests:
        assert sum(person.pseudonym in json.dumps(request) for person in people) <= 1
        assert "person-" not in json.dumps(request)


def test_a_long_rate_limit_ends_soon_in_a_paid_exit(launch, lab, model_server):
    launch({"model": {"timeout_seconds": 5}})
    person = start_chat(lab, "unlucky")
    model_server.responder = lambda request: None if request.schema else standin.rate_limit(180)
    assert say(lab, person, "Hello").status == "failed"
    assert not chatting.load(lab, person).may_give_up
    chatting.retry(lab, person)
    lab.wait(person.session_id, 1)
    assert chatting.load(lab, person).may_give_up
    path.leave(lab, person, "failed")
    assert read(lab, results.payment_rows)[0].code == "EXAMPLEFAULT"
    assert read(lab, monitoring.everyone, "example", ["participant"])[0].failures == 2


def test_alerts_stay_until_acknowledged_and_the_researchers_acts_are_recorded(
    each_database, launch, lab, model_server
):
    launch({"safety": {"crisis_threshold": 0.01}}, support_message="Call 116 123.")
    person = join(lab, "worried")
    path.call_for_help(lab, person, "Where do I type?")
    path.call_for_help(lab, person, "Where do I type?")
    assert [alert.pseudonym for alert in read(lab, monitoring.open_alerts)] == [person.pseudonym]
    monitoring.send_message(lab, person.pseudonym, "At the bottom.")
    person = chatting.begin(lab, person)

    def alarmed(request):
        answer = standin.valid_answer(request.schema)
        field = request.schema["properties"]["crisis"]
        return answer | {"crisis": max(field["enum"]) if "enum" in field else field.get("maximum", 1)}

    model_server.responder = alarmed
    assert say(lab, person, "I want to die").reply == "Call 116 123."
    path.leave(lab, person, "stopped")

    crisis, call = read(lab, monitoring.open_alerts)
    assert (crisis.kind, crisis.text, call.text) == ("crisis", "I want to die", "Where do I type?")
    monitoring.acknowledge(lab, crisis)
    assert read(lab, monitoring.open_alerts) == [call]
    kinds = [event.kind for event in read(lab, monitoring.contacts, person)]
    assert kinds == ["help", "researcher_message", "crisis", "stopped", "acknowledged"]
    assert "At the bottom" not in json.dumps(model_server.requests)
    with pytest.raises(Refused):
        say(lab, person, "Hello?")


def test_any_text_survives_the_export_and_no_platform_id_is_in_it(launch, lab, workdir):
    launch(after=["post_chat"])
    texts = ['a, "b"\nc', "=SUM(A1)", "NA 🙂"]
    person = start_chat(lab, "platform-secret")
    for text in texts:
        say(lab, person, text)
    chatting.finish(lab, person)
    path.submit(lab, path.current(lab, person), POST_CHAT | {"comments": texts[0]})
    assert CliRunner().invoke(app, ["export", "--out", "out"]).exit_code == 0

    def column(name):
        with (workdir / "out" / name).open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    assert [row["text"] for row in column("turns.csv")] == [texts[0], "'=SUM(A1)", texts[2]]
    assert texts[0] in column("answers.csv")[-1].values()
    lab.logs.flush()
    for file in [*(workdir / "out").rglob("*.*"), *(workdir / "data" / "sessions").glob("*/*")]:
        assert b"platform-secret" not in file.read_bytes()
        assert person.secret.encode() not in file.read_bytes()


def test_erasure_leaves_a_count_and_no_trace_in_any_file(each_database, launch, lab, workdir):
    def traces(*needles):
        files = [file for file in (workdir / "data").rglob("*") if file.is_file()]
        found = [str(file).encode() + file.read_bytes() for file in files]
        return [needle for needle in needles if any(needle.encode() in content for content in found)]

    launch(after=["post_chat"])
    stays, goes, early = start_chat(lab, "stays"), start_chat(lab, "Goes-9f"), join(lab, "early-7c")
    path.call_for_help(lab, early, "quokka")
    for _ in range(3):
        say(lab, goes, "My name is Xanthippe. " * 100)
        say(lab, stays, "I like walruses.")
    chatting.finish(lab, goes)
    path.submit(lab, path.current(lab, goes), POST_CHAT | {"comments": "zeppelin"})
    lab.logs.flush()
    assert traces("Xanthippe", goes.pseudonym) == ["Xanthippe", goes.pseudonym]

    erased = erasure.erase_listed(lab, ["goes-9F, nobody", f" {early.pseudonym} ", ""])
    assert (len(erased.found), erased.unknown, erased.sessions) == (2, ["nobody"], 1)
    lab.logs.flush()
    gone = (
        "Xanthippe",
        "zeppelin",
        "quokka",
        "Goes-9f",
        "goes-9f",
        "early-7c",
        goes.pseudonym,
        early.pseudonym,
    )
    assert traces("walruses", goes.session_id, *gone) == ["walruses"]
    assert [row.participant for row in read(lab, results.participant_rows)] == [stays.pseudonym]
    assert (read(lab, results.participant_flow).erased, read(lab, monitoring.open_alerts)) == (2, [])
    assert not erasure.unfinished(lab)


def test_an_erasure_that_a_reader_holds_up_says_so_and_can_be_finished(launch, lab, monkeypatch):
    monkeypatch.setattr(erasure, "_SCRUB_SECONDS", 0.1)
    launch()
    join(lab, "held-up")
    with lab.database.read() as connection:
        roster.opened_studies(connection)
        with pytest.raises(erasure.NotScrubbed, match="traces may remain"):
            erasure.erase(lab, ["held-up"])
    assert erasure.unfinished(lab)
    erasure.erase(lab, [])
    assert not erasure.unfinished(lab)
    assert all(b"held-up" not in file.read_bytes() for file in lab.folder.glob("cognitive.db*"))


def test_a_rehearsal_of_sixty_is_balanced_and_needs_no_opening(lab, write_config):
    limits = {"least_turns": 1, "least_minutes": 60, "min_reply_seconds": 60}
    study = small_study(sample_size=2, most_at_once=1, before=["mini_ipip"], after=["post_chat"], chat=limits)
    write_config({"appraisal_mode": "ai", "study": study})

    def converse(session, say, least, most):
        assert lab.settings(session.settings_hash).min_reply_seconds == 0
        say("Hello")

    assert sum(rehearse(lab, 1, converse).values()) == 1
    assert rehearse(lab, 60, converse) == {"control": 30, "regulated": 30}
    rows = read(lab, results.participant_rows, None, ["simulated"])
    assert {(row.turns, row.checks_passed) for row in rows} == {(1, 1)}
    assert (read(lab, results.participant_rows), read(lab, roster.opened_studies)) == ([], [])
