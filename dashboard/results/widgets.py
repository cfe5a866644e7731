"""What the results pages share: progress, and charts and tables that can be downloaded."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.resources import files
from string import Template
from typing import Any

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from dashboard.charts import label
from study.analysis.samples import Progress
from study.export.csvfile import BOM, csv_table

FAMILIES = {
    "emotion": "Emotions",
    "signal": "Signals",
    "detect": "Detected traits",
    "balance": "Needs",
    "behaviour": "Behaviours",
    "chat": "Lengths and times",
}
_SAVE_FIGURE = Template(files("dashboard.results").joinpath("save_figure.txt").read_text(encoding="utf-8"))


def measure_label(measure: str) -> str:
    return label(measure.partition("_")[2])


@contextmanager
def progress_bar(text: str) -> Iterator[Progress]:
    """Appears with the first report, so quick work shows none."""
    slot = st.empty()

    def report(done: int, total: int) -> None:
        slot.progress(done / total, f"{text} {done:,} of {total:,}")

    yield report
    slot.empty()


def download_data(title: str, data: Callable[[], pd.DataFrame], name: str) -> None:
    def content() -> bytes:
        table = data().astype(object)
        rows = table.where(table.notna(), None).to_dict("records")
        return (BOM + csv_table(list(table.columns), rows)).encode()

    st.download_button(
        title,
        content,
        f"{name}.csv",
        "text/csv",
        key=f"{name}-{title}",
        icon=":material/download:",
        type="tertiary",
        on_click="ignore",
    )


def chart(
    figure: go.Figure,
    name: str,
    alt: str,
    data: dict[str, Callable[[], pd.DataFrame]],
    on_click: Callable[[int], None] | None = None,
) -> None:
    """`data` names a download for each table behind the figure. `on_click` hears a point's turn."""
    name = re.sub(r"[^A-Za-z0-9_-]", "-", name)

    def clicked() -> None:
        if on_click and (points := st.session_state[name]["selection"]["points"]):
            on_click(int(points[-1]["x"]))

    events: dict[str, Any] = {"on_select": clicked, "selection_mode": "points"} if on_click else {}
    config = {"displayModeBar": False}
    st.plotly_chart(figure, key=name, alt=alt, config=config, height=figure.layout.height, **events)
    with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
        # The browser draws the file, so that the server needs no image library.
        st.html(_SAVE_FIGURE.substitute(name=name), width="content", unsafe_allow_javascript=True)
        for index, (title, table) in enumerate(data.items()):
            download_data(f"{title} (CSV)", table, f"{name}-{index + 1}" if index else name)


def show_table(shown: pd.DataFrame, name: str, data: pd.DataFrame | None = None) -> None:
    """`data` is what downloads, if `shown` has been rounded or joined for reading."""
    numbers = {name: st.column_config.NumberColumn(format="%.3f") for name in shown.select_dtypes(float)}
    height: Any = "content" if len(shown) <= 20 else 400
    st.dataframe(shown, hide_index=True, column_config=numbers, height=height, placeholder="")
    download_data("Table (CSV)", lambda: shown if data is None else data, name)


def number(value: float) -> str:
    """Three decimals, or two digits for what would round to nothing."""
    if pd.isna(value):
        return ""
    return f"{value:.2g}" if 1e-9 < abs(value) < 0.01 else f"{round(value, 3) + 0.0:.3f}"


def interval(value: float, low: float, high: float) -> str:
    return number(value) + ("" if pd.isna(low) else f" [{number(low)}, {number(high)}]")


def p_value(p: float) -> str:
    return "" if pd.isna(p) else "< .001" if p < 0.001 else f"{p:.3f}".removeprefix("0")
