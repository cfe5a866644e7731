"""Calling for help and withdrawing. It is a dialog, so that a half-filled questionnaire stays as it is."""

import logging

import streamlit as st

from dashboard.live import frame
from dashboard.live.exits import Farewell
from dashboard.text import literal_html, plain
from study import Lab
from study.live import erasure, path
from study.live.questionnaires import LONGEST_ANSWER
from study.live.roster import Participant

_log = logging.getLogger(__name__)


def offer_help(lab: Lab, person: Participant) -> None:
    design = person.design
    frame.button(
        design, "help", lambda: st.session_state.update(helping=True), type="tertiary", icon=":material/help:"
    )
    if st.session_state.get("helping"):
        st.dialog(plain(design.say("help_title")), on_dismiss=_close)(_show)(lab, person)


def _close() -> None:
    st.session_state["helping"] = False


def _show(lab: Lab, person: Participant) -> None:
    design = person.design
    if not st.session_state["helping"]:
        st.rerun()

    def call() -> None:
        try:
            path.call_for_help(lab, person, st.session_state["help_text"])
        except path.Unanswered:
            st.session_state["help_notice"] = design.say("answer_too_long", limit=LONGEST_ANSWER)
        else:
            st.session_state.update(help_notice=design.say("help_sent"), help_text="")

    texts = (design.support_message or "", design.contact, design.say("keep_link"))
    st.html("".join(map(frame.prose, texts)))
    frame.show_unsaved(design)
    with st.form("help-form"):
        st.text_area(frame.label(design.say("help_label")), key="help_text")
        label = plain(design.say("help_send"))
        st.form_submit_button(label, key="help_send", on_click=frame.attempt, args=(call,))
        if notice := st.session_state.pop("help_notice", None):
            st.info(plain(notice))
    frame.button(design, "back", _close, type="primary")
    with st.form("withdraw-form"):
        st.html(
            f"<strong>{literal_html(design.say('withdraw_title'))}</strong>{frame.prose(design.say('withdraw'))}"
        )
        st.checkbox(plain(design.say("withdraw_erase")), key="withdraw_erase")
        label = plain(design.say("withdraw_confirm"))
        st.form_submit_button(
            label, key="withdraw", on_click=frame.attempt, args=(lambda: _withdraw(lab, person),)
        )


def _withdraw(lab: Lab, person: Participant) -> None:
    if st.session_state["withdraw_erase"]:
        platform_id = path.platform_id(lab, person)
        try:
            erasure.erase(lab, [person.pseudonym], rewrite=False)
        except erasure.NotScrubbed as error:  # The Monitor asks the researcher to finish it.
            _log.error("A participant withdrew with erasure. %s", error)
        preview = person.kind == "preview"
        st.session_state["farewell"] = Farewell("withdrew", person.design, platform_id, preview, erased=True)
    else:
        path.leave(lab, person, "withdrew")
    _close()
