"""The figures of the results pages."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from cai import AgentSettings
from dashboard.charts import PALETTE, base_figure, emotion_colours, label
from dashboard.results.widgets import FAMILIES, measure_label
from dashboard.text import literal_html

MOST_LINES = 40
"""Individual lines per condition. More would hide the band, and slow the page."""

_SYMBOLS = ("circle", "square", "diamond", "triangle-up", "x", "star", "cross")
_SIGNED = [[0, "#A6611A"], [0.5, "rgba(128,128,128,0.12)"], [1, "#5E60CE"]]
_RANGES = {"emotion": (-0.03, 1.03), "detect": (-1.1, 1.1), "balance": (-1.1, 1.1), "behaviour": (-1.1, 1.1)}
_ROW = 22
_MOST_COUNTS = 32


def _styles(conditions: Sequence[str]) -> dict[str, tuple[str, str]]:
    return dict(zip(conditions, zip(cycle(PALETTE), cycle(_SYMBOLS)), strict=False))


def _stacked(panels: Sequence[tuple[int, dict[str, Any]]], last_turn: int, gap: int = 26) -> go.Figure:
    """Panels, each a height and its y axis, from the top down over one turn axis."""
    total = sum(height for height, _ in panels) + gap * (len(panels) - 1)
    figure, top = base_figure(total + 90, [1, last_turn]), total
    for index, (height, axis) in enumerate(panels, start=1):
        domain = [max(0, (top - height) / total), top / total]
        figure.update_layout(
            {f"yaxis{index}": {"domain": domain, "zeroline": False, "automargin": True} | axis}
        )
        top -= height + gap
    axis = {"anchor": f"y{len(panels)}", "range": [0.5, max(last_turn, 3) + 0.5], "showgrid": False}
    axis["title"] = {"standoff": 12}
    return figure.update_layout(xaxis=axis, margin={"t": 36, "b": 44}, showlegend=True)


def _rows_axis(names: Sequence[str]) -> dict[str, Any]:
    ticks = {"tickvals": list(range(len(names))), "ticktext": [literal_html(name) for name in names]}
    return {"range": [len(names) - 0.5, -0.5], "showgrid": False, "fixedrange": True, **ticks}


def mean_figure(
    means: pd.DataFrame, lines: pd.DataFrame, measure: str, conditions: Sequence[str]
) -> go.Figure:
    """Means with their bands, the individual `lines` behind them, and the n at each turn below."""
    styles, last = _styles(conditions), int(means["turn"].max())
    shown = dict(iter(means.groupby("condition")))
    axis = {"title": measure_label(measure), "range": _RANGES.get(measure.partition("_")[0])}
    counts = _rows_axis([f"n, {name[:18]}" for name in shown])
    figure = _stacked([(340, axis), (_ROW * len(shown), counts)], last, gap=10)
    for name, own in lines.groupby("condition"):
        own = own.sort_values(["participant", "turn"])
        # One trace with a gap after each person draws far faster than a trace each.
        gaps = np.flatnonzero(np.diff(pd.factorize(own["participant"])[0])) + 1
        x, y = (np.insert(own[column].to_numpy(float), gaps, np.nan) for column in ("turn", measure))
        line = {"color": styles[name][0], "width": 1}
        shared = {"legendgroup": name, "showlegend": False, "hoverinfo": "skip"}
        figure.add_scatter(x=x, y=y, mode="lines", line=line, opacity=0.3, **shared)
    for row, (name, own) in enumerate(shown.items()):
        colour, symbol = styles[name]
        band, shared = (
            own.dropna(subset="low"),
            {"legendgroup": name, "showlegend": False, "hoverinfo": "skip"},
        )
        figure.add_scatter(
            x=[*band["turn"], *band["turn"][::-1]],
            y=[*band["low"], *band["high"][::-1]],
            mode="none",
            fill="toself",
            fillcolor=colour,
            opacity=0.25,
            **shared,
        )
        figure.add_scatter(
            x=own["turn"].tolist(),
            y=own["mean"].tolist(),
            name=literal_html(name),
            legendgroup=name,
            mode="lines+markers",
            line={"color": colour, "width": 3},
            marker={"symbol": symbol, "size": 8},
            text=[
                f"{r.mean:.3f}" + (f" [{r.low:.3f}, {r.high:.3f}]" if r.n > 1 else "") + f", n = {r.n}"
                for r in own.itertuples()
            ],
            hovertemplate="%{text}",
        )
        counted = own.iloc[:: 1 + last // _MOST_COUNTS]
        figure.add_scatter(
            x=counted["turn"].tolist(),
            y=[row] * len(counted),
            text=counted["n"].astype(str).tolist(),
            mode="text",
            textfont={"size": 11},
            yaxis="y2",
            **shared,
        )
    return figure.update_layout(hovermode="x unified")


def session_figure(rows: pd.DataFrame, settings: AgentSettings, selected: int) -> go.Figure:
    """Emotions as lines, and below them a grid per family. `rows` come from the turn table."""
    turns, colours = rows["turn"].tolist(), emotion_colours(settings)
    named = {
        family: [name for name in rows if name.startswith(f"{family}_") and rows[name].notna().any()]
        for family in FAMILIES
    }
    emotions = named.pop("emotion")
    grids = {family: names for family, names in named.items() if names}
    panels = [(_ROW * len(names), _rows_axis(list(map(measure_label, names)))) for names in grids.values()]
    figure = _stacked([(220, {"range": _RANGES["emotion"], "dtick": 0.25}), *panels], max(turns))
    steady = {"unselected": {"marker": {"opacity": 1}}}
    for name, symbol, spare in zip(emotions, cycle(_SYMBOLS), cycle(PALETTE)):
        figure.add_scatter(
            x=turns,
            y=rows[name].tolist(),
            name=measure_label(name),
            mode="lines+markers",
            line={"color": colours.get(name.removeprefix("emotion_"), spare), "width": 2.5},
            marker={"symbol": symbol, "size": 9},
            hovertemplate="Turn %{x}: %{y:.2f}",
            **steady,
        )
    # Squares, not a heatmap, whose cells cannot be clicked.
    square = {"symbol": "square", "size": max(4, min(_ROW - 4, 520 // max(turns)))}
    for index, (family, names) in enumerate(grids.items(), start=2):
        cells = rows.melt("turn", names).dropna()
        figure.add_scatter(
            x=cells["turn"].tolist(),
            y=cells["variable"].map(names.index).tolist(),
            yaxis=f"y{index}",
            mode="markers",
            marker=square | {"color": cells["value"].tolist(), "colorscale": _SIGNED, "cmin": -1, "cmax": 1},
            hovertext=[
                f"Turn {turn}, {measure_label(name)}: {value:.2g}" for turn, name, value in cells.values
            ],
            hoverinfo="text",
            showlegend=False,
            **steady,
        )
        place = {"xref": "paper", "x": 0, "yref": f"y{index} domain", "y": 1, "yanchor": "bottom"}
        figure.add_annotation(text=f"<b>{FAMILIES[family]}</b>", showarrow=False, xanchor="left", **place)
    _shade(figure, [selected], "rgba(128,128,128,0.18)")
    return figure


def _shade(figure: go.Figure, turns: Sequence[int], colour: str) -> None:
    strip = {"type": "rect", "yref": "paper", "y0": 0, "y1": 1, "layer": "below", "line": {"width": 0}}
    figure.update_layout(shapes=[strip | {"x0": t - 0.5, "x1": t + 0.5, "fillcolor": colour} for t in turns])


def overlay_figure(
    rows: pd.DataFrame, colours: Mapping[str, str], titles: Mapping[str, str] | None = None
) -> go.Figure:
    """What happened, dotted, under the replay. `rows` has turn, and actual_ and replayed_ for each series."""
    turns = rows["turn"].tolist()
    marked = rows.loc[rows["differs"], "turn"].tolist() if "differs" in rows else []
    figure = _stacked([(320, {"range": [-0.03, 1.1], "tickvals": [0, 0.25, 0.5, 0.75, 1]})], max(turns))
    for (name, colour), symbol in zip(colours.items(), cycle(_SYMBOLS)):
        title = literal_html((titles or {}).get(name) or label(name))
        for side, style in (
            ("actual", {"mode": "lines", "line": {"color": colour, "dash": "dot"}, "showlegend": False}),
            ("replayed", {"mode": "lines+markers", "line": {"color": colour, "width": 2.5}}),
        ):
            figure.add_scatter(
                x=turns,
                y=rows[f"{side}_{name}"].tolist(),
                name=title,
                legendgroup=name,
                marker={"symbol": symbol, "size": 7},
                hovertemplate=f"%{{y:.2f}} {side}",
                **style,
            )
    if marked:
        figure.add_scatter(
            x=marked,
            y=[1.06] * len(marked),
            name="Instructions differ",
            mode="markers",
            marker={"symbol": "triangle-down", "size": 11, "color": "#888"},
            hoverinfo="name",
        )
    _shade(figure, marked, "rgba(128,128,128,0.15)")
    return figure.update_layout(hovermode="x unified")


def condition_colours(conditions: Sequence[str]) -> dict[str, str]:
    return {name: colour for name, (colour, _) in _styles(conditions).items()}


def effect_figure(comparisons: pd.DataFrame) -> go.Figure:
    """Hedges' g with its interval, for the comparisons that were tested."""
    pairs = comparisons["condition_b"] + " − " + comparisons["condition_a"]
    names = comparisons["outcome"] + (", " + pairs if pairs.nunique() > 1 else "")
    figure = base_figure(90 + 28 * len(names))
    figure.add_scatter(
        x=comparisons["g"].tolist(),
        y=list(range(len(names))),
        error_x={"array": (comparisons["g_high"] - comparisons["g"]).tolist(), "width": 0},
        mode="markers",
        marker={"size": 9, "color": PALETTE[1]},
        hovertemplate="g = %{x:.2f}<extra></extra>",
    )
    of = f": {literal_html(pairs.iloc[0])}" if pairs.nunique() == 1 else ""
    figure.add_vline(0, line={"color": "#888", "width": 1})
    figure.update_xaxes(title=f"Hedges' g with 95% interval{of}")
    return figure.update_layout(yaxis=_rows_axis(names.tolist()) | {"zeroline": False}, margin={"t": 30})
