"""One regulation model: its detections, formulas and prompts, and a trial with detections set by hand."""

import streamlit as st

from dashboard.charts import label
from dashboard.text import plain
from dashboard.text_table import show_table
from regulation import Regulation, RegulationModel, regulate
from uai import Signal

_BALANCES = {1: "excess", -1: "deficit", 0: "met"}


def show_model_details(model: RegulationModel, key: str) -> None:
    origin = [
        f"Extends {model.extends}." if model.extends else "",
        f"Python class: {model.python}." if model.python else "",
    ]
    st.markdown(plain(" ".join([model.description, *origin]).strip()))
    if not model.behaviours:
        return
    with st.container(border=True):
        _try_by_hand(model, key)
    st.subheader("Detections", anchor=False)
    rows = {
        name: [
            f"-1 {trait.poles[0]}, 0 no evidence, +1 {trait.poles[1]}" if trait.bipolar else "0 to 1",
            trait.question or trait.description,
        ]
        for name, trait in model.detections.items()
    }
    show_table(["Values", "What a language model is asked"], rows, "Detection")
    for name, trait in model.detections.items():
        show_sentences(name, trait)
    if model.needs and not model.python:
        st.subheader("Needs", anchor=False)
        rows = {name: [need.change, str(need.start), str(need.claim)] for name, need in model.needs.items()}
        show_table(["Added each turn", "Starts at", "Claim"], rows, "Need")
    st.subheader("Behaviours and their prompts", anchor=False)
    rows = {
        name: [
            behaviour.formula or "in the Python class",
            *(
                behaviour.extension(value) + (" (Withheld on distress.)" if value in behaviour.harsh else "")
                for value in (1, 0, -1)
            ),
        ]
        for name, behaviour in model.behaviours.items()
    }
    show_table(["Formula", "At +1", "At 0", "At -1"], rows, "Behaviour")
    if model.parameters:
        st.caption(
            plain("Parameters: " + ", ".join(f"{name} {value:g}" for name, value in model.parameters.items()))
        )


def show_sentences(name: str, signal: Signal) -> None:
    groups = {
        "Score high": signal.anchors,
        "Score low": signal.counter_anchors,
        "Are no evidence": signal.neutral_anchors,
        "A high score implies": signal.hypotheses,
        "A low score implies": signal.counter_hypotheses,
    }
    with st.expander(plain(f"Sentences that the local detector uses for {name}"), type="compact"):
        for title, sentences in groups.items():
            if sentences:
                st.caption(title)
                st.text("\n".join(sentences))


def _try_by_hand(model: RegulationModel, key: str) -> None:
    inputs, outputs = st.columns([2, 3], gap="large")
    with inputs:
        st.markdown("**Set the detections**")
        scores = {name: _detection(model, name, key) for name in model.detections}
        stateful = bool(model.needs or model.python)
        turns = st.slider("Held for this many turns", 1, 30, 1, key=f"{key}-turns") if stateful else 1
    result = Regulation()
    with outputs:
        try:
            for _ in range(turns):
                result = regulate(model, scores, result.memory)
        except Exception as error:  # A researcher's own class can fail in any way.
            st.error(plain(f"The model fails on these detections: {error}"))
            return
        st.markdown("**What the agent is told**")
        if result.balances:
            needs = (f"{name}: {_BALANCES[value]}" for name, value in result.balances.items())
            st.caption(plain(" · ".join(needs)))
        rows = {
            name: [f"{value:+d}" if value else "0", model.behaviours[name].extension(value)]
            for name, value in result.behaviours.items()
        }
        show_table(["Value", "Added to the prompt"], rows, "Behaviour")


def _detection(model: RegulationModel, name: str, key: str) -> float:
    trait = model.detections[name]
    if not trait.bipolar:
        return st.slider(plain(label(name)), 0.0, 1.0, trait.neutral, 0.05, key=f"{key}-graded-{name}")
    words = {-1: f"−1 {plain(trait.poles[0])}", 0: "0", 1: f"+1 {plain(trait.poles[1])}"}
    chosen = st.segmented_control(
        plain(label(name)),
        list(words),
        default=0,
        required=True,
        format_func=words.__getitem__,
        key=f"{key}-cut-{name}",
    )
    return chosen or 0
