"""One session for a researcher: its transcript with explanations, and its charts."""

from collections.abc import Sequence

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from cai import AgentSettings
from dashboard import charts
from dashboard.chat import Names, Transcript, chat_html, item_html, note
from dashboard.explanation import explain_turn
from dashboard.text import plain
from study import Lab
from study.records import RETRYABLE, Turn

RESEARCHER_NAMES = Names(participant="Participant")
_EVENTS = ("opening", "researcher_message", "settings_changed", "recovered", "ended")


def show_transcript(
    lab: Lab, transcript: Transcript, names: Names = RESEARCHER_NAMES, first: int = 1
) -> DeltaGenerator | None:
    """Needs the turns' records. Returns the place for the reply that is awaited, if one is."""
    slot = st.empty() if transcript.awaited == 0 else None
    for item in transcript.in_order(_EVENTS):
        if not isinstance(item, Turn):
            if (item.turn or 0) >= first - 1:
                st.html(chat_html(item_html(item, names)))
        elif item.number >= first:
            unclean = item.status not in ("ok", "pending")
            problem = note(RETRYABLE.get(item.status) or item.problem or "") if unclean else ""
            st.html(chat_html(item_html(item, names) + problem))
            if item.number == transcript.awaited:
                slot = st.empty()
            elif item.status != "pending":
                key = f"why-{item.session_id}-{item.number}"
                why = st.expander(_headline(item), type="compact", key=key, on_change="rerun")
                if why.open:
                    with why:
                        explain_turn(lab, item)
    return slot


def _headline(turn: Turn) -> str:
    """What a researcher should notice without opening the explanation."""
    if turn.record is None:
        return f"Explain turn {turn.number}"
    step = turn.record.step
    badges = [f":blue-badge[{plain(name)}]" for name in step.rules if name not in step.overrides[1:]]
    badges += [f":red-badge[{name} override]" for name in step.overrides[:1]]
    badges += [":orange-badge[local fallback]"] if turn.record.fallback else []
    return " ".join([f"Explain turn {turn.number}", *badges])


def show_charts(settings: AgentSettings, turns: Sequence[Turn], key: str) -> None:
    steps = {turn.number: turn.record.step for turn in turns if turn.record}
    emotions, regulation = st.tabs(["Emotions", "Regulation"], key=f"{key}-tabs")
    with emotions:
        if not settings.emotions_enabled:
            st.caption("Emotions are off: they are measured and logged, but do not reach the agent.")
        levels = steps[max(steps)].emotions if steps else {}
        charts.show_chart(
            charts.emotion_levels(settings, levels), f"{key}-levels", "Present level of each emotion"
        )
        charts.show_chart(charts.emotion_trajectories(settings, steps), f"{key}-paths", "Emotions over turns")
        st.caption("Ticks and dotted lines mark where a rule starts to fire.")
    with regulation:
        _show_regulation(settings, steps, key)


def _show_regulation(settings: AgentSettings, steps: charts.Steps, key: str) -> None:
    latest = steps[max(steps)].regulation if steps else None
    name = latest if latest in settings.regulation_models else settings.regulation
    model = settings.regulation_models[name]
    st.caption(plain(model.description))
    if not model.behaviours:
        return
    if not any(step.regulation == name for step in steps.values()):
        st.info("This model's charts appear with its first message.")
        return
    turns = list(range(min(steps), max(steps) + 1))

    def series(field: str, item: str) -> list[float | None]:
        own = [step if (step := steps.get(turn)) and step.regulation == name else None for turn in turns]
        return [getattr(step, field).get(item) if step else None for step in own]

    cut = {
        f"{charts.label(item)} ({trait.poles[0]} − / + {trait.poles[1]})": (item, trait.poles)
        for item, trait in model.detections.items()
        if trait.bipolar
    }
    graded = [item for item, trait in model.detections.items() if not trait.bipolar]
    st.markdown("**Detections**")
    if cut:
        rows = {row: series("detections", item) for row, (item, _) in cut.items()}
        words = {row: (low, "no evidence", high) for row, (_, (low, high)) in cut.items()}
        charts.show_chart(charts.sign_grid(rows, turns, words), f"{key}-detections", "Detections over turns")
    if graded:
        rows = {charts.label(item): series("signals", item) for item in graded}
        charts.show_chart(charts.lines(rows, turns), f"{key}-graded", "Graded detections over turns")
    if model.needs:
        st.markdown("**Needs** :gray[(level minus claim: a deficit lies below 0)]")
        rows = {
            charts.label(item): [
                None if level is None else level - need.claim for level in series("levels", item)
            ]
            for item, need in model.needs.items()
        }
        charts.show_chart(charts.lines(rows, turns), f"{key}-needs", "Needs over turns")
    st.markdown("**Behaviours** :gray[(+ shown, − its opposite)]")
    rows = {charts.label(item): series("behaviours", item) for item in model.behaviours}
    words = dict.fromkeys(rows, ("its opposite", "neutral", "shown"))
    charts.show_chart(charts.sign_grid(rows, turns, words), f"{key}-behaviours", "Behaviours over turns")
