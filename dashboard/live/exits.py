"""The last page of each way through the study."""

from dataclasses import dataclass
from typing import cast, get_args

import streamlit as st

from dashboard.live import frame
from dashboard.text import literal_html, plain
from study.live.design import Design, ExitName

_DEBRIEFED = ("withdrew", "failed", "stopped")


@dataclass(frozen=True)
class Farewell:
    name: str
    """An exit, or the reason why a link leads nowhere."""
    design: Design | None
    platform_id: str = ""
    preview: bool = False
    erased: bool = False


def show_exit(farewell: Farewell) -> None:
    name, design = farewell.name, farewell.design
    texts = [frame.wording(design, key) for key in (name, *(["erased"] if farewell.erased else []))]
    title = frame.wording(design, f"{name}_title")
    st.html(frame.heading(design, title, preview=farewell.preview) + frame.prose("\n\n".join(texts)))
    if design is None:
        return
    if name in _DEBRIEFED:
        st.html(f"<h2>{literal_html(design.say('debrief_title'))}</h2>{frame.prose(design.debrief)}")
    if name in get_args(ExitName):
        way_out = design.exit_for(cast(ExitName, name), farewell.platform_id)
        if way_out.code:
            code = f'<div class="ci-code">{literal_html(way_out.code)}</div>'
            st.html(f'<div class="ci-small">{literal_html(design.say("code"))}</div>{code}')
        if way_out.url:
            st.link_button(plain(design.say("return")), way_out.url, type="primary")
    if design.contact:
        st.html(frame.prose(design.contact))
