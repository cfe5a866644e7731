"""The What if page: stored conversations replayed under other settings."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd
import streamlit as st

from dashboard.charts import emotion_colours, label
from dashboard.results import figures
from dashboard.results.adding import page_header
from dashboard.results.filters import View, choose_session, choose_view
from dashboard.results.what_if_controls import Controls
from dashboard.results.widgets import chart, progress_bar, show_table
from dashboard.text import plain
from dashboard.text_table import show_table as show_wrapped
from study import Lab, UserError
from study.analysis.what_if import ReplayedTurn, WhatIf

_MOST_LISTED = 100


def show_what_if(lab: Lab) -> None:
    if not (datasets := page_header(lab, "What if")):
        return
    view = choose_view(lab, datasets)
    st.info(
        "The participant's messages are held fixed, and no language model is called. A replay shows what the "
        "agent would have been told. A real person would have answered other replies differently."
    )
    left, right = st.columns([1, 2.6], gap="medium")
    with right:
        if (member := choose_session(view)) is None:
            return
    settings = lab.settings(member.settings_hash)
    with left:
        key = f"what-if-{st.session_state.get('what-if-resets', 0)}-{member.settings_hash}"
        changes = Controls(settings, lab.config.agent, key).draw()
        st.button("Reset", on_click=_reset, disabled=not changes, icon=":material/undo:")
    with right:
        st.caption(
            plain(f"Changed: {'; '.join(_described(changes))}" if changes else "Nothing is changed yet.")
        )
        one, many = st.tabs(
            ["This session", "All that match the filters"], key="what-if-tab", on_change="rerun"
        )
        with one if one.open else many:
            try:
                if one.open:
                    _show_one(lab, member, changes, emotion_colours(settings))
                else:
                    _show_many(view, changes, list(settings.emotions))
            except UserError as error:
                st.error(plain(str(error)))


def _reset() -> None:
    st.session_state["what-if-resets"] = st.session_state.get("what-if-resets", 0) + 1


def _described(changes: Mapping[str, Any], place: str = "") -> Iterator[str]:
    for name, value in changes.items():
        if isinstance(value, Mapping):
            yield from _described(value, f"{place}{name}.")
        else:
            yield f"{place}{name}" + ("" if isinstance(value, list) else f" = {value}")


def _rows(turns: Sequence[ReplayedTurn], **labels: str) -> list[dict[str, Any]]:
    return [
        labels
        | {"turn": turn.number, "differs": turn.differs}
        | {f"actual_{name}": level for name, level in turn.actual.emotions.items()}
        | {f"replayed_{name}": level for name, level in turn.replayed.emotions.items()}
        for turn in turns
    ]


def _note_rescored(names: set[str]) -> None:
    if names:
        st.caption(
            plain(
                f"Scored anew by the local detector: {', '.join(sorted(names))}. If the language model "
                "scored these at the time, part of any difference is the detector's. The rest is as recorded."
            )
        )


def _show_one(lab: Lab, member: Any, changes: dict[str, Any], colours: Mapping[str, str]) -> None:
    with st.spinner("Replaying…"):
        turns = WhatIf(lab, changes).replay(member.session)
    if not turns:
        st.info("None of this session's messages has been appraised.")
        return
    rows = pd.DataFrame(_rows(turns, session=member.session)).assign(
        text=[turn.text for turn in turns],
        actual_instructions=["\n".join(turn.actual_instructions) for turn in turns],
        replayed_instructions=["\n".join(turn.replayed_instructions) for turn in turns],
    )
    differing = [turn for turn in turns if turn.differs]
    st.markdown(f"The instructions would have differed on **{len(differing)} of {len(turns)}** turns.")
    figure = figures.overlay_figure(
        rows, {name: colours[name] for name in colours if f"actual_{name}" in rows}
    )
    chart(figure, "what-if", "Emotions as they were and as replayed", {"Data": lambda: rows})
    st.caption("Dotted: what happened. Solid: the replay. Shaded: turns with other instructions.")
    _note_rescored({name for turn in turns for name in turn.rescored})

    def only_in(these: Sequence[str], not_in: Sequence[str]) -> str:
        return " ".join(text for text in these if text not in not_in) or "–"

    if differing:
        listed = {
            str(turn.number): [
                turn.text,
                only_in(turn.actual_instructions, turn.replayed_instructions),
                only_in(turn.replayed_instructions, turn.actual_instructions),
            ]
            for turn in differing[:_MOST_LISTED]
        }
        show_wrapped(["Message", "No longer told", "Told instead"], listed, "Turn")
    if len(differing) > _MOST_LISTED:
        st.caption(f"The first {_MOST_LISTED} are listed; the data has them all.")


def _show_many(view: View, changes: dict[str, Any], emotions: Sequence[str]) -> None:
    chosen = view.chosen
    asked = hash((json.dumps(changes), *chosen["session"], *chosen["turns"]))
    st.caption("The changes are laid over each session's own settings.")
    if st.session_state.get("what-if-many", (None,))[0] != asked:
        if not st.button(f"Replay {len(chosen):,} sessions", type="primary", disabled=chosen.empty):
            return
        what_if, found, names = WhatIf(view.lab, changes), [], set[str]()
        with progress_bar("Session") as progress:
            for done, row in enumerate(chosen.itertuples(), start=1):
                turns = what_if.replay(row.session)
                found += _rows(
                    turns, session=row.session, participant=row.participant, condition=row.condition
                )
                names.update(name for turn in turns for name in turn.rescored)
                progress(done, len(chosen))
        st.session_state["what-if-many"] = (asked, pd.DataFrame(found), names)
    _, rows, rescored = st.session_state["what-if-many"]
    if not (present := [name for name in emotions if f"actual_{name}" in rows]):
        st.info("None of these sessions' messages has been appraised.")
        return
    sessions = rows.groupby(["condition", "session"])["differs"].agg(["size", "sum", "any"])
    totals = {"Sessions": ("size", "size"), "Sessions that differ": ("any", "sum")}
    totals |= {"Turns": ("size", "sum"), "Turns that differ": ("sum", "sum")}
    show_table(
        sessions.groupby("condition").agg(**totals).rename_axis("Condition").reset_index(), "what-if-counts"
    )
    emotion = st.selectbox("Emotion", present, format_func=label, width=240)
    sides = {f"actual_{emotion}": "actual", f"replayed_{emotion}": "replayed"}
    people = (
        rows.rename(columns=sides).groupby(["condition", "turn", "participant"])[list(sides.values())].mean()
    )
    means = people.groupby(["condition", "turn"]).mean()
    wide = means.unstack("condition")
    colours = {
        name: colour
        for name, colour in figures.condition_colours(view.conditions).items()
        if name in wide["actual"]
    }
    wide.columns = [f"{side}_{condition}" for side, condition in wide.columns]
    figure = figures.overlay_figure(wide.reset_index(), colours, {name: name for name in colours})
    data = {"Means": means.reset_index, "Every turn": lambda: rows}
    chart(figure, f"what-if-{emotion}", f"Mean {emotion} as it was and as replayed", data)
    st.caption("Means over participants. Dotted: what happened. Solid: the replay.")
    _note_rescored(rescored)
