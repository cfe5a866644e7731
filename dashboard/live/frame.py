"""What the participant's screens share: the heading, researchers' prose, and acting on a click."""

import logging
import re
from collections.abc import Callable
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any

import streamlit as st
from markdown_it import MarkdownIt

from dashboard.text import literal_html, plain
from study import UserError
from study.live import path
from study.live.design import Design, default_wording
from study.live.roster import Participant

TICK_SECONDS = 15
"""How often an idle page looks for a researcher's message."""

_ORDINARY = re.compile(r"(?!.*www\.)(?:[^\x00-\x7f]|[A-Za-z0-9 ,.;?!'\"()/%]|-(?!-))+")
_log = logging.getLogger(__name__)
_markdown = MarkdownIt("commonmark", {"html": False, "breaks": True}).enable("table")


@cache
def stylesheet() -> str:
    sheets = (files("dashboard") / "style.css", files("dashboard.live") / "participant.css")
    return f"<style>{''.join(sheet.read_text(encoding='utf-8') for sheet in sheets)}</style>"


@lru_cache(maxsize=256)
def prose(text: str) -> str:
    """A researcher's Markdown. Streamlit's own would turn "$5 or $10" into a formula."""
    html = _markdown.render(text).replace("<a href=", '<a target="_blank" rel="noopener noreferrer" href=')
    return f'<div class="ci-prose" dir="auto">{html}</div>' if text else ""


def label(text: str) -> str:
    """Screen readers get a field's label unrendered, so ordinary sentences go without escapes."""
    return text if _ORDINARY.fullmatch(text) else plain(text)


def wording(design: Design | None, key: str) -> str:
    return (design.wording if design else default_wording())[key]


def heading(
    design: Design | None, title: str, place: tuple[str, int] | None = None, preview: bool = False
) -> str:
    """`place` is a (step, page) of the route; without it there is no progress bar."""
    html = f'<div class="ci-banner">{literal_html(wording(design, "preview"))}</div>' if preview else ""
    if design and place:
        steps = path.route(design)
        step = steps.index(place) + 1 if place in steps else 1
        progress = literal_html(design.say("progress", step=step, steps=len(steps)))
        html += (
            f'<div class="ci-top"><span>{literal_html(design.title)}</span><span>{progress}</span></div>'
            f'<div class="ci-progress" role="progressbar" aria-label="{progress}" aria-valuemin="0" '
            f'aria-valuenow="{step}" aria-valuemax="{len(steps)}">'
            f'<div style="width:{100 * step // len(steps)}%"></div></div>'
        )
    return html + (f'<h1 dir="auto">{literal_html(title)}</h1>' if title else "")


def heading_for(person: Participant, title: str) -> str:
    return heading(person.design, title, (person.step, person.page), person.kind == "preview")


def attempt(action: Callable[[], object]) -> None:
    """For a callback. If it fails, the page stays where it is and says that nothing was saved."""
    try:
        action()
    except UserError as error:
        _log.warning("A participant's action was not saved. %s", error)
        st.session_state["not_saved"] = True


def button(design: Design, name: str, action: Callable[[], object], **options: Any) -> None:
    """`name` is both the label's key in the wording and the widget's key."""
    st.button(plain(design.say(name)), key=name, on_click=attempt, args=(action,), **options)


def show_unsaved(design: Design) -> None:
    if st.session_state.pop("not_saved", False):
        st.error(plain(design.say("not_saved")))


def start_at_top(screen: object) -> None:
    """Streamlit keeps the scroll position and drops the focus when one screen replaces another."""
    if st.session_state.setdefault("screen", screen) != screen:
        st.session_state["screen"] = screen
        count = st.session_state["screens"] = st.session_state.get("screens", 0) + 1
        st.html(
            f"<script>/* {count} */ setTimeout(() => {{ const title = document.querySelector('h1');"
            "if (title) { title.tabIndex = -1; title.focus({preventScroll: true}); }"
            "document.querySelector('[data-testid=stMain]')?.scrollTo(0, 0); }, 50)</script>",
            unsafe_allow_javascript=True,
        )
