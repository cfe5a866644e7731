"""Regulation models and flows: what each holds, and a place to write one's own."""

import streamlit as st

from dashboard.models.editor import FLOWS, MODELS, show_editor
from dashboard.models.flows import show_flow_details
from dashboard.models.regulation import show_model_details
from dashboard.text import plain
from study import Lab


def show_models(lab: Lab) -> None:
    st.title("Models", anchor=False)
    config = lab.config
    agent = config.agent
    models, flows, own = st.tabs(
        ["Regulation models", "Flows", "Write your own"], key="models-tab", on_change="rerun"
    )
    with models:
        names = list(agent.regulation_models)
        first = next(
            (name for name in [agent.regulation, *names] if agent.regulation_models[name].behaviours), None
        )
        name = st.selectbox("Regulation model", names, names.index(first or agent.regulation), width=320)
        show_model_details(agent.regulation_models[name], f"model-{name}")
    with flows:
        names = list(agent.flows)
        first = next((name for name in [agent.flow, *names] if len(agent.flows[name].by_name) > 1), None)
        name = st.selectbox("Flow", names, names.index(first or agent.flow), width=320)
        # A diagram that is drawn in a hidden tab has no size.
        if flows.open:
            show_flow_details(agent.flows[name])
    with own:
        st.caption(
            plain(
                f"What you save goes into {config.path.name}, and then appears in the Lab, Compare and Study."
            )
        )
        kind = st.radio("Write a", [MODELS.title, FLOWS.title], horizontal=True)
        show_editor(config, MODELS if kind == MODELS.title else FLOWS)
