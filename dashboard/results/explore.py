"""The Explore page: one session in depth, or many as means per condition."""

import pandas as pd
import streamlit as st

from dashboard.chat import chat_html, item_html
from dashboard.explanation import explain_turn
from dashboard.results import figures
from dashboard.results.adding import page_header
from dashboard.results.filters import View, choose_measure, choose_session, choose_view
from dashboard.results.widgets import chart, measure_label
from dashboard.session_view import RESEARCHER_NAMES
from study import Lab
from study.analysis import samples
from study.export.turn_columns import turn_row
from study.store import queries

_MANY, _ONE = "Many sessions", "One session"


def show_explore(lab: Lab) -> None:
    if not (datasets := page_header(lab, "Explore")):
        return
    view = choose_view(lab, datasets)
    default = _MANY if len(view.everyone) > 1 else _ONE
    many, one = st.tabs([_MANY, _ONE], default=default, key="explore-tab", on_change="rerun")
    with many if many.open else one:
        (_show_many if many.open else _show_one)(view)


def _show_many(view: View) -> None:
    if view.chosen.empty:
        st.info("No session matches these filters.")
        return
    turns, measure = choose_measure(view)
    if measure is None:
        return
    people = samples.by_participant(turns)[["participant", "condition", "turn", measure]].dropna()
    means = samples.mean_trajectories(people, [measure])
    everyone = people[["participant", "condition"]].drop_duplicates()
    drawn = everyone.sample(frac=1, random_state=0).groupby("condition").head(figures.MOST_LINES)
    lines = people[people["participant"].isin(drawn["participant"])]
    chart(
        figures.mean_figure(means, lines, measure, view.conditions),
        f"mean-{measure}",
        f"Mean {measure_label(measure).lower()} per condition over turns",
        {"Means": lambda: means, "Every participant": lambda: people},
    )
    capped = f", for a random {len(drawn)} of {len(everyone):,}" if len(drawn) < len(everyone) else ""
    st.caption(
        f"Thick lines are means over all participants, bands their 95% intervals, and thin lines individuals"
        f"{capped}. A participant's several sessions are averaged first. Where n falls, later means describe "
        "only those who kept chatting. Sessions without a condition are grouped by regulation model."
    )


def _show_one(view: View) -> None:
    if (member := choose_session(view)) is None:
        return
    with view.lab.database.read() as connection:
        session = queries.load_session(connection, member.session)
        turns = queries.load_turns(connection, session.id)
    rows = pd.DataFrame([turn_row(session, turn) for turn in turns])
    key = f"explore-turn-{session.id}"
    left, right = st.columns([1.15, 1], gap="medium")
    with right:
        number = st.number_input("Turn", 1, len(turns), key=key, width=160)
        st.html(chat_html(item_html(turns[number - 1], RESEARCHER_NAMES)))
        explain_turn(view.lab, turns[number - 1])
    with left:
        st.caption("Click a point to read its turn. Squares run from brown (−1) over grey (0) to blue (1).")
        chart(
            figures.session_figure(rows, view.lab.settings(session.settings_hash), number),
            f"session-{session.id}",
            "Emotions, signals, traits and behaviours over the session's turns",
            {"Data": lambda: rows},
            on_click=lambda turn: st.session_state.update({key: turn}),
        )
