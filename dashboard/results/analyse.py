"""The Analyse page: comparisons between conditions, and what a paper must report beside them."""

from collections.abc import Sequence

import pandas as pd
import streamlit as st

from dashboard.results import checks, figures
from dashboard.results.adding import page_header
from dashboard.results.filters import View, choose_measure, choose_view
from dashboard.results.widgets import chart, interval, measure_label, number, p_value, show_table
from dashboard.text import plain
from study import Lab
from study.analysis import samples, summaries
from study.analysis.mixed_model import MixedFit, NoFit, fit_mixed_model
from study.analysis.series import CHAT
from study.analysis.statistics import compare, in_one_condition

_MANIPULATION_CHECK = (
    "The agent's emotions and behaviours are a manipulation check. Outcomes come from the participant: "
    "questionnaires, and the signals and lengths of their messages."
)


def show_analyse(lab: Lab) -> None:
    if not (datasets := page_header(lab, "Analyse")):
        return
    view = choose_view(lab, datasets)
    filtered = {
        "Trajectories": _show_trajectories,
        "Questionnaires": _show_questionnaires,
        "Mixed model": _show_mixed_model,
        "Treatment": checks.show_treatment,
        "Reply times": _show_replies,
        "Big Five": checks.show_big_five,
    }
    whole = {
        "Participant flow": checks.show_flow,
        "Exclusions": checks.show_exclusions,
        "Methods": checks.show_methods,
    }
    parts = filtered | whole
    for tab, title in zip(st.tabs(list(parts), key="analyse-tab", on_change="rerun"), parts, strict=True):
        if tab.open:
            with tab:
                if title in filtered and not view.chosen["turns"].any():
                    st.info("No session with a message matches these filters.")
                else:
                    parts[title](view)


def _show_comparison(rows: pd.DataFrame, outcomes: Sequence[str], name: str) -> None:
    if several := rows["participant"].nunique() - in_one_condition(rows)["participant"].nunique():
        st.warning(
            f"Left out of the tests, because they are in several conditions: {several:,} participants."
        )
    table = compare(rows, outcomes)
    if table.empty:
        st.info("A comparison needs two conditions with different participants.")
        return
    shown = pd.DataFrame(
        {
            "Outcome": row.outcome,
            "A": f"{row.condition_a}: {_described(row.mean_a, row.sd_a, row.n_a)}",
            "B": f"{row.condition_b}: {_described(row.mean_b, row.sd_b, row.n_b)}",
            "B − A [95%]": interval(row.difference, row.difference_low, row.difference_high),
            "Hedges' g [95%]": interval(row.g, row.g_low, row.g_high),
            "p": p_value(row.p),
            "p (Holm)": p_value(row.p_holm),
        }
        for row in table.itertuples()
    )
    show_table(shown, name, table)
    for note, untested in table[table["note"] != ""].groupby("note"):
        st.caption(plain(f"{', '.join(untested['outcome'].unique())}. {note}"))
    tested = table.dropna(subset="p")
    st.caption(
        f"Mean (SD) over participants, and Welch's test. Holm's correction covers this table's {len(tested)} "
        "tests, not other tables that you look at. Intervals are not corrected."
    )
    if len(tested):
        chart(figures.effect_figure(tested), f"{name}-effects", "Effect sizes", {"Data": lambda: tested})


def _described(mean: float, sd: float, n: int) -> str:
    return (number(mean) or "no value") + (f" ({number(sd)})" if n > 1 else "") + f", n = {n}"


def _show_trajectories(view: View) -> None:
    turns, measure = choose_measure(view)
    if measure is None:
        return
    st.caption(_MANIPULATION_CHECK)
    sessions = summaries.session_measures(turns, measure)
    _show_comparison(sessions, summaries.MEASURES, f"compare-{measure}")
    st.subheader(plain(f"{measure_label(measure)} in each session"), anchor=False)
    show_table(sessions, f"measures-{measure}")
    st.caption(
        "mssd: the mean squared change from turn to turn. inertia: the correlation of adjacent turns, which "
        "reads too low in short sessions. rise_rate and recovery_rate: the change per turn toward and back "
        "from peaks outside the session's mean ± one SD. An empty cell is undefined for that session."
    )


def _show_questionnaires(view: View) -> None:
    reports = summaries.self_reports(view.lab, view.dataset, view.chosen)
    if not (outcomes := list(reports.columns[2:])):
        st.info(
            "These participants have no questionnaire scores. Only a live study or its rehearsal asks any."
        )
        return
    later = [name for name in outcomes if not name.startswith("before:")]
    picked = st.multiselect(
        "Outcomes", outcomes, later or outcomes, help="Scores from before the chat show the arms' balance."
    )
    if picked:
        _show_comparison(reports, picked, "compare-questionnaires")
    st.subheader("Each participant's scores", anchor=False)
    show_table(reports, "scores")


def _show_mixed_model(view: View) -> None:
    turns, measure = choose_measure(view)
    if measure is None:
        return
    st.code(f"{measure} ~ condition * turn + (1 + turn | participant)", language=None, wrap_lines=True)
    values = samples.by_participant(turns).rename(columns={measure: "value"})
    fit = _fit(
        values[["participant", "condition", "turn", "value"]].astype({"participant": str, "condition": str})
    )
    if isinstance(fit, str):
        st.warning(plain(fit))
        return
    if fit.singular:
        st.warning(
            "The fit is singular: participants hardly differ in level or slope, or the two go together "
            "perfectly. Treat these tests with care, and check them against the Trajectories tab."
        )
    shown = pd.DataFrame(
        {
            "Term": row.term,
            "Estimate [95%]": interval(row.estimate, row.low, row.high),
            "SE": number(row.se),
            "t": f"t({row.df}) = {row.t:.2f}",
            "p": p_value(row.p),
            "p (Holm)": p_value(row.p_holm),
        }
        for row in fit.terms.itertuples()
    )
    show_table(shown, f"mixed-{measure}", fit.terms)
    st.caption(
        f"{fit.observations:,} turns of {fit.participants:,} participants, each in one condition, fitted "
        f"by REML in statsmodels. A level is the value at the mean turn, {fit.middle_turn:.1f}. The model "
        "assumes straight lines: look at Explore first. Holm's correction covers the differences. "
        + _MANIPULATION_CHECK
    )


@st.cache_data(
    max_entries=16, show_spinner="Fitting the model…", hash_funcs={pd.DataFrame: pd.DataFrame.to_csv}
)
def _fit(values: pd.DataFrame) -> MixedFit | str:
    # Streamlit's own hash looks at only a sample of a large table.
    try:
        return fit_mixed_model(values)
    except NoFit as reason:
        return str(reason)


def _show_replies(view: View) -> None:
    chat = view.trajectories(CHAT)
    health = summaries.reply_health(view.lab, view.dataset, view.chosen, chat)
    show_table(health.rename(columns=lambda name: name.replace("_", " ").capitalize()), "replies", health)
    st.caption(
        "Seconds from the message to the first word and to the end of clean replies. A turn that succeeded "
        "when it was tried again counts under failed calls, not under failed turns."
    )
    times = {f"chat_{name}": name for name in ("first_text_seconds", "reply_seconds")}
    if chat[list(times)].notna().any(axis=None):
        st.subheader("Did the arms wait equally long?", anchor=False)
        rows = chat.rename(columns=times).astype({"participant": str, "condition": str})
        _show_comparison(rows, list(times.values()), "compare-waiting")
