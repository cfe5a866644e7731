"""The What if page's controls. They start at a session's settings, and give back only what was moved."""

from typing import Any

import streamlit as st

from cai import AgentSettings
from dashboard.charts import label, thresholds
from dashboard.text import plain
from regulation.merging import merge
from uai.signals import Signal

_SENTENCES = {
    "anchors": "Anchors, one a line",
    "counter_anchors": "Counter-anchors",
    "hypotheses": "Hypotheses",
}


class Controls:
    def __init__(self, settings: AgentSettings, own: AgentSettings, key: str) -> None:
        """`own` is the researcher's present settings, which supply the other regulation models."""
        self._settings, self._key = settings, key
        self._models = own.regulation_models | settings.regulation_models
        self.changes: dict[str, Any] = {}

    def draw(self) -> dict[str, Any]:
        settings, names = self._settings, list(self._models)
        index = names.index(settings.regulation)
        model = st.selectbox("Regulation model", names, index, key=f"{self._key}-regulation")
        self._note(["regulation"], settings.regulation, model)
        enabled = st.toggle("Emotions reach the agent", settings.emotions_enabled, key=f"{self._key}-on")
        self._note(["emotions_enabled"], settings.emotions_enabled, enabled)
        self._slider("Gain", ["gain"], settings.gain, 0, 2)
        for name in settings.emotions:
            with st.expander(plain(label(name))):
                self._emotion(name)
        with st.expander("Other thresholds"):
            for name in ("distress_threshold", "crisis_threshold"):
                self._slider(label(name), ["safety", name], getattr(settings.safety, name), 0.01, 1)
            if self._models[model].detections:
                path = ["regulation_models", model, "threshold"]
                self._slider("A trait counts as detected from", path, self._models[model].threshold, 0.01, 1)
        with st.expander("Anchors"):
            self._anchors(model)
        return self.changes

    def _note(self, path: list[str], before: Any, now: Any) -> None:
        if now != before:
            for step in reversed(path):
                now = {step: now}
            self.changes = merge(self.changes, now)

    def _slider(self, title: str, path: list[str], value: float, low: float, high: float) -> None:
        limits = float(min(low, value)), float(max(high, value))
        moved = st.slider(plain(title), *limits, float(value), 0.01, key=f"{self._key}-{path}")
        self._note(path, value, moved)

    def _emotion(self, name: str) -> None:
        emotion, path = self._settings.emotions[name], ["emotions", name]
        self._slider("Resting value", [*path, "rest"], emotion.rest, 0, 1)
        self._slider("Cooling: half-life in turns", [*path, "half_life"], emotion.half_life, 0.1, 20)
        for rule, of, side, value in thresholds(self._settings):
            if of == name:
                self._slider(f"Rule '{rule}' fires {side}", ["rules", rule, side], value, 0, 1)
        unused = [signal for signal in self._settings.signals if signal not in emotion.weights]
        for term, weight in emotion.weights.items():
            self._slider(f"Weight of {term}", [*path, "weights", term], weight, -1, 1)
        for term in st.multiselect("Weigh further signals", unused, key=f"{self._key}-{name}-more"):
            self._slider(f"Weight of {term}", [*path, "weights", term], 0, -1, 1)

    def _anchors(self, model: str) -> None:
        places: dict[str, tuple[list[str], Signal]] = {
            **{name: (["signals", name], signal) for name, signal in self._settings.signals.items()},
            **{
                name: (["regulation_models", model, "detections", name], trait)
                for name, trait in self._models[model].detections.items()
            },
        }
        shown = st.selectbox("Signal", list(places), key=f"{self._key}-signal")
        for name, (path, signal) in places.items():
            for field, title in _SENTENCES.items():
                key, before = f"{self._key}-{path}-{field}", "\n".join(getattr(signal, field))
                if name == shown:
                    st.text_area(title, before, height=140, key=key, persist_state="page")
                if (text := st.session_state.get(key, before)) != before:
                    self._note(
                        [*path, field], None, [line.strip() for line in text.splitlines() if line.strip()]
                    )
