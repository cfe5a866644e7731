"""The participant's page: who is here, and the screen of their step. It sends nothing about the treatment."""

import logging
from contextlib import suppress
from dataclasses import replace
from functools import partial

import streamlit as st

from dashboard.chat import bubble, chat_html
from dashboard.live import frame
from dashboard.live.conversation import show_chat
from dashboard.live.exits import Farewell, show_exit
from dashboard.live.helping import offer_help
from dashboard.live.questions import show_questionnaire
from dashboard.shell import shared_lab
from dashboard.text import plain
from study import Lab, UserError
from study.errors import StorageError
from study.live import chatting, enrolment, path
from study.live.design import Design
from study.live.enrolment import Newcomer, TurnedAway
from study.live.protocol import Protocol
from study.live.roster import Participant
from study.warming import warm_up

_LONGEST_ASK_SECONDS = 45
_warmed: set[str] = set()
_log = logging.getLogger(__name__)


def participant_page() -> None:
    st.html(frame.stylesheet())
    try:
        _show(shared_lab())
    except Exception as error:  # Whatever it was, a participant gets plain words and a way on.
        _log.error("The participant's page failed. %s", error, exc_info=not isinstance(error, UserError))
        design = st.session_state.get("design")
        st.warning(plain(frame.wording(design, "unavailable")))
        st.button(plain(frame.wording(design, "try_again")), key="reload", type="primary")


def _show(lab: Lab) -> None:
    visitor = st.session_state.get("farewell") or _identify(lab)
    design = visitor.protocol.design if isinstance(visitor, Newcomer) else visitor.design
    if "design" not in st.session_state:
        st.set_page_config(page_title=design.title if design else "Study", page_icon="💬")
    st.session_state["design"] = design
    if not isinstance(visitor, Farewell):
        _warm_up(visitor.protocol)
    if isinstance(visitor, Farewell):
        show_exit(visitor)
        frame.start_at_top(visitor.name)
    elif isinstance(visitor, Newcomer):
        _ask_newcomer(lab, visitor)
        frame.start_at_top("consent")
    else:
        _show_step(lab, visitor)


def _warm_up(protocol: Protocol) -> None:
    """Every arm's models load while the first visitor reads, so that no arm's first reply is late."""
    if protocol.hash not in _warmed:
        _warmed.add(protocol.hash)
        for treatment in protocol.treatments.values():
            warm_up(treatment.settings)


def _identify(lab: Lab) -> Participant | Newcomer | Farewell:
    """After consent the secret is in the address, because an iframe has no cookies."""
    link = st.query_params.to_dict()
    known = st.session_state.get("key")
    try:
        visitor = enrolment.arrive(lab, {"key": known} if known else link)
    except TurnedAway as refusal:
        return Farewell(refusal.reason, refusal.design, refusal.platform_id)
    if isinstance(visitor, Newcomer):
        return visitor
    if not visitor.outcome and (not known or (visitor.sequence and visitor.slot is None)):
        visitor = path.resume(lab, visitor)
    st.session_state["key"] = visitor.secret
    if link.get("key") != visitor.secret:
        st.query_params["key"] = visitor.secret
    return visitor


def _show_step(lab: Lab, person: Participant) -> None:
    design = person.design
    if person.step == "chat" and not person.outcome:
        show_chat(lab, person if person.session_id else chatting.begin(lab, person))
        st.session_state["screen"] = "chat"
        _offer_skip(lab, person)
        return
    if person.outcome:
        show_exit(Farewell(person.outcome, design, path.platform_id(lab, person), person.kind == "preview"))
        _show_messages(lab, person)
    elif person.step == "consent":
        _show_consent(design, preview=True)
        with st.container(horizontal=True):
            frame.button(design, "agree", partial(path.skip, lab, person), type="primary")
            frame.button(design, "decline", partial(path.leave, lab, person, "declined"))
    else:
        if person.step == "waiting":
            _show_waiting_room(lab, person)
        elif person.step == "debrief":
            st.html(frame.heading_for(person, design.say("debrief_title")) + frame.prose(design.debrief))
            frame.button(design, "finish", partial(path.complete, lab, person), type="primary")
        else:
            show_questionnaire(lab, person)
        with st.container():
            frame.show_unsaved(design)
        if person.step != "waiting":  # The waiting room's own timer looks for them.
            st.fragment(_show_messages, run_every=frame.TICK_SECONDS)(lab, person)
        offer_help(lab, person)
        _offer_skip(lab, person)
    frame.start_at_top((person.step, person.page, person.outcome))


