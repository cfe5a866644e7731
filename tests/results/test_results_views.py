"""Every part of the results pages draws, whatever shape the data has."""

import pytest
from streamlit.testing.v1 import AppTest

from study.analysis import exclusions, samples
from study.live.example import example_study
from study.live.rehearsal import rehearse
from study.store import queries
from tests.results.fabricating import add_session


def draw_everything(lab):
    import streamlit as st

    from dashboard.results import analyse, checks, explore, filters, what_if
    from study.analysis import samples

    parts = [
        *(explore._show_many, explore._show_one, analyse._show_trajectories, analyse._show_questionnaires),
        *(analyse._show_mixed_model, analyse._show_replies, checks.show_big_five, checks.show_flow),
        *(checks.show_exclusions, checks.show_methods),
        lambda view: what_if._show_many(view, {"gain": 1}, ["frustration"]),
    ]
    parts[st.session_state.get("part", 0)](filters.choose_view(lab, samples.datasets(lab)))


def rehearsal(lab):
    rehearse(lab, 6, lambda session, say, least, most: say("I love meeting people."))


def awkward_names(lab):
    for index, condition in enumerate(["All conditions", "Stage", "<b>a</b> $x$", "actual"] * 3):
        add_session(lab, f"*{index % 11}*", ["Hi"] * (1 + index), seed=index, condition=condition)
    exclusions.exclude(lab, add_session(lab, "pilot").id, "Pilot")
    lab.start("silent")


def never_appraised(lab):
    session = add_session(lab, "ann", ["Hi"])
    with lab.database.write() as connection:
        queries.update_turn(connection, lab.turns(session)[0], raw_record=None, status="failed")


@pytest.mark.parametrize("fill", [rehearsal, awkward_names, never_appraised])
def test_every_part_draws(lab, write_config, fill):
    write_config({"study": example_study() | {"chat": {"least_turns": 1, "most_turns": 3}}})
    fill(lab)
    assert len(samples.datasets(lab)) == 1
    for part in range(11):
        page = AppTest.from_function(draw_everything, args=(lab,), default_timeout=60)
        page.session_state["part"] = part
        page.run()
        for button in page.button:
            if button.label.startswith(("Replay", "Detect")):
                button.click().run()
        assert not page.exception, (part, page.exception[0].message, page.exception[0].stack_trace[-3:])
