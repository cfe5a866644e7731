"""The participant's chat. A turn costs one run of the page, with few elements and few queries."""

from contextlib import suppress
from functools import partial

import streamlit as st

from dashboard.chat import Names, Transcript, chat_html, follow_reply, item_html, message_box, note
from dashboard.live import frame
from dashboard.live.helping import offer_help
from dashboard.text import plain
from study import Lab, UserError
from study.errors import StorageError
from study.lab import Refused
from study.live import chatting, path
from study.live.chatting import Chat
from study.live.roster import Participant


def show_chat(lab: Lab, person: Participant) -> None:
    design = person.design
    names = Names(*(design.say(key) for key in ("you", "agent", "researcher", "thinking")))
    last = None if st.session_state.get("whole_chat") else chatting.SHOWN_TURNS
    chat = chatting.load(lab, person, last)
    st.html(frame.heading_for(person, design.say("chat_title")) + frame.prose(design.task))
    if last and chat.session.turn_count > last:
        frame.button(
            design, "show_earlier", lambda: st.session_state.update(whole_chat=True), type="tertiary"
        )
    transcript = _transcript(chat)
    history = st.html(_html(chat, transcript, names))
    reply, prompts = st.empty(), st.container()
    offer_help(lab, person)
    was_open = not chat.limit
    if was_open:
        send = partial(chatting.send, lab, person, number=chat.session.turn_count + 1)
        message_box(design.say("placeholder"), send, partial(_explain, person))

    while transcript.awaited is not None:
        follow_reply(lab, chat.session.id, transcript.awaited, reply, names)
        chat = chatting.load(lab, person, last)
        transcript = _transcript(chat)
        history.html(_html(chat, transcript, names))
        reply.empty()
    if was_open and chat.limit:
        st.rerun()
    with prompts:
        _show_prompts(lab, chat, failed=transcript.failure is not None)
    _watch(lab, person, chat, _status(chat))


def _transcript(chat: Chat) -> Transcript:
    first = chat.turns[0].number if chat.turns else 1
    return Transcript(
        chat.session, chat.turns, [event for event in chat.events if (event.turn or 0) >= first - 1]
    )


def _html(chat: Chat, transcript: Transcript, names: Names) -> str:
    bubbles = "".join(item_html(item, names) for item in transcript.in_order())
    status = note(_status(chat)) if transcript.awaited is None else ""
    return f'<div role="log">{chat_html(bubbles + status)}</div>'


def _status(chat: Chat) -> str:
    design = chat.person.design
    if chat.limit or chat.may_finish:
        return design.say("chat_over" if chat.limit else "may_finish")
    turns = design.say("turns_needed", turns=chat.turns_needed) if chat.turns_needed else ""
    minutes = design.say("minutes_needed", minutes=chat.minutes_needed) if chat.minutes_needed else ""
    return f"{turns} {minutes}".strip()


def _explain(person: Participant, error: UserError) -> str:
    """Never the error's own words, which are for researchers."""
    reason = error.reason if isinstance(error, Refused) else ""
    keys = {
        "empty": "message_empty",
        "too_long": "message_too_long",
        "busy": "message_busy",
        "ended": "chat_over",
    }
    limit = person.protocol.treatments[person.condition].settings.max_message_characters
    return person.design.say(keys.get(reason, "not_saved"), limit=limit)


def _show_prompts(lab: Lab, chat: Chat, failed: bool) -> None:
    person, design = chat.person, chat.person.design
    frame.show_unsaved(design)
    if failed:
        offer = f" {design.say('failure_offer')}" if chat.may_give_up else ""
        st.warning(plain(design.say("reply_failed" if chat.turns else "opening_failed") + offer))
        with st.container(horizontal=True):
            if chat.limit in (None, "turn_limit"):
                frame.button(design, "try_again", partial(chatting.retry, lab, person), type="primary")
            if chat.may_give_up:
                frame.button(design, "failure_exit", partial(path.leave, lab, person, "failed"))
    if chat.mood_due:
        with st.container(border=True):
            st.markdown(plain(design.mood.text))
            with st.container(horizontal=True, gap="xsmall"):
                for value, label in enumerate(design.mood.labels, start=1):
                    rate = partial(chatting.rate_mood, lab, person, chat.mood_due, value)
                    key = f"mood-{chat.mood_due}-{value}"
                    st.button(plain(label), key=key, on_click=frame.attempt, args=(rate,))
    if chat.may_finish:
        look = "primary" if chat.limit else "secondary"
        frame.button(design, "finish_chat", partial(chatting.finish, lab, person), type=look)


@st.fragment(run_every=frame.TICK_SECONDS)
def _watch(lab: Lab, person: Participant, chat: Chat, status: str) -> None:
    """Redraw when a researcher, another tab or the clock has changed something."""
    # The first call is part of the run that has just read the chat.
    if st.session_state.get("watched") is not chat:
        st.session_state["watched"] = chat
        return
    with suppress(StorageError):
        if _status(chat) != status or chatting.pulse(lab, person) != chat.pulse:
            st.rerun()
