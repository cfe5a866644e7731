"""Start a simulation, watch it, and read what came of it."""

from collections import Counter
from collections.abc import Sequence

import streamlit as st

from dashboard.chat import Transcript
from dashboard.compare.setup import choose_plan
from dashboard.compare.transcripts import show_side_by_side
from dashboard.downloads import download_buttons
from dashboard.text import plain
from dashboard.treatment_view import show_treatment_check
from study import Lab
from study.records import Session
from study.simulation import Run, latest_run, start_run, stored_runs
from study.treatment_check import arm_of

_REFRESH_SECONDS = 1.5


def show_compare(lab: Lab) -> None:
    st.title("Compare", anchor=False)
    st.caption(
        "See what each condition does to a simulated participant before you pay a real one. "
        "These sessions stay out of exports and analyses unless you ask for them."
    )
    run = latest_run(lab)
    running = run is not None and not run.finished
    with st.container(border=True):
        plan = choose_plan(lab.config)
        if (
            st.button("Run", type="primary", icon=":material/play_arrow:", disabled=running or not plan)
            and plan
        ):
            start_run(lab, plan)
            st.rerun()
    if run and running:
        _watch(lab, run)
        return
    if run:
        _show_outcome(run)
    _show_stored(lab)


@st.fragment(run_every=_REFRESH_SECONDS)
def _watch(lab: Lab, run: Run) -> None:
    if run.finished:
        st.rerun()
    with st.container(horizontal=True, vertical_alignment="center"):
        doing = "Stopping after the replies that are being written." if run.stopping else run.loading
        text = (
            doing
            or f"{run.turns_done:,} of {run.total_turns:,} turns. You can leave this page and come back."
        )
        st.progress(run.turns_done / run.total_turns, plain(text))
        st.button("Stop", icon=":material/stop:", on_click=run.stop, disabled=run.stopping)
    if latest := {arm_of(session): session for session in run.sessions()}:
        show_side_by_side(
            lab, {arm: Transcript.load(lab, one.id, records=True) for arm, one in latest.items()}
        )


def _show_outcome(run: Run) -> None:
    completed, planned = sum(run.completed.values()), run.plan.total
    summary = f"{completed} of {planned} sessions were completed."
    if run.problems:
        causes = [f"{count} failed: {problem}" for problem, count in Counter(run.problems).most_common(3)]
        st.error(plain("\n".join([summary, *causes])))
    elif completed < planned:
        st.info(f"Stopped. {summary} What was said is kept.")
    else:
        st.success(summary)


def _show_stored(lab: Lab) -> None:
    runs = stored_runs(lab)
    if not runs:
        return
    with st.container(horizontal=True, vertical_alignment="bottom"):
        chosen = st.selectbox("Comparison", list(runs), format_func=lambda run: _title(run, runs[run]))
        download_buttons(lab, runs[chosen], f"simulation-{chosen}", "compare")
    transcripts, check = st.tabs(
        ["Transcripts", "Did the treatment happen?"], key="compare-tab", on_change="rerun"
    )
    if check.open:
        with check:
            show_treatment_check(lab, runs[chosen])
    else:
        with transcripts:
            _show_transcripts(lab, runs[chosen])


def _title(run: str, sessions: Sequence[Session]) -> str:
    arms = " | ".join(dict.fromkeys(map(arm_of, sessions)))
    return f"{sessions[0].created_at:%d %b %H:%M} UTC · {sessions[0].source} · {arms} · run {run}"


def _show_transcripts(lab: Lab, sessions: Sequence[Session]) -> None:
    by_arm: dict[str, list[Session]] = {}
    for session in sessions:
        by_arm.setdefault(arm_of(session), []).append(session)
    most = max(map(len, by_arm.values()))
    number = st.number_input(f"Session, of {most}", 1, most, width=190) if most > 1 else 1
    shown = {arm: own[number - 1] for arm, own in by_arm.items() if number <= len(own)}
    show_side_by_side(lab, {arm: Transcript.load(lab, one.id, records=True) for arm, one in shown.items()})
