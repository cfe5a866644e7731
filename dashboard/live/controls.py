"""What the Study and Monitor pages share: the state of intake, its buttons, links and tables."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

import streamlit as st

from dashboard.access import require_researcher
from dashboard.text import literal_html, plain
from study import Lab, UserError
from study.live import control, roster
from study.live.roster import Status, Study

_COLOURS = {"open": "green", "closed": "gray"}
TABLE_STYLE = """<style>
.ci-table { overflow: auto; max-height: 22rem; }
.ci-table table { border-collapse: collapse; width: 100%; font-size: 0.9rem;
  font-variant-numeric: tabular-nums; }
.ci-table :is(th, td) { padding: 0.35rem 0.7rem; text-align: left; white-space: nowrap;
  border-bottom: 1px solid rgba(128, 128, 128, 0.25); }
.ci-table th { font-weight: 600; opacity: 0.75; }
</style>"""


def act(action: Callable[[], object]) -> None:
    """Run an action after a click and redraw the page, or show why it failed."""
    require_researcher()
    try:
        action()
    except UserError as error:
        st.error(plain(str(error)), icon=":material/error:")
    else:
        st.rerun()


def status_badge(study: Study) -> str:
    words = roster.STATUS_WORDS[study.status].capitalize()
    version = f"amendment {study.amendment}" if study.amendment else "as opened"
    colour = _COLOURS.get(study.status, "orange")
    return f":{colour}-badge[{words}] :gray[{version}, `{study.protocol.hash[:12]}`]"


def intake_buttons(lab: Lab, study: Study) -> None:
    """For a horizontal container."""
    choices: list[tuple[Status, str, str]] = [
        ("open", "Resume intake", "play_arrow")
        if study.status in ("paused", "closed")
        else ("paused", "Pause intake", "pause")
    ]
    if study.status != "closed":
        choices.append(("closed", "Close study", "stop"))
    for status, label, icon in choices:
        if st.button(label, icon=f":material/{icon}:", help="Those who have started can always finish."):
            act(partial(control.set_intake, lab, study.name, status))


def server_address() -> str:
    """As the researcher's browser sees it, with the base path. Called on a page that is not the first."""
    return (st.context.url or "").rstrip("/").rpartition("/")[0]


def personal_link(secret: str) -> str:
    return f"{server_address()}/participant?key={secret}"


def show_table(columns: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Plain HTML, which costs a page that ticks far less than a data frame does."""
    head = "".join(f'<th scope="col">{literal_html(name)}</th>' for name in columns)
    body = "".join(
        f"<tr>{''.join(f'<td>{literal_html(str(cell))}</td>' for cell in row)}</tr>" for row in rows
    )
    st.html(f'<div class="ci-table" tabindex="0"><table><tr>{head}</tr>{body}</table></div>')
