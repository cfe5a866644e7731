"""A flow as a diagram."""

from collections.abc import Iterator, Mapping
from textwrap import wrap

import streamlit as st

from cai.flows.definition import Flow, State, Transition

_LINE = "#8a8f98"
_CURRENT = 'penwidth=2.5, color="#2b86b3", fillcolor="#2b86b355"'
# Graphviz knows nothing of the theme, and Streamlit shrinks its text to 9 px.
_STYLE = "<style>.stGraphVizChart svg text { fill: currentColor; font-size: 11px; }</style>"


def show_flow(flow: Flow, current: str | None = None) -> None:
    """Outer states are dashed boxes, final states have a double line, and `current` is marked."""
    alt = f"Flow with the states {', '.join(flow.by_name)}." + (f" Now in {current}." if current else "")
    st.html(_STYLE)
    st.graphviz_chart(flow_source(flow, current), alt=alt)


def flow_source(flow: Flow, current: str | None = None) -> str:
    """The diagram in the DOT language. A researcher's names appear only inside quoted labels."""
    ids = {name: f"s{index}" for index, name in enumerate(flow.by_name)}
    lines = [
        'graph [bgcolor=transparent, compound=true, ranksep=0.25, fontname="Arial", fontsize=11]',
        f'node [shape=box, style="rounded,filled", color="{_LINE}", fillcolor="#80808022", height=0.35]',
        'node [fontname="Arial", fontsize=11]',
        f'edge [color="{_LINE}", arrowsize=0.7, fontname="Arial", fontsize=11]',
        f'start [shape=point, width=0.12, fillcolor="{_LINE}", tooltip="Start"]',
        *_states(flow.states, ids, current),
        f"start -> {ids[flow.first_state]}",
    ]
    for name, state in flow.by_name.items():
        for index, move in enumerate(state.transitions):
            order = f"{index + 1}. " if len(state.transitions) > 1 else ""
            options = [f"label={_label(_describe(move, order), left=True)}"]
            # An arrow can end at a cluster's border only if it comes from outside that cluster.
            if state.states and name not in flow.paths[move.to]:
                options.append(f"ltail=cluster_{ids[name]}")
            if flow.by_name[move.to].states and move.to not in flow.paths[name]:
                options.append(f"lhead=cluster_{ids[move.to]}")
            tail = next(inner for inner in reversed(flow.inside(name)) if not flow.by_name[inner].states)
            lines.append(f"{ids[tail]} -> {ids[flow.entry(move.to)]} [{', '.join(options)}]")
    return "digraph {\n" + "\n".join(lines) + "\n}"


def _states(states: Mapping[str, State], ids: Mapping[str, str], current: str | None) -> Iterator[str]:
    for name, state in states.items():
        title = [name + (" (now)" if name == current else "")]
        title += [f"regulation: {state.regulation}"] if state.regulation else []
        if state.states:
            yield f"subgraph cluster_{ids[name]} {{"
            yield f'graph [label={_label(title)}, labeljust=r, style="rounded,dashed", color="{_LINE}"]'
            yield from _states(state.states, ids, current)
            yield "}"
        else:
            options = [f"label={_label(title)}", f"tooltip={_label([name])}"]
            options += ["peripheries=2"] if state.final else []
            options += [_CURRENT] if name == current else []
            yield f"{ids[name]} [{', '.join(options)}]"


def _describe(move: Transition, order: str) -> list[str]:
    parts = [order + (move.when or "after any message"), *(f"and {guard}" for guard in move.guards)]
    parts += [f"→ {action.do.replace('_', ' ')} {action.store or ''}" for action in move.actions]
    return [f"  {line}" for part in parts for line in wrap(part, 24, break_long_words=False)]


def _label(lines: list[str], left: bool = False) -> str:
    escaped = (line.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") for line in lines)
    return '"' + ("\\l".join(escaped) + "\\l" if left else "\\n".join(escaped)) + '"'
