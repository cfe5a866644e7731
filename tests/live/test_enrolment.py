"""Links, consent, assignment and capacity."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
import sqlalchemy as sa
from hypothesis import given
from hypothesis import strategies as st

from study import Lab
from study.live import assignment, capacity, chatting, control, enrolment, monitoring, path, results, roster
from study.live.design import Design
from study.live.enrolment import Newcomer, TurnedAway
from study.live.protocol import draft_protocol
from study.records import now
from study.store.tables import metadata, sessions
from tests.live.walking import finish, join, read, say, small_study, start_chat

SONA_EXIT = {"completed": {"url": "https://school.example/credit?survey_code={id}"}}


def refusal(lab, link):
    with pytest.raises(TurnedAway) as caught:
        enrolment.arrive(lab, link)
    return caught.value.reason


def leave_idle(lab, person, minutes):
    then = now() - timedelta(minutes=minutes)
    with lab.database.write() as connection:
        roster.update_participant(connection, person.pseudonym, active_at=then)
        connection.execute(sessions.update().filter_by(participant=person.pseudonym).values(updated_at=then))


@given(st.integers(1, 5), st.integers(1, 3), st.integers(), st.integers(0, 50))
def test_every_block_holds_each_arm_equally_often(arms, per_block, seed, block):
    conditions = {f"arm{number}": {} for number in range(arms)}
    design = Design(**small_study(conditions=conditions, assignment={"seed": seed, "per_block": per_block}))
    size = arms * per_block
    drawn = Counter(assignment.arm_at(design, block * size + slot + 1) for slot in range(size))
    assert drawn == dict.fromkeys(conditions, per_block)


def test_the_order_follows_the_seed_and_differs_in_a_rehearsal():
    def order(seed, rehearsal=False):
        design = Design(**small_study(assignment={"seed": seed}))
        return tuple(assignment.arm_at(design, slot, rehearsal) for slot in range(1, 41))

    assert order(1) == order(1)
    assert len({order(1), order(2), order(1, rehearsal=True)}) == 3
    assert len({order(1)[start : start + 4] for start in range(0, 40, 4)}) > 2


def test_reopening_the_link_resumes_the_same_session_and_arm(launch, lab):
    launch()
    person = start_chat(lab, "5f3a9c")
    for link in ({"PROLIFIC_PID": "5f3a9c"}, {"prolific_pid": " 5F3A9C "}, {"key": person.secret}):
        again = chatting.begin(lab, enrolment.arrive(lab, link))
        assert (again.pseudonym, again.session_id) == (person.pseudonym, person.session_id)
    assert len(read(lab, results.participant_rows)) == 1


def test_a_link_copied_with_someone_elses_secret_does_not_open_their_session(launch, lab):
    launch()
    first = join(lab, "first")
    assert isinstance(enrolment.arrive(lab, {"PROLIFIC_PID": "second", "key": first.secret}), Newcomer)


def test_a_guessable_id_keeps_the_arm_but_needs_the_secret(launch, lab):
    launch(platform="sona", exits=SONA_EXIT)
    newcomer = enrolment.arrive(lab, {"id": "1234"})
    person = enrolment.consent(lab, newcomer, "mine")
    assert enrolment.consent(lab, newcomer, "mine") == person
    with pytest.raises(TurnedAway, match="needs link"):
        enrolment.consent(lab, newcomer, "another tab's")
    assert refusal(lab, {"id": "1234"}) == "needs_link"

    secret = monitoring.reissue_link(lab, person.pseudonym)
    assert refusal(lab, {"id": "1234", "key": "mine"}) == "unknown_link"
    assert enrolment.arrive(lab, {"key": secret}).pseudonym == person.pseudonym
    assert person.design.exit_for("completed", "12 34&").url.endswith("survey_code=12%2034%26")


def test_an_unexpanded_placeholder_is_a_broken_link(launch, lab):
    assert refusal(lab, {"PROLIFIC_PID": "early"}) == "closed"
    launch()
    for value in ("{{%PROLIFIC_PID%}}", "${e://Field/ResponseID}", "%SURVEY_CODE%", "", "x" * 101, "a\0b"):
        assert refusal(lab, {"PROLIFIC_PID": value}) == "broken_link"


def test_without_consent_only_a_count_is_stored(launch, lab):
    def contents():
        with lab.database.read() as connection:
            return {
                name: connection.execute(sa.select(table)).all() for name, table in metadata.tables.items()
            }

    launch()
    before = contents()
    enrolment.decline(lab, enrolment.arrive(lab, {"PROLIFIC_PID": "unwilling"}))
    assert contents() == before | {"tallies": [("example", "participant", "declined", 1)]}


def test_a_hundred_arrivals_on_two_servers_get_a_slot_each_up_to_the_sample_size(each_database, launch, lab):
    launch(sample_size=96)
    newcomers = [enrolment.arrive(lab, {"PROLIFIC_PID": f"person-{number}"}) for number in range(100)]

    def consent(number):
        try:
            return enrolment.consent((lab, other)[number % 2], newcomers[number], enrolment.new_secret())
        except TurnedAway as error:
            return error.reason

    with Lab() as other, ThreadPoolExecutor(100) as pool:
        outcomes = list(pool.map(consent, range(100)))
    people = [outcome for outcome in outcomes if outcome != "full"]
    assert sorted(person.slot for person in people) == list(range(1, 97))
    assert Counter(person.condition for person in people) == {"control": 48, "regulated": 48}


def test_a_dropouts_slot_is_filled_again_and_their_data_stay(each_database, launch, lab):
    launch(sample_size=4)
    people = [start_chat(lab, f"person-{number}") for number in range(4)]
    assert refusal(lab, {"PROLIFIC_PID": "late"}) == "full"
    path.leave(lab, people[0], "withdrew")
    leave_idle(lab, people[2], 31)
    leave_idle(lab, people[3], 29)

    assert [join(lab, name).slot for name in ("late", "later")] == [1, 3]
    assert refusal(lab, {"PROLIFIC_PID": "too-late"}) == "full"
    outcomes = Counter(row.outcome for row in read(lab, results.participant_rows))
    assert outcomes == {"in_progress": 4, "withdrew": 1, "abandoned": 1}

    back = path.resume(lab, enrolment.arrive(lab, {"PROLIFIC_PID": "person-2"}))
    assert back.slot > 4
    assert assignment.arm_at(back.design, back.slot) == back.condition == people[2].condition


def test_dropouts_keep_their_slots_if_the_rule_says_so(launch, lab):
    launch(sample_size=2, assignment={"replace_dropouts": False})
    path.leave(lab, join(lab, "one"), "withdrew")
    leave_idle(lab, join(lab, "two"), 600)
    assert refusal(lab, {"PROLIFIC_PID": "three"}) == "full"


def test_a_preview_takes_no_slot_and_stays_out_of_the_results(launch, lab):
    launch(sample_size=1)
    preview = enrolment.start_preview(lab, draft_protocol(lab.config), "regulated")
    path.skip(lab, preview)
    preview = chatting.begin(lab, path.current(lab, preview))
    assert (lab.session(preview.session_id).kind, lab.session(preview.session_id).regulation) == (
        "preview",
        "zurich",
    )
    real = join(lab, "real")
    assert real.slot == 1
    assert [row.participant for row in read(lab, results.participant_rows)] == [real.pseudonym]


def test_pausing_stops_newcomers_only(launch, lab):
    launch()
    person = start_chat(lab, "inside")
    reading = enrolment.arrive(lab, {"PROLIFIC_PID": "reading"})
    control.set_intake(lab, "example", "paused")
    assert refusal(lab, {"PROLIFIC_PID": "outside"}) == "paused"
    with pytest.raises(TurnedAway, match="paused"):
        enrolment.consent(lab, reading, "secret")
    control.set_intake(lab, "example", "closed")
    say(lab, enrolment.arrive(lab, {"PROLIFIC_PID": "inside"}), "Hello")
    assert finish(lab, person).outcome == "completed"
    log = [event.text for event in read(lab, monitoring.study_log, "example") if event.kind == "study_status"]
    assert log == ["closed", "paused", "open"]


def test_the_waiting_room_lets_people_in_by_order_of_consent(each_database, launch, lab):
    launch(most_at_once=1)
    first, second, third, fourth = (join(lab, name) for name in ("a", "b", "c", "d"))
    assert [path.wait_in_line(lab, person) for person in (fourth, third, second)] == [3, 2, 1]

    path.leave(lab, first, "withdrew")
    assert [path.wait_in_line(lab, person) for person in (third, second)] == [1, 0]
    assert path.current(lab, second).step == "chat"

    # Neither an idle participant nor someone who closed the waiting page holds up the line.
    leave_idle(lab, second, 6)
    leave_idle(lab, third, 3)
    assert path.wait_in_line(lab, fourth) == 0


def test_the_budget_pauses_intake_while_everyone_inside_can_finish(each_database, launch, lab):
    launch(token_budget=250_000, tokens_per_participant=100_000)
    first, second = start_chat(lab, "a"), start_chat(lab, "b")
    assert refusal(lab, {"PROLIFIC_PID": "c"}) == "paused"
    assert read(lab, roster.find_study, "example").status == "out_of_tokens"
    for person in (first, second):
        assert say(lab, person, "Hello").status == "ok"
    finish(lab, first)
    tokens = read(lab, capacity.tokens, read(lab, roster.find_study, "example"))
    assert tokens.used + tokens.reserved == 100_000 + lab.session(first.session_id).tokens
    assert join(lab, "c").slot == 3
