"""The Lab: a chat beside live charts."""

from contextlib import suppress
from datetime import datetime

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from cai import AgentSettings
from cai.step import position_of
from dashboard.access import require_researcher
from dashboard.chat import Transcript, deliver, message_box, reply_so_far
from dashboard.downloads import download_buttons
from dashboard.flow_diagram import show_flow
from dashboard.lab_sidebar import (
    apply_change,
    chosen_treatment,
    current_session,
    open_session,
    participant,
    show_sidebar,
)
from dashboard.session_view import RESEARCHER_NAMES, show_charts, show_transcript
from dashboard.text import plain
from study import Lab, UserError, warming
from study.records import RETRYABLE, Session
from study.treatment import Treatment

_SUGGESTIONS = {
    "You're completely wrong": "frustration",
    "That's exactly right, thank you!": "confidence",
    "asdf qwer zxcv": "confusion",
    "Let's work out together why cats purr. I can look things up for us.": "curiosity",
}
_SHOWN_TURNS = 20


def show_lab(lab: Lab) -> None:
    session = current_session(lab)
    transcript = Transcript.load(lab, session.id, records=True) if session else None
    session = transcript.session if transcript else None
    treatment = _treatment(lab, session)
    settings = treatment.settings
    warming.warm_up(settings)
    with st.sidebar:
        show_sidebar(lab, session, treatment)

    chat, instruments = st.columns([1.05, 1], gap="medium")
    with chat:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.title("Lab", anchor=False, width="stretch")
            if session:
                download_buttons(lab, [session], f"{session.participant}-{session.id}", "lab")
        notices = st.container()
        with st.container(height=520, border=True, autoscroll=False, key="lab-chat"), st.container():
            if transcript:
                slot = _show_conversation(lab, transcript)
            else:
                _show_welcome(lab, settings)
        ended = bool(session and session.ended_at)
        limit = f"Message, up to {settings.max_message_characters:,} characters"
        message_box(
            "This conversation has ended" if ended else limit, lambda text: _send(lab, text), disabled=ended
        )
        st.caption("Every message is saved as it is sent. The emotions are engineered numbers, not feelings.")
    with instruments:
        _show_instruments(settings, transcript)
    with notices:
        _offer_new_settings(lab, session)
        progress = st.empty()

    if transcript and slot and transcript.awaited is not None:
        _follow(lab, transcript, transcript.awaited, settings, slot, progress)
    with notices:
        _watch(lab, settings, session)


def _treatment(lab: Lab, session: Session | None) -> Treatment:
    if session:
        return Treatment(session.settings_hash, lab.settings(session.settings_hash))
    try:
        return chosen_treatment(lab, None)
    except UserError:
        # A model or flow that was chosen here may have left config.json since.
        st.session_state.pop("lab_choices", None)
        return chosen_treatment(lab, None)


def _session_id(lab: Lab) -> str:
    if not st.session_state.get("lab_session"):
        if not participant():
            raise UserError("Enter a participant ID in the sidebar first.")
        open_session(lab.begin(participant(), chosen_treatment(lab, None)).id)
    return str(st.session_state["lab_session"])


def _send(lab: Lab, text: str, number: int | None = None) -> None:
    lab.send(_session_id(lab), text, number)


def _show_welcome(lab: Lab, settings: AgentSettings) -> None:
    flow = settings.chosen_flow
    st.subheader("Say something and watch the agent react", anchor=False)
    if flow.by_name[flow.first_state].opening:
        st.write("In this flow the agent speaks first.")
        st.button(
            "Start the conversation", type="primary", on_click=deliver, args=("", lambda _: _session_id(lab))
        )
        return
    st.write("Type below, or try one of these:")
    for text, emotion in _SUGGESTIONS.items():
        # As turn 1, so that a double click sends it once.
        st.button(
            text,
            on_click=deliver,
            args=(text, lambda text: _send(lab, text, number=1)),
            key=f"try-{emotion}",
            wrap=True,
        )


def _show_conversation(lab: Lab, transcript: Transcript) -> DeltaGenerator | None:
    session = transcript.session
    first = max(1, session.turn_count - _SHOWN_TURNS + 1)
    if first > 1 and st.toggle("Show earlier turns", key="lab-earlier"):
        first = 1
    slot = show_transcript(lab, transcript, RESEARCHER_NAMES, first)
    if failure := transcript.failure:
        status, problem = failure
        st.error(plain(problem or RETRYABLE[status]))
        st.button(
            "Try again",
            icon=":material/refresh:",
            on_click=deliver,
            args=("", lambda _: lab.retry(session.id)),
        )
    return slot


def _show_instruments(settings: AgentSettings, transcript: Transcript | None) -> None:
    turns = transcript.turns if transcript else []
    hold = st.toggle(
        "Pause the charts", key="lab-pause", help="A chart loses its zoom when new data arrives."
    )
    if not hold:
        st.session_state["lab_charted"] = sum(turn.record is not None for turn in turns)
    charted = [turn for turn in turns if turn.record][: st.session_state.get("lab_charted")]
    show_charts(settings, charted, "lab")
    if len(settings.chosen_flow.by_name) > 1:
        st.markdown("**Flow**")
        show_flow(
            settings.chosen_flow,
            position_of(transcript.session.state, settings).state if transcript else None,
        )


def _offer_new_settings(lab: Lab, session: Session | None) -> None:
    # The session's own model or flow may be gone from config.json; then there is nothing to offer.
    with suppress(UserError):
        if session and not session.ended_at and chosen_treatment(lab, session).hash != session.settings_hash:
            st.info("The saved settings have changed. This session keeps its own until you say so.")
            st.button(
                "Use the new settings from the next message", on_click=apply_change, args=(lab, session)
            )


def _show_loading(settings: AgentSettings, place: DeltaGenerator) -> None:
    if status := warming.loading(settings):
        place.progress(status.fraction or 0.0, plain(status.message))
    else:
        place.empty()


def _follow(
    lab: Lab,
    transcript: Transcript,
    number: int,
    settings: AgentSettings,
    slot: DeltaGenerator,
    progress: DeltaGenerator,
) -> None:
    """Stream the reply, and draw again as soon as the message is appraised so that the charts move first."""
    session = transcript.session
    for text in lab.follow(session.id, number):
        reply_so_far(slot, text, RESEARCHER_NAMES)
        _show_loading(settings, progress)
        if session.state.turn < number <= lab.session(session.id).state.turn:
            break
    st.rerun()


def _watch(lab: Lab, settings: AgentSettings, session: Session | None) -> None:
    """Keep up with loading models and with other tabs."""

    @st.fragment(run_every=2)
    def watch(drawn_at: datetime | None) -> None:
        require_researcher()
        _show_loading(settings, st.empty())
        # If the database is away, the next full run says so.
        with suppress(UserError):
            if session and lab.session(session.id).updated_at != drawn_at:
                st.rerun()

    watch(session.updated_at if session else None)
