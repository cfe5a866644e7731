"""The Validation page: do the signals agree with people's labels?"""

from collections.abc import Sequence
from itertools import count

import plotly.graph_objects as go
import streamlit as st

from cai import AgentSettings
from dashboard.charts import PALETTE, base_figure, show_chart
from dashboard.text import plain
from dashboard.text_table import show_table
from study import Lab, UserError, validation
from study.export.csvfile import BOM, csv_lines
from study.reading import MAX_MEGABYTES
from study.treatment import freeze
from study.validation import LabelledSet, Result
from uai import Mode

_MODES: dict[Mode, str] = {"uai": "Local (uai)", "anchors": "Anchors only", "ai": "Language model (ai)"}
_EXAMPLE = """text,context,label
"No, I said Thursday.",So you arrive on Tuesday?,1
You have mixed up the two authors.,,1
That total is off by ten.,,1
No.,Do you own a bicycle?,0
I put in the wrong year.,,0
What should I read next?,,0
"""


def show_validation(lab: Lab) -> None:
    st.title("Validation")
    st.write("Check the signals against messages that people have labelled, ideally from your own pilot.")
    settings = lab.config.agent
    _explain_files(settings)
    uploads = st.file_uploader(
        "Labelled files", type="csv", accept_multiple_files=True, max_upload_size=MAX_MEGABYTES
    )
    left, right = st.columns([2, 1])
    modes = left.multiselect(
        "Modes to compare", list(_MODES), ["uai", "anchors"], format_func=_MODES.__getitem__
    )
    most = right.number_input("Most rows per file", min_value=10, value=300, step=100)
    sets = [
        validation.sample(validation.read_labelled(file.getvalue(), file.name, settings), most)
        for file in uploads
    ]
    if len({labelled.name for labelled in sets}) < len(sets):
        raise UserError("Two files have the same name. Remove or rename one.")
    if "ai" in modes and sets:
        calls = sum(len(labelled.rows) for labelled in sets)
        st.warning(f"This sends {calls} messages to the language model, one call each.")
    if st.button("Measure", type="primary", disabled=not (sets and modes)):
        st.session_state["validation"] = freeze(settings).hash, _measure(sets, modes, settings)
    if "validation" in st.session_state:
        measured_under, results = st.session_state["validation"]
        if measured_under != freeze(settings).hash:
            st.info("The settings have changed since these results were measured.")
        _show_results(results)


def _explain_files(settings: AgentSettings) -> None:
    with st.expander("How to prepare a file"):
        st.markdown(
            "Name it after the signal, as in `corrective__pilot.csv`. It needs the columns `text` and "
            "`label` (0 or 1, or a rating), and may have `context`, the agent's previous message."
        )
        names = sorted(name for name in validation.known_signals(settings) if "." not in name)
        st.caption(plain(f"Signals: {', '.join(names)}."))
        st.download_button(
            "Download an example", _EXAMPLE, "corrective__example.csv", "text/csv", on_click="ignore"
        )


def _measure(sets: Sequence[LabelledSet], modes: Sequence[Mode], settings: AgentSettings) -> list[Result]:
    total, done = sum(len(labelled.rows) for labelled in sets), count(1)
    bar = st.progress(0.0, "Loading the detectors")

    def tick() -> None:
        if (scored := next(done)) % 5 == 0:
            bar.progress(scored / total, f"Scored {scored} of {total}. Changing anything here stops it.")

    results = [result for labelled in sets for result in validation.measure(labelled, modes, settings, tick)]
    bar.empty()
    return results


def _table(rows: dict[str, dict[str, str]], corner: str) -> None:
    columns = list(next(iter(rows.values())))
    show_table(columns, {name: list(cells.values()) for name, cells in rows.items()}, corner)


def _show_results(results: Sequence[Result]) -> None:
    st.subheader("Agreement with the labels")
    _table(validation.side_by_side(results), "File")
    st.caption(
        "Brackets hold 95% intervals. Chance is an AUC of 0.5, or an r of 0. Expect about chance for "
        "Big Five traits against self-reports: a short chat says little about them. "
        "The crisis signal is no clinical screen."
    )
    for result in results:
        if result.fallbacks:
            name = plain(result.labelled.name)
            st.warning(
                f"{name}: the language model failed on {result.fallbacks} rows, which were scored locally."
            )
    figures = validation.summaries(results)
    content = BOM + csv_lines([list(figures.columns), *figures.to_numpy().tolist()])
    st.download_button("Download the figures", content, "validation.csv", "text/csv", on_click="ignore")

    st.subheader("One file in detail")
    name = st.selectbox("File", list(dict.fromkeys(result.labelled.name for result in results)))
    chosen = [result for result in results if result.labelled.name == name]
    _table({_MODES[result.mode]: validation.at_threshold(result) for result in chosen}, "Mode")
    st.caption("Hits and false alarms are the shares of high and of low labels that reach the threshold.")
    for column, result in zip(st.columns(len(chosen), gap="large"), chosen, strict=True):
        with column:
            st.markdown(f"**{_MODES[result.mode]}**")
            show_chart(
                _distribution(result), f"scores-{result.mode}", f"Scores by label in mode {result.mode}"
            )
            misses = {
                str(row): [miss["text"][:300], f"{miss['label']:g}", f"{miss['score']:.2f}"]
                for row, miss in result.worst_misses().iterrows()
            }
            show_table(["Worst misses", "Label", "Score"], misses, "Row")


def _distribution(result: Result) -> go.Figure:
    figure, high = base_figure(260), result.labelled.high
    lowest = -1 if result.labelled.signal.bipolar else 0
    bins = {"start": lowest, "end": 1.0001, "size": (1.0001 - lowest) / 20}
    for name, rows, colour in (("Low label", ~high, PALETTE[0]), ("High label", high, PALETTE[1])):
        figure.add_histogram(x=result.scores[rows], name=name, xbins=bins, marker_color=colour)
    figure.add_vline(result.labelled.threshold, line={"dash": "dot", "color": "#888888"})
    figure.update_xaxes(title="Score (dotted: threshold)", range=[lowest, 1], automargin=True)
    figure.update_yaxes(title="Messages", automargin=True)
    return figure
