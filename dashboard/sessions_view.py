"""The Sessions page: list, filter, read and download."""

from typing import Any

import streamlit as st

from dashboard.chat import Transcript, chat_html, note
from dashboard.downloads import download_buttons
from dashboard.lab_sidebar import open_session
from dashboard.session_view import show_charts, show_transcript
from dashboard.text import plain
from study import Lab
from study.records import REAL_KINDS, Session
from study.store import queries


def show_sessions(lab: Lab) -> None:
    st.title("Sessions", anchor=False)
    with lab.database.read() as connection:
        everything = queries.list_sessions(connection)[::-1]
    if not everything:
        st.info("No sessions yet. Chat in the Lab, and they appear here.")
        st.page_link("pages/lab.py", label="Go to the Lab", icon=":material/forum:")
        return
    sessions, name = _filter(everything)
    with st.container(horizontal=True, vertical_alignment="center"):
        turns = sum(session.turn_count for session in sessions)
        st.markdown(
            f"Sessions: **{len(sessions):,}** of {len(everything):,} · turns: **{turns:,}**", width="stretch"
        )
        download_buttons(lab, sessions, name, "listed")
    if not sessions:
        st.info("No session matches these filters.")
        return
    table = st.dataframe(
        [_row(session) for session in sessions],
        hide_index=True,
        height=min(320, 38 + 35 * len(sessions)),
        on_select="rerun",
        selection_mode="single-row",
        key=f"sessions-{hash(tuple(session.id for session in sessions))}",
        column_config={"Started (UTC)": st.column_config.DatetimeColumn(format="D MMM YYYY, HH:mm")},
    )
    st.caption("Tick a row to read that session.")
    _read(lab, sessions[next(iter(table.selection.rows), 0)])


def _filter(sessions: list[Session]) -> tuple[list[Session], str]:
    """The sessions that pass, and a name for their file."""
    who, kind, regulation, study = st.columns(4)
    kinds = sorted({session.kind for session in sessions})
    wanted: dict[str, list[Any]] = {
        "participant": who.multiselect(
            "Participant", sorted({s.participant for s in sessions}), placeholder="All"
        ),
        "kind": kind.multiselect(
            "Kind", kinds, [one for one in kinds if one in REAL_KINDS], placeholder="All"
        ),
        "regulation": regulation.multiselect(
            "Regulation model", sorted({s.regulation for s in sessions}), placeholder="All"
        ),
        "study": study.multiselect(
            "Study", sorted({s.study for s in sessions if s.study}), placeholder="All"
        ),
    }
    passing = [
        s
        for s in sessions
        if all(not values or getattr(s, field) in values for field, values in wanted.items())
    ]
    people = {session.participant for session in passing}
    return passing, people.pop() if len(people) == 1 else "sessions"


def _row(session: Session) -> dict[str, object]:
    return {
        "Participant": session.participant,
        "Started (UTC)": session.created_at.replace(tzinfo=None),
        "Kind": session.kind,
        "Regulation": session.regulation,
        "Turns": session.turn_count,
        "Study": session.study or "",
        "Condition": session.condition or "",
        "Ended by": session.end_reason or "",
        "Session": session.id,
    }


def _read(lab: Lab, session: Session) -> None:
    transcript = Transcript.load(lab, session.id, records=True)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.subheader(plain(f"{session.participant} · {session.created_at:%d %b %Y, %H:%M} UTC"), anchor=False)
        if (
            session.kind == "lab"
            and not session.ended_at
            and st.button("Resume in the Lab", icon=":material/forum:")
        ):
            open_session(session.id)
            st.switch_page("pages/lab.py")
        download_buttons(lab, [session], f"{session.participant}-{session.id}", "one")
    if session.excluded_reason:
        st.warning(plain(f"Excluded from analyses: {session.excluded_reason}"))
    chat, instruments = st.columns([1.05, 1], gap="medium")
    with chat, st.container(height=560, border=True, autoscroll=False):
        if slot := show_transcript(lab, transcript):
            slot.html(chat_html(note("The reply is still being written.")))
    with instruments:
        show_charts(lab.settings(session.settings_hash), transcript.turns, "read")
