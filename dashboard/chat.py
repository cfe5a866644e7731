"""The pieces of a chat, shared by researchers' and participants' pages. They show no internal state."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import lru_cache

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from dashboard.text import literal_html, plain, reply_html
from study import Lab, UserError
from study.records import RETRYABLE, Event, Session, Turn
from study.store import queries


@dataclass(frozen=True)
class Names:
    participant: str = "You"
    agent: str = "Agent"
    researcher: str = "Researcher"
    waiting: str = "Thinking…"


@dataclass(frozen=True)
class Transcript:
    """A session as it stood at one moment."""

    session: Session
    turns: list[Turn]
    events: list[Event]

    @classmethod
    def load(cls, lab: Lab, session_id: str, last: int | None = None, records: bool = False) -> "Transcript":
        with lab.database.read() as connection:
            session = queries.load_session(connection, session_id)
            first = max(1, session.turn_count - last + 1) if last else 1
            turns = queries.load_turns(connection, session_id, first, records)
            events = [e for e in queries.load_events(connection, session_id) if (e.turn or 0) >= first - 1]
        return cls(session, turns, events)

    @property
    def awaited(self) -> int | None:
        """The number of the turn whose reply is next; 0 for the opening."""
        pending = (turn.number for turn in self.turns if turn.status == "pending")
        return 0 if self.session.opening_due else next(pending, None)

    @property
    def failure(self) -> tuple[str, str] | None:
        """The status and problem of a last reply or opening that can be tried again."""
        outcomes = [(e.data["status"], e.data["problem"]) for e in self.events if e.kind == "opening"]
        status, problem = [("ok", None), *outcomes, *((turn.status, turn.problem) for turn in self.turns)][-1]
        can_retry = status in RETRYABLE and self.awaited is None and not self.session.ended_at
        return (status, problem or "") if can_retry else None

    def in_order(self, kinds: Collection[str] = ("opening", "researcher_message")) -> Iterator[Turn | Event]:
        """Turns, and events of the given kinds, as they happened. A failed opening is left out."""
        shown = [
            e for e in self.events if e.kind in kinds and (e.kind != "opening" or e.data["status"] == "ok")
        ]
        keyed: list[tuple[tuple[int, int], Turn | Event]] = [((turn.number, 0), turn) for turn in self.turns]
        keyed += [((event.turn or 0, event.id), event) for event in shown]
        return (item for _, item in sorted(keyed, key=lambda pair: pair[0]))


def _bubble(role: str, name: str, text: str) -> str:
    """`role` is participant, agent or researcher."""
    body = reply_html(text) if role == "agent" else literal_html(text)
    who = f'<span class="ci-who">{literal_html(name)}</span>'
    return f'<div class="ci-bubble ci-{role}">{who}<div class="ci-text" dir="auto">{body}</div></div>'


# A growing reply goes round the cache, so that its frames do not push finished messages out.
bubble = lru_cache(maxsize=10_000)(_bubble)


def note(text: str) -> str:
    return f'<div class="ci-note">{literal_html(text)}</div>'


def item_html(item: Turn | Event, names: Names) -> str:
    """A turn's message with its reply once that has ended, or an event."""
    if isinstance(item, Turn):
        replied = item.reply and item.status != "pending"
        return bubble("participant", names.participant, item.text) + (
            bubble("agent", names.agent, item.reply) if replied else ""
        )
    if item.kind == "opening":
        return bubble("agent", names.agent, item.text)
    if item.kind == "researcher_message":
        return bubble("researcher", names.researcher, item.text)
    return note(": ".join(filter(None, [item.kind.replace("_", " ").capitalize(), item.text])))


def chat_html(inner: str) -> str:
    return f'<div class="ci-chat">{inner}</div>'


def reply_so_far(slot: DeltaGenerator, text: str, names: Names) -> None:
    waiting = f'<div class="ci-bubble ci-agent ci-waiting" role="status">{literal_html(names.waiting)}</div>'
    slot.html(chat_html(_bubble("agent", names.agent, text) if text else waiting))


def follow_reply(lab: Lab, session_id: str, number: int, slot: DeltaGenerator, names: Names) -> None:
    """Show a reply as it grows, until its turn ends. A click interrupts the watching, never the reply."""
    for text in lab.follow(session_id, number):
        reply_so_far(slot, text, names)


def deliver(text: str, send: Callable[[str], object], explain: Callable[[UserError], str] = str) -> None:
    """Send from a callback. A refused message goes back into the box, with the reason above it."""
    try:
        send(text)
    except UserError as error:
        st.session_state["refusal"] = explain(error)
        st.session_state["message"] = text
    else:
        st.session_state.pop("refusal", None)


def message_box(
    placeholder: str,
    send: Callable[[str], object],
    explain: Callable[[UserError], str] = str,
    disabled: bool = False,
) -> None:
    """`send` runs before the page is drawn, so the message is stored first."""
    notice = st.empty()
    if refusal := st.session_state.get("refusal"):
        notice.warning(plain(refusal), icon=":material/block:")
    # No max_chars: with it, Streamlit drops a long paste without a word.
    st.chat_input(
        placeholder,
        key="message",
        disabled=disabled,
        on_submit=lambda: deliver(st.session_state["message"] or "", send, explain),
    )
