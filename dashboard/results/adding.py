"""Getting something to look at: imported transcripts, or a simulated demonstration."""

from typing import Any

import streamlit as st

from dashboard.access import require_researcher
from dashboard.results.filters import show_next
from dashboard.results.widgets import progress_bar
from dashboard.text import plain
from study import Lab, UserError, importing
from study.analysis import demonstration, samples
from study.analysis.samples import Dataset
from study.importing_json import import_json
from study.lab import LONGEST_ID
from study.reading import read_table
from study.simulation import latest_run, start_run
from study.simulation.plan import describe_calls, is_local

_ROLES = {
    "text": ("Message", "What the participant wrote; with a speaker column, what anyone wrote."),
    "participant": ("Participant", "Without it or a conversation column, the file is one conversation."),
    "session": ("Conversation", "Tells one participant's conversations apart."),
    "condition": ("Condition", None),
    "reply": ("Agent's reply", "The answer to the message in the same row."),
    "context": ("Agent's previous message", "What the message in the same row answers."),
    "speaker": ("Speaker", "For files in which the agent's messages have rows of their own."),
    "order": ("Turn number", "Without it, the rows are taken in the file's order."),
}
_DEMONSTRATION = Dataset("simulated", demonstration.STUDY)


def page_header(lab: Lab, title: str) -> list[Dataset]:
    """The title, and the data sets. Without any, an offer to make one."""
    with st.container(horizontal=True, vertical_alignment="center"):
        st.title(title, anchor=False)
        if st.button("Import transcripts", icon=":material/upload:"):
            _import_dialog(lab)
    if message := st.session_state.pop("results-notice", None):
        st.success(message)
    datasets = samples.datasets(lab)
    run = latest_run(lab)
    if run and not run.finished:
        _watch_run(lab)
    elif not datasets or st.session_state.get("demonstrating"):
        if run and run.problems:
            st.error(plain(f"The simulation failed. {run.problems[0]}"))
        _offer_demonstration(lab)
    return datasets


def _offer_demonstration(lab: Lab) -> None:
    st.info("No conversations yet. Chat in the Lab, run a study, import transcripts, or try a demonstration.")
    st.markdown(
        "The demonstration is a two-arm study of a calm and a reactive agent. Its sessions are labelled "
        "**simulated**, and stay out of exports unless you ask for them."
    )
    quick, full = st.columns(2, border=True)
    with quick:
        st.markdown(
            f"**Scripted messages, no replies**\n\n{2 * demonstration.SESSIONS_PER_ARM} sessions of up to "
            f"{demonstration.TURNS} turns, scored by the real detectors. No language model, no key and no "
            "cost; it takes some seconds once the detectors have loaded."
        )
        # A click elsewhere reruns the page; the flag then carries the work on where it stopped.
        if st.button("Generate a demonstration set", type="primary") or st.session_state.get("demonstrating"):
            st.session_state["demonstrating"] = True
            try:
                with st.spinner("Scoring…"), progress_bar("Session") as progress:
                    demonstration.simulate_without_replies(lab, progress)
            except UserError:
                del st.session_state["demonstrating"]
                raise
            del st.session_state["demonstrating"]
            show_next(_DEMONSTRATION)
            st.rerun()
    with full:
        plan = demonstration.plan_with_replies(lab)
        cost = (
            "The local model writes a few words a second without a GPU, so allow half an hour or more."
            if any(map(is_local, plan.models))
            else "Your provider bills them."
        )
        st.markdown(
            f"**Whole conversations**\n\nThe language model plays a gaslighter and the agent, in "
            f"{2 * plan.sessions} sessions of {plan.turns} turns. {describe_calls(plan.calls)} {cost}"
        )
        if st.button("Simulate whole conversations"):
            start_run(lab, plan, study=demonstration.STUDY)
            st.rerun()


@st.fragment(run_every=2)
def _watch_run(lab: Lab) -> None:
    require_researcher()
    run = latest_run(lab)
    if run is None or run.finished:
        st.rerun()
    with st.container(horizontal=True, vertical_alignment="bottom"):
        doing = run.loading or f"Simulating: turn {run.turns_done:,} of {run.total_turns:,}"
        st.progress(min(1.0, run.turns_done / run.total_turns), plain(doing))
        st.button("Stop", on_click=run.stop, disabled=run.stopping)


@st.dialog("Import transcripts", width="large", on_dismiss="rerun")
def _import_dialog(lab: Lab) -> None:
    require_researcher()
    file = st.file_uploader(
        "A CSV file from elsewhere, or a JSON export of this app", ["csv", "tsv", "txt", "json"]
    )
    if file is None:
        st.caption("Nothing is sent to a language model. Importing a conversation twice adds nothing.")
        return
    try:
        before = samples.datasets(lab)
        if not file.name.lower().endswith(".json"):
            done = _import_csv(lab, file.getvalue(), file.name, file.file_id)
        elif st.button("Import", type="primary"):
            with st.spinner("Checking and storing the sessions…"):
                done = import_json(lab, file.getvalue(), file.name)
        else:
            return
    except UserError as error:
        st.error(plain(str(error)))
        return
    if done:
        known = f" Already here, and left as they are: {done.known:,}." if done.known else ""
        st.session_state["results-notice"] = f"Sessions imported: {done.added:,}.{known}"
        for dataset in set(samples.datasets(lab)) - set(before):
            show_next(dataset)
        st.rerun()


def _import_csv(lab: Lab, content: bytes, name: str, key: str) -> importing.Imported | None:
    table = read_table(content, [], name)
    st.dataframe(table.head(4), hide_index=True)
    names = list(table.columns)
    guessed, places = importing.guess_columns(names), [*st.columns(4), *st.columns(4)]
    picked: dict[str, Any] = {}
    for place, (role, (title, advice)) in zip(places, _ROLES.items(), strict=True):
        # Starting from None gives the box its button for clearing.
        st.session_state.setdefault(f"{key}-{role}", guessed[role])
        picked[role] = place.selectbox(
            title, names, None, key=f"{key}-{role}", help=advice, placeholder="None"
        )
    if picked["speaker"]:
        speakers = sorted(set(table[picked["speaker"]].str.strip()))
        usual = [speaker for speaker in speakers if speaker.casefold() in importing.PARTICIPANT_WORDS]
        picked["people"] = tuple(st.multiselect("Speakers who are the participant", speakers, usual))
    left, right = st.columns(2)
    study = left.text_input("Study name", max_chars=LONGEST_ID, placeholder="Optional: keeps these apart")
    models = list(lab.config.agent.regulation_models)
    regulation = right.selectbox("Regulation model", models, models.index(lab.config.agent.regulation))
    if not picked["text"] or picked.get("people") == ():
        st.info("Say which speakers are the participant." if picked["text"] else "Choose the message column.")
        return None
    found = importing.conversations(table, importing.Columns(**picked), name)
    st.caption(
        f"Conversations: {len(found):,} · participants' messages: {sum(len(one.texts) for one in found):,}. "
        "The local detectors score them. The emotions and behaviours are those that this agent would have "
        "had; they did not shape the replies in the file."
    )
    if not st.button("Import", type="primary"):
        return None
    treatment = importing.local_treatment(lab, {"regulation": regulation})
    with progress_bar("Scoring message") as progress:
        return importing.import_conversations(lab, found, treatment, study.strip() or None, name, progress)
