"""Choosing who is simulated, against which conditions, and how often."""

from itertools import product
from typing import Any

import streamlit as st

from dashboard.text import plain
from study import UserError
from study.config import Config
from study.live.protocol import read_design
from study.simulation import Persona, Plan, load_personas, make_plan
from study.simulation.personas import script_from
from study.simulation.plan import MOST_TURNS, MOST_WORKERS, describe_calls, is_local

_OWN_SCRIPT, _OWN_PART = "Type a script…", "Describe a persona…"
_EMOTIONS = {"On": [True], "Off": [False], "Both": [True, False]}


def choose_plan(config: Config) -> Plan | None:
    """None while something is missing, which is then said on the page."""
    who, against = st.columns(2, gap="large")
    with who:
        name, persona = _choose_persona(config)
    with against:
        arms = _choose_arms(config)
    usual = min(persona.usual_turns, MOST_TURNS) if persona else 6
    with st.container(horizontal=True):
        sessions = st.number_input("Sessions per condition", 1, 500, 1, width=190)
        turns = st.number_input(
            "Messages per session",
            1,
            MOST_TURNS,
            usual,
            help="A script that is shorter starts over.",
            width=190,
        )
        workers = st.number_input(
            "Sessions at once",
            1,
            MOST_WORKERS,
            4,
            help="Lower this if your provider limits the rate. A local model takes one at a time.",
            width=190,
        )
    if persona is None:
        st.info("Write the script or the persona first.")
        return None
    try:
        plan = make_plan(config, name or persona, arms, sessions, turns, workers)
    except UserError as error:
        st.info(plain(str(error)))
        return None
    _show_cost(plan)
    return plan


def _choose_persona(config: Config) -> tuple[str | None, Persona | None]:
    personas = load_personas(config)
    options = [*personas, _OWN_SCRIPT, _OWN_PART]
    name = st.selectbox(
        "Simulated participant",
        options,
        options.index("gaslighter-script"),
        help="A script gives every condition the same input. The language model plays the others.",
    )
    if name == _OWN_SCRIPT:
        text = st.text_area("One message per line", height=150)
        return None, script_from(text) if text.strip() else None
    if name == _OWN_PART:
        text = st.text_area(
            "The part to play", height=150, placeholder="You are impatient and in a hurry. You…"
        )
        return None, Persona(prompt=text) if text.strip() else None
    persona = personas[name]
    st.caption(plain(persona.description))
    with st.expander("Read the script" if persona.script else "Read the part", type="compact"):
        st.text(persona.prompt or "\n".join(f"{n}. {line}" for n, line in enumerate(persona.script or (), 1)))
    return name, persona


def _choose_arms(config: Config) -> dict[str, dict[str, Any]]:
    agent = config.agent
    if st.toggle("Use the study's conditions", help="As they are set on the Study page."):
        conditions = read_design(config).conditions
        return {name: conditions[name] for name in st.multiselect("Conditions", conditions, list(conditions))}
    default = [name for name in ("baseline", "zurich") if name in agent.regulation_models]
    models = st.multiselect("Regulation models", list(agent.regulation_models), default)
    with st.container(horizontal=True):
        flows = st.multiselect("Flows", list(agent.flows), [agent.flow])
        switch = st.segmented_control(
            "Emotions", list(_EMOTIONS), default="On" if agent.emotions_enabled else "Off", required=True
        )
    emotions = _EMOTIONS[switch or "On"]
    for flow in flows:
        if fixed := [name for name, state in agent.flows[flow].by_name.items() if state.regulation]:
            st.caption(plain(f"In '{flow}', these states keep a model of their own: {', '.join(fixed)}."))
    arms = {}
    for model, flow, enabled in product(models, flows, emotions):
        parts = [model, *([flow] if len(flows) > 1 else [])]
        parts += [f"emotions {'on' if enabled else 'off'}"] if len(emotions) > 1 else []
        arms[", ".join(parts)] = {"regulation": model, "flow": flow, "emotions_enabled": enabled}
    return arms


def _show_cost(plan: Plan) -> None:
    names = ", ".join(dict.fromkeys(str(model.name) for model in plan.models))
    st.markdown(f"**{plain(describe_calls(plan.calls))}**")
    notes = [f"They go to {names}. Retries add calls, and a flow that ends early saves some."]
    if any(map(is_local, plan.models)):
        notes.append("Without a GPU, a local model can take half a minute a call.")
    if plan.persona.model and is_local(plan.persona.model):
        notes.append("A small model plays a part badly, so a script is the better choice with it.")
    st.caption(plain(" ".join(notes)))
