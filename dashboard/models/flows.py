"""One flow: its diagram, and each state's prompts and transitions."""

import streamlit as st

from cai.flows.definition import Action, Flow, Transition
from dashboard.flow_diagram import show_flow
from dashboard.models.regulation import show_sentences
from dashboard.text import plain
from dashboard.text_table import show_table


def show_flow_details(flow: Flow) -> None:
    st.markdown(plain(flow.description))
    diagram, details = st.columns([1, 2], gap="large")
    with diagram:
        show_flow(flow)
    with details:
        for path, state in flow.walk():
            traits = {
                "outer state": state.states,
                "final": state.final,
                "forgets its history on entry": state.forget,
            }
            rows = {"Prompt": state.prompt, "Opening": state.opening, "Regulation": state.regulation}
            rows |= {f"Transition {n}": _describe(move) for n, move in enumerate(state.transitions, start=1)}
            kind = ", ".join(name for name, holds in traits.items() if holds)
            show_table([kind], {title: [text] for title, text in rows.items() if text}, " › ".join(path))
        for name, signal in flow.signals.items():
            show_sentences(name, signal)


def _describe(move: Transition) -> str:
    when = f"when {move.when}" if move.when else "after any message"
    guards = f", provided that {' and '.join(move.guards)}" if move.guards else ""
    return " ".join([f"To {move.to} {when}{guards}.", *map(_describe_action, move.actions)])


def _describe_action(action: Action) -> str:
    if action.do == "carry_history":
        return "Carries the history over."
    what = (
        "a summary" if action.do == "summarise" else ", ".join(f"“{text}”" for text in action.fields.values())
    )
    return f"Stores {what} as {action.store}. {action.prompt}".strip()
