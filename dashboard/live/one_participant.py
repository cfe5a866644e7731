"""One participant on the Monitor page: their transcript and charts, and what a researcher can do."""

from contextlib import suppress
from functools import partial

import streamlit as st

from dashboard.access import require_researcher
from dashboard.chat import Transcript
from dashboard.live import controls
from dashboard.session_view import show_charts, show_transcript
from dashboard.text import plain
from study import Lab
from study.errors import StorageError
from study.live import monitoring, path, roster
from study.live.roster import Participant

_TICK_SECONDS = 5
_SHOWN_TURNS = 30


def show_participant(lab: Lab, pseudonym: str) -> bool:
    """False if there is no such participant."""
    try:
        seen = _fingerprint(lab, pseudonym)
        with lab.database.read() as connection:
            person = roster.load_participant(connection, pseudonym)
            contacts = monitoring.contacts(connection, person)
    except roster.UnknownParticipant as error:
        st.warning(str(error))
        del st.session_state["watching"]
        return False
    with st.container(border=True):
        with st.container(horizontal=True, vertical_alignment="center"):
            st.subheader(plain(f"{person.pseudonym} · {person.condition}"), anchor=False)
            live = st.toggle("Follow live", True, help="Switch off to keep a chart's zoom.")
            st.button(
                "Back to everyone",
                icon=":material/arrow_back:",
                on_click=lambda: st.session_state.pop("watching", None),
            )
        _show_actions(lab, person)
        if contacts:
            rows = ([f"{event.created_at:%H:%M:%S}", monitoring.describe(event)] for event in contacts)
            controls.show_table(["Time (UTC)", "Between you and them"], rows)
        if person.session_id:
            _show_session(lab, person, person.session_id)
        else:
            st.caption("They have not reached the chat.")
    if live:
        _follow(lab, pseudonym, seen)
    return True


def _fingerprint(lab: Lab, pseudonym: str) -> object:
    with lab.database.read() as connection:
        person = roster.load_participant(connection, pseudonym)
        contacts = len(monitoring.contacts(connection, person))
    session = lab.session(person.session_id) if person.session_id else None
    return person.step, person.outcome, contacts, session and (session.turn_count, session.owner)


@st.fragment(run_every=_TICK_SECONDS)
def _follow(lab: Lab, pseudonym: str, seen: object) -> None:
    require_researcher()
    with suppress(StorageError):
        with suppress(roster.UnknownParticipant):
            if _fingerprint(lab, pseudonym) == seen:
                return
        st.rerun()


def _show_actions(lab: Lab, person: Participant) -> None:
    sent = st.session_state.get("messages_sent", 0)
    with st.form(f"write-{person.pseudonym}", border=False):
        with st.container(horizontal=True, vertical_alignment="bottom"):
            text = st.text_input(
                "Message, shown as the researcher's own", key=f"write-{person.pseudonym}-{sent}"
            )
            sending = st.form_submit_button("Send")

        def send() -> None:
            monitoring.send_message(lab, person.pseudonym, text)
            st.session_state["messages_sent"] = sent + 1

        if sending:
            controls.act(send)
    with st.container(horizontal=True):
        with st.popover("End session", disabled=bool(person.outcome)):
            st.write("They see the debrief and a paid exit, and cannot continue.")
            if st.button("End it now", type="primary"):
                controls.act(partial(path.leave, lab, person, "stopped"))
        with st.popover("New link"):
            st.write(
                "For someone who has lost their link. Make sure who is asking. The old link stops working."
            )
            key = f"link-{person.pseudonym}"
            if st.button("Issue a new link", type="primary"):
                controls.act(
                    lambda: st.session_state.update({key: monitoring.reissue_link(lab, person.pseudonym)})
                )
            if secret := st.session_state.get(key):
                st.code(controls.personal_link(secret), language=None, wrap_lines=True)


def _show_session(lab: Lab, person: Participant, session_id: str) -> None:
    transcript = Transcript.load(lab, session_id, records=True)
    first = max(1, transcript.session.turn_count - _SHOWN_TURNS + 1)
    words, charts = st.columns(2, gap="medium")
    with words, st.container(height=560, border=False):
        if first > 1:
            st.caption(f"The last {_SHOWN_TURNS} turns. The Sessions page has them all.")
        show_transcript(lab, transcript, first=first)
    with charts:
        show_charts(person.protocol.treatments[person.condition].settings, transcript.turns, "monitor")