def _offer_skip(lab: Lab, person: Participant) -> None:
    if person.kind == "preview" and person.step != "debrief":
        frame.button(person.design, "preview_skip", partial(path.skip, lab, person), type="tertiary")


def _show_messages(lab: Lab, person: Participant) -> None:
    with suppress(StorageError):
        stored, messages = path.news(lab, person)
        if stored is None or (stored.step, stored.page, stored.outcome) != (
            person.step,
            person.page,
            person.outcome,
        ):
            st.rerun()
        if messages:
            name = person.design.say("researcher")
            st.html(chat_html("".join(bubble("researcher", name, message.text) for message in messages)))


def _show_consent(design: Design, preview: bool = False) -> None:
    title = frame.heading(design, design.say("consent_title"), ("consent", 0), preview)
    st.html(title + frame.prose(design.consent) + frame.prose(design.contact))


def _ask_newcomer(lab: Lab, newcomer: Newcomer) -> None:
    design = newcomer.protocol.design
    # Made before the click, so that a double click cannot lock someone out of their own ID.
    secret = st.session_state.setdefault("offered_key", enrolment.new_secret())

    def agree() -> None:
        typed = newcomer.platform_id or st.session_state.get("typed_id", "").strip()
        st.session_state["id_invalid"] = not enrolment.is_usable_id(typed)
        if st.session_state["id_invalid"]:
            return
        try:
            person = enrolment.consent(lab, replace(newcomer, platform_id=typed), secret)
        except TurnedAway as refusal:
            st.session_state["farewell"] = Farewell(refusal.reason, design, typed)
        else:
            st.session_state["key"] = person.secret

    def decline() -> None:
        if "farewell" not in st.session_state and "key" not in st.session_state:
            # Their refusal stands even if it cannot be counted.
            st.session_state["farewell"] = Farewell("declined", design, newcomer.platform_id)
            enrolment.decline(lab, newcomer)

    _show_consent(design)
    if not newcomer.platform_id:
        st.text_input(plain(design.say("id_label")), key="typed_id", autocomplete="off")
        if st.session_state.get("id_invalid"):
            st.warning(plain(design.say("id_invalid")))
    frame.show_unsaved(design)
    with st.container(horizontal=True):
        frame.button(design, "agree", agree, type="primary")
        frame.button(design, "decline", decline)


def _seconds_between_asks(position: int) -> int:
    """Those far back ask seldom, so that a long line does not slow the people who are chatting."""
    return 3 if position <= 3 else frame.TICK_SECONDS if position <= 20 else _LONGEST_ASK_SECONDS


def _show_waiting_room(lab: Lab, person: Participant) -> None:
    design = person.design
    st.html(frame.heading_for(person, design.say("waiting_title")))
    interval = st.session_state.get("ask_every", _LONGEST_ASK_SECONDS)

    @st.fragment(run_every=interval)
    def wait() -> None:
        try:
            position = path.wait_in_line(lab, person)
        except StorageError:
            st.warning(plain(design.say("unavailable")))
            return
        except UserError:
            position = 0
        if not position or interval != _seconds_between_asks(position):
            st.session_state["ask_every"] = _seconds_between_asks(position)
            st.rerun()
        st.html(f'<div role="status">{frame.prose(design.say("waiting", position=position))}</div>')
        _show_messages(lab, person)

    wait()
