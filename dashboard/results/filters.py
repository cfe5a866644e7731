"""The row of filters that the results pages share. A choice carries over from page to page."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
import streamlit as st

from dashboard.results.widgets import FAMILIES, measure_label, progress_bar
from dashboard.text import plain
from study import Lab
from study.analysis import samples
from study.analysis.samples import Dataset

_COMPLETION = {"All": (True, False), "Completed": (True,), "Not completed": (False,)}
_DATASET = "results-dataset"
_KEPT: dict[str, Any] = {"persist_state": "session"}


@dataclass(frozen=True)
class View:
    lab: Lab
    dataset: Dataset
    everyone: pd.DataFrame
    matching: pd.DataFrame
    """The sessions that pass the filters, excluded ones included."""

    @property
    def chosen(self) -> pd.DataFrame:
        return self.matching[self.matching["excluded_reason"].isna()]

    @property
    def conditions(self) -> list[str]:
        """Of the whole data set, so that a filter does not change their colours."""
        return sorted(self.everyone["condition"].unique())

    def trajectories(self, family: str) -> pd.DataFrame:
        with progress_bar("Preparing sessions, which happens once:") as progress:
            return samples.trajectories(self.lab, self.dataset, self.chosen, family, progress)


def show_next(dataset: Dataset) -> None:
    st.session_state[f"{_DATASET}-next"] = dataset.title


def choose_view(lab: Lab, datasets: Sequence[Dataset]) -> View:
    by_title = {dataset.title: dataset for dataset in datasets}
    if (wanted := st.session_state.pop(f"{_DATASET}-next", None)) in by_title:
        st.session_state[_DATASET] = wanted
    study, condition, participant, completion = st.columns([3, 3, 3, 2])
    dataset = by_title[study.selectbox("Study", list(by_title), key=_DATASET, **_KEPT)]
    matching = everyone = samples.members(lab, dataset)
    for column, name in ((condition, "condition"), (participant, "participant")):
        options, key = sorted(everyone[name].unique().tolist()), f"results-{name}-{dataset.title}"
        if picked := column.multiselect(name.capitalize(), options, placeholder="All", key=key, **_KEPT):
            matching = matching[matching[name].isin(picked)]
    finished = completion.selectbox(
        "Completion",
        list(_COMPLETION),
        key=f"results-completion-{dataset.title}",
        help="In a live study, completed means to the end of the study. Elsewhere, that the chat was ended.",
        **_KEPT,
    )
    view = View(lab, dataset, everyone, matching[matching["completed"].isin(_COMPLETION[finished])])
    chosen = view.chosen
    counts = (
        f"Participants: **{chosen['participant'].nunique():,}** · sessions: **{len(chosen):,}** · "
        f"turns: **{chosen['turns'].sum():,}**"
    )
    if excluded := len(view.matching) - len(chosen):
        counts += f" · excluded sessions, left out: **{excluded:,}**"
    label = "" if dataset.real else f":orange-badge[{dataset.kind.capitalize()}: not data from participants] "
    st.markdown(label + counts)
    return view


def choose_session(view: View) -> Any:
    """A row of the members, or None if no session has a message."""
    spoken = view.matching[view.matching["turns"] > 0]
    rows = {row.session: row for row in spoken.itertuples()}
    if not rows:
        st.info("No session with a message matches these filters.")
        return None

    def title(session: str) -> str:
        row = rows[session]
        return f"{row.participant} · {row.condition} · {row.turns} turns · {session[:7]}"

    row = rows[st.selectbox("Session", list(rows), format_func=title, key="results-session", **_KEPT)]
    if pd.notna(row.excluded_reason):
        st.warning(plain(f"This session is excluded from the analyses: {row.excluded_reason}"))
    return row


def choose_measure(view: View) -> tuple[pd.DataFrame, str | None]:
    """The trajectories of a family, and one of its measures if these sessions have any."""
    with st.container(horizontal=True):
        family = st.selectbox(
            "Show", list(FAMILIES), format_func=FAMILIES.__getitem__, key="results-family", width=200, **_KEPT
        )
        turns = view.trajectories(family)
        if measures := samples.measures_in(turns):
            key = f"results-measure-{family}"
            return turns, st.selectbox(
                "Measure", measures, format_func=measure_label, key=key, width=240, **_KEPT
            )
    st.info(f"These sessions have no {FAMILIES[family].lower()}.")
    return turns, None
