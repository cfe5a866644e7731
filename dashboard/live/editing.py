"""Saving a form to the `study` part of the settings, and the form for conditions."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

import streamlit as st

from dashboard.live import controls
from dashboard.text import plain
from study import UserError
from study.config import Config, update_config
from study.live.design import Design
from study.live.example import example_study
from study.live.protocol import draft_protocol
from study.treatment import digest

_CHOSEN = ("regulation", "emotions_enabled", "flow")


def save(changes: Mapping[str, Any]) -> None:
    """Each entry replaces that setting, and None or an empty text puts it back to its default."""

    def change(source: dict[str, Any]) -> dict[str, Any]:
        study = source.get("study", example_study()) | dict(changes)
        return source | {"study": {key: value for key, value in study.items() if value not in (None, "")}}

    update_config(change, draft_protocol)
    st.session_state["study_saved"] = True


def save_button(changes: Mapping[str, Any]) -> None:
    if st.form_submit_button("Save", type="primary"):
        controls.act(lambda: save(changes))


def show_conditions(config: Config, design: Design) -> None:
    st.caption("Each arm is the agent of the Settings page, with these changes.")
    count = st.number_input("Number of arms", 1, 50, len(design.conditions), width=160)
    arms = list(design.conditions.items())
    arms += [(f"arm {number + 1}", {}) for number in range(len(arms), count)]
    with st.form("conditions", border=False):
        typed = [_ask_arm(config, name, changes) for name, changes in arms[:count]]

        def save_arms() -> None:
            conditions: dict[str, Any] = {}
            for name, chosen, lines in typed:
                if name in conditions:
                    raise UserError(f"Two arms are called '{name}'. Rename one.")
                conditions[name] = chosen | read_overrides(lines)
            save({"conditions": conditions})

        if st.form_submit_button("Save", type="primary"):
            controls.act(save_arms)


def _ask_arm(config: Config, name: str, changes: dict[str, Any]) -> tuple[str, dict[str, Any], str]:
    agent, key = config.agent_with(changes), digest([name, changes])[:12]
    models, flows = list(agent.regulation_models), list(agent.flows)
    with st.container(border=True):
        with st.container(horizontal=True, vertical_alignment="bottom"):
            new_name = st.text_input("Name", name, key=f"arm-{key}")
            chosen = {
                "regulation": st.selectbox(
                    "Regulation model", models, models.index(agent.regulation), key=f"model-{key}"
                ),
                "flow": st.selectbox("Flow", flows, flows.index(agent.flow), key=f"flow-{key}"),
                "emotions_enabled": st.toggle("Emotions on", agent.emotions_enabled, key=f"emotions-{key}"),
            }
        lines = st.text_area(
            "Other settings, one a line",
            "\n".join(
                write_overrides({place: value for place, value in changes.items() if place not in _CHOSEN})
            ),
            key=f"other-{key}",
            placeholder="emotions.frustration.rest = 0.3",
            height=68,
            help=plain("Any setting of config.json, such as gain = 0.8 or base_prompt = You are a tutor."),
        )
    return new_name.strip(), chosen, lines


def write_overrides(changes: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in changes.items():
        if (
            isinstance(value, dict)
            and value
            and all(inner.replace("-", "_").isidentifier() for inner in value)
        ):
            yield from write_overrides(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key} = {json.dumps(value, ensure_ascii=False)}"


def read_overrides(lines: str) -> dict[str, Any]:
    """From lines such as `gain = 0.8`. A value that is not JSON is text."""
    changes: dict[str, Any] = {}
    for line in filter(str.strip, lines.split("\n")):
        place, equals, typed = (part.strip() for part in line.partition("="))
        if not (place and equals and typed):
            raise UserError(f"Write '{line.strip()}' as setting = value, such as gain = 0.8.")
        *parents, last = place.split(".")
        inner = changes
        for parent in parents:
            inner = inner.setdefault(parent, {}) if isinstance(inner, dict) else inner
        if not isinstance(inner, dict) or last in inner:
            raise UserError(f"{place} is set twice. Remove one line.")
        try:
            inner[last] = json.loads(typed)
        except ValueError:
            inner[last] = typed
    return changes
