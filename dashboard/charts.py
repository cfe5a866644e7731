"""Plotly figures of one session. They use graph_objects, which costs half of what plotly.express does."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import cycle

import plotly.graph_objects as go
import streamlit as st

from cai import AgentSettings, Step
from dashboard.text import literal_html

PALETTE = ("#56B4E9", "#7E57C2", "#999933", "#882255", "#44AA99", "#888888")
"""Colour-blind-safe, and apart from the shipped emotions' colours: for further emotions and other series."""

_NEGATIVE, _NEUTRAL, _POSITIVE = "#A6611A", "rgba(128,128,128,0.15)", "#5E60CE"
_SYMBOLS = ("circle", "square", "diamond", "triangle-up", "x", "star", "cross")

Steps = Mapping[int, Step]
"""By turn number."""


def emotion_colours(settings: AgentSettings) -> dict[str, str]:
    spare = cycle(PALETTE)
    return {name: emotion.colour or next(spare) for name, emotion in settings.emotions.items()}


def label(name: str) -> str:
    return name.replace("_", " ").capitalize()


def show_chart(figure: go.Figure, key: str, alt: str) -> None:
    hidden = ["lasso2d", "select2d", "autoScale2d", "zoomIn2d", "zoomOut2d"]
    config = {"displaylogo": False, "modeBarButtonsToRemove": hidden}
    st.plotly_chart(figure, key=key, alt=alt, config=config, height=figure.layout.height or "content")


def base_figure(height: int, turns: Iterable[int] = ()) -> go.Figure:
    """With `turns`, the x axis counts them."""
    figure = go.Figure(
        layout={
            "height": height,
            "margin": {"l": 0, "r": 8, "t": 8, "b": 0},
            "legend": {"orientation": "h", "y": 1.02, "yanchor": "bottom", "x": 0},
            "paper_bgcolor": "rgba(0,0,0,0)",
            "plot_bgcolor": "rgba(0,0,0,0)",
        }
    )
    if numbers := list(turns):
        span = max(numbers) - min(numbers)
        figure.update_xaxes(title={"text": "Turn", "standoff": 4}, dtick=max(1, span // 8), zeroline=False)
    return figure


def thresholds(settings: AgentSettings) -> list[tuple[str, str, str, float]]:
    """Each rule's name, emotion, side and threshold."""
    return [
        (name, rule.emotion, side, value)
        for name, rule in settings.rules.items()
        for side, value in (("above", rule.above), ("below", rule.below))
        if value is not None
    ]


def emotion_levels(settings: AgentSettings, levels: Mapping[str, float]) -> go.Figure:
    colours = emotion_colours(settings)
    values = [levels.get(name, emotion.rest) for name, emotion in settings.emotions.items()]
    rows = {name: f"{label(name)}  <b>{value:.2f}</b> " for name, value in zip(colours, values, strict=True)}
    marks = thresholds(settings)
    figure = base_figure(30 + 26 * len(rows))
    figure.add_bar(
        x=values,
        y=list(rows.values()),
        orientation="h",
        marker_color=list(colours.values()),
        hoverinfo="skip",
    )
    figure.add_scatter(
        x=[value for *_, value in marks],
        y=[rows[emotion] for _, emotion, *_ in marks],
        mode="markers",
        marker={"symbol": "line-ns", "size": 15, "line": {"width": 2, "color": "#888"}},
        hovertext=[f"Rule '{name}' fires {side} {value:g}" for name, _, side, value in marks],
        hoverinfo="text",
    )
    figure.update_layout(showlegend=False, bargap=0.4)
    figure.update_xaxes(range=[0, 1.02], dtick=0.25, showgrid=True, fixedrange=True)
    return figure.update_yaxes(autorange="reversed", fixedrange=True)


def emotion_trajectories(settings: AgentSettings, steps: Steps) -> go.Figure:
    """Turn 0 is the resting state. Dotted lines are rule thresholds, and hide with their emotion."""
    colours = emotion_colours(settings)
    first = next(iter(steps.values())).emotions_before if steps else {}
    last = max([4, *steps])
    figure = base_figure(300, [0, last])
    for (name, colour), symbol in zip(colours.items(), cycle(_SYMBOLS)):
        figure.add_scatter(
            x=[0, *steps],
            y=[
                first.get(name, settings.emotions[name].rest),
                *(step.emotions.get(name) for step in steps.values()),
            ],
            name=label(name),
            legendgroup=name,
            mode="lines+markers",
            line={"color": colour, "width": 2.5},
            marker={"symbol": symbol, "size": 7},
            hovertemplate="%{y:.2f}",
        )
    marks = thresholds(settings)
    for index, (name, emotion, _, value) in enumerate(marks):
        # Each emotion has its own place along the line for its rules' names, so that none overlap.
        place = last * (1 - 0.8 * list(colours).index(emotion) / len(colours))
        taken = sum(abs(other[3] - value) < 0.01 for other in marks[:index])
        figure.add_scatter(
            x=[0, place, last],
            y=[value] * 3,
            legendgroup=emotion,
            showlegend=False,
            mode="lines+text",
            text=["", name, ""],
            textposition="bottom left",
            textfont={"size": 11, "color": colours[emotion]},
            line={"color": colours[emotion], "width": 1, "dash": "dash" if taken % 2 else "dot"},
            opacity=0.9,
            hoverinfo="skip",
        )
    figure.update_layout(hovermode="x unified")
    figure.update_xaxes(range=[-0.02 * last, 1.02 * last])
    return figure.update_yaxes(range=[-0.04, 1.04], dtick=0.25, showgrid=False)


def sign_grid(
    rows: Mapping[str, Sequence[float | None]], turns: Sequence[int], words: Mapping[str, Sequence[str]]
) -> go.Figure:
    """Values of -1, 0 and 1 over turns. `words` names the three for each row."""
    figure = base_figure(55 + 27 * len(rows), turns)
    figure.add_heatmap(
        x=list(turns),
        y=[literal_html(row) for row in rows],
        z=[list(values) for values in rows.values()],
        text=[[{1: "+", -1: "−"}.get(int(value or 0), "") for value in values] for values in rows.values()],
        texttemplate="%{text}",
        textfont={"color": "white", "size": 14},
        customdata=[
            ["" if value is None else literal_html(words[row][int(value) + 1]) for value in values]
            for row, values in rows.items()
        ],
        hovertemplate="Turn %{x}: %{customdata}<extra></extra>",
        colorscale=[[0, _NEGATIVE], [0.5, _NEUTRAL], [1, _POSITIVE]],
        zmin=-1,
        zmax=1,
        xgap=3,
        ygap=3,
        showscale=False,
    )
    figure.update_xaxes(range=[min(turns) - 0.5, max([*turns, min(turns) + 4]) + 0.5], showgrid=False)
    return figure.update_yaxes(autorange="reversed", showgrid=False, fixedrange=True)


def lines(rows: Mapping[str, Sequence[float | None]], turns: Sequence[int]) -> go.Figure:
    figure = base_figure(220, turns)
    for (name, values), colour, symbol in zip(rows.items(), cycle(PALETTE), cycle(_SYMBOLS)):
        figure.add_scatter(
            x=list(turns),
            y=list(values),
            name=literal_html(name),
            mode="lines+markers",
            line={"color": colour},
            marker={"symbol": symbol, "size": 7},
        )
    figure.update_layout(hovermode="x unified", showlegend=True)
    return figure.update_xaxes(range=[min(turns) - 0.5, max([*turns, min(turns) + 4]) + 0.5])
