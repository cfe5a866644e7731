"""Why a turn went as it did: from the message's signals to the exact prompt."""

from collections.abc import Mapping, Sequence
from typing import Any

import streamlit as st

from cai import AgentSettings, Step
from dashboard.text import plain
from study import Lab
from study.records import Turn, TurnRecord
from study.store import queries
from uai.emotions import term_value
from uai.signals import Reading


def explain_turn(lab: Lab, turn: Turn) -> None:
    """Needs the turn's record."""
    if turn.problem:
        st.warning(plain(turn.problem))
    record = turn.record
    if record is None:
        st.caption("This message has not been appraised.")
        return
    if record.fallback:
        st.warning(plain(f"The local detector answered in place of the language model. {record.fallback}"))
    settings = lab.settings(turn.settings_hash)
    signals, emotions, behaviour, prompt, timings = st.tabs(
        ["Signals", "Emotions", "Behaviour", "Prompt", "Timings"]
    )
    with signals:
        show_readings(record.readings)
    with emotions:
        show_emotion_changes(record.step, settings)
    with behaviour:
        show_behaviour(record.step, settings)
        if record.stored:
            st.json(record.stored)
    with prompt:
        _show_prompt(turn, record)
    with timings:
        _show_timings(lab, turn, record)


def _table(rows: Sequence[Mapping[str, Any]], **column_config: Any) -> None:
    st.dataframe(list(rows), hide_index=True, column_config=column_config, height="content")


def show_readings(readings: Mapping[str, Reading]) -> None:
    _table(
        [
            {
                "Signal": name,
                "Score": found.value,
                "Nearest anchor": found.nearest_anchor or "",
                "Detector": found.detector,
            }
            for name, found in readings.items()
        ],
        Score=st.column_config.NumberColumn(format="%.2f"),
    )


def show_emotion_changes(step: Step, settings: AgentSettings) -> None:
    rows = []
    for name, after in step.emotions.items():
        pushes = {
            term: settings.gain * weight * term_value(term, step.signals)
            for term, weight in settings.emotions[name].weights.items()
        }
        causes = ", ".join(f"{term} {push:+.2f}" for term, push in pushes.items() if abs(push) >= 0.005)
        before = step.emotions_before[name]
        rows.append(
            {"Emotion": name, "Before": before, "After": after, "Change": after - before, "Moved by": causes}
        )
    number = st.column_config.NumberColumn
    _table(rows, Before=number(format="%.2f"), After=number(format="%.2f"), Change=number(format="%+.2f"))
    st.caption("Each emotion first cools toward its resting value, then moves by the amounts shown.")


def show_behaviour(step: Step, settings: AgentSettings) -> None:
    if step.overrides:
        withheld = ", ".join(step.overrides[1:]) or "nothing"
        st.warning(plain(f"Safety override for {step.overrides[0]}. Withheld: {withheld}."))
    if step.move:
        st.markdown(plain(f"The flow went from '{step.move.source}' to '{step.move.target}'."))
    for name in step.rules:
        st.markdown(f"Rule **{plain(name)}**: {plain(settings.rules[name].instruction)}")
    if not step.rules:
        st.caption("No emotion rule fired." if settings.emotions_enabled else "Emotions were off.")
    groups = {"Detected": step.detections, "Need": step.balances, "Behaviour": step.behaviours}
    if rows := [
        {"Kind": kind, "Name": name, "Value": value}
        for kind, group in groups.items()
        for name, value in group.items()
    ]:
        st.caption(plain(f"Regulation model: {step.regulation}"))
        _table(rows)


def _show_prompt(turn: Turn, record: TurnRecord) -> None:
    prompt = record.prompt
    if prompt is None:
        st.caption("The fixed support message was sent." if record.step.crisis else "No reply was asked for.")
        return
    history = ", ".join(str(number or "the opening") for number in prompt.history) or "none"
    left_out = f" ({prompt.turns_left_out} left out)" if prompt.turns_left_out else ""
    parts = {"Standing instructions": prompt.system, "For this turn": prompt.guidance, "Message": turn.text}
    for title, text in parts.items():
        st.caption(title)
        st.code(text or "(nothing)", language=None, wrap_lines=True)
    st.caption(f"Earlier turns sent along: {history}{left_out}.")
    if prompt.max_sentences:
        outcome = "The reply was cut there." if record.shortened else "The reply kept to it."
        st.caption(f"Sentence limit: {prompt.max_sentences}. {outcome}")


def _show_timings(lab: Lab, turn: Turn, record: TurnRecord) -> None:
    times = {
        "Detection": record.detect_seconds,
        "First word": turn.first_text_seconds,
        "Whole turn": turn.seconds,
    }
    st.markdown(
        " · ".join(f"{name} **{seconds:.2f} s**" for name, seconds in times.items() if seconds is not None)
    )
    with lab.database.read() as connection:
        calls = queries.load_calls(connection, turn.session_id, turn.number, turn.number)
    shown = (
        "purpose",
        "outcome",
        "seconds",
        "retries",
        "input_tokens",
        "output_tokens",
        "model",
        "model_version",
    )
    if calls:
        _table([{name.replace("_", " ").capitalize(): call[name] for name in shown} for call in calls])
