"""Small tables of people's text."""

from collections.abc import Mapping, Sequence

import streamlit as st

from dashboard.text import literal_html

_STYLE = """<style>
.ci-table { overflow-x: auto; }
.ci-table table { border-collapse: collapse; width: 100%; font-size: 0.9rem; }
.ci-table :is(th, td) { padding: 0.35rem 0.6rem; text-align: left; vertical-align: top;
  border-bottom: 1px solid rgba(128, 128, 128, 0.25); }
.ci-table tbody th { font-weight: 400; width: 22%; min-width: 7rem; }
</style>"""


def show_table(columns: Sequence[str], rows: Mapping[str, Sequence[str]], corner: str = "") -> None:
    """A small table of literal text that wraps, which `st.table` and `st.dataframe` do not offer together."""
    head = "".join(f'<th scope="col">{literal_html(name)}</th>' for name in (corner, *columns))
    body = "".join(
        f'<tr><th scope="row">{literal_html(name)}</th>'
        + "".join(f"<td>{literal_html(cell)}</td>" for cell in cells)
        + "</tr>"
        for name, cells in rows.items()
    )
    st.html(_STYLE)
    st.html(f'<div class="ci-table"><table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table></div>')
