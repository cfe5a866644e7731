"""The Settings page: edit, try a message, and save to `config.json`."""

from typing import Any

import streamlit as st

from cai import AgentSettings
from dashboard import settings_forms as forms
from dashboard.explanation import show_behaviour, show_emotion_changes, show_readings
from dashboard.text import plain
from regulation.merging import difference
from study import Lab, UserError
from study.appraising import appraise_message
from study.checking import check_sections
from study.config import build_config, update_config, with_changes

_TABS = {
    "Emotions": forms.emotions_form,
    "Rules": forms.rules_form,
    "Signals and anchors": forms.signals_form,
    "Prompt, safety and detectors": forms.agent_form,
}


def show_settings(lab: Lab) -> None:
    config = lab.config
    # The forms start from a snapshot, so that saving writes only what was edited here.
    edition = st.session_state.setdefault("settings_edition", 0)
    if f"settings-{edition}-gain" not in st.session_state:
        st.session_state["settings_snapshot"] = config.agent.model_dump(mode="json")
    snapshot: dict[str, Any] = st.session_state["settings_snapshot"]

    header = st.container(horizontal=True, vertical_alignment="center")
    header.title("Settings", anchor=False, width="stretch")
    status, trial = st.container(), st.container(border=True)
    draft, problems = dict(snapshot), []
    for tab, form in zip(st.tabs(list(_TABS)), _TABS.values(), strict=True):
        with tab:
            try:
                draft |= form(snapshot, f"settings-{edition}")
            except UserError as error:
                problems.append(str(error))
    changes = difference(snapshot, draft)
    agent = None
    try:
        agent = build_config(with_changes(config.source, changes), config.path).agent
    except UserError as error:
        problems.append(str(error))

    header.button("Discard", on_click=_start_over, disabled=not (changes or problems))
    if header.button("Save", type="primary", icon=":material/save:", disabled=bool(problems) or not changes):
        update_config(lambda source: with_changes(source, changes), check_sections, config.path)
        st.session_state["settings_saved"] = True
        _start_over()
        st.rerun()
    if problems:
        status.error(plain("\n".join(problems)))
    elif changes:
        status.info(plain(f"Not saved yet: {', '.join(changes)}."))
    elif st.session_state.pop("settings_saved", False):
        status.success(
            plain(f"Saved to {config.path.name}. Running sessions and open studies keep their settings.")
        )
    else:
        status.caption(plain(f"These are the settings in {config.path.name}. New sessions use them."))
    with trial:
        _try_message(None if problems else agent)


def _start_over() -> None:
    st.session_state["settings_edition"] += 1


def _try_message(agent: AgentSettings | None) -> None:
    text = st.text_input(
        "**Try a message** from rest, against the settings below, saved or not",
        placeholder="You're completely wrong",
        key="settings-trial",
    )
    if not text.strip():
        return
    if agent is None:
        st.warning("Mend the settings first.")
        return
    if len(text) > agent.max_message_characters:
        raise UserError(f"A message can have at most {agent.max_message_characters:,} characters.")
    with st.spinner("Appraising…"):
        record = appraise_message(
            agent.model_copy(update={"detection_mode": agent.detection_mode or "uai"}), text
        )
    if record.fallback:
        st.warning(plain(f"The local detector answered. {record.fallback}"))
    signals, effects = st.columns(2, gap="medium")
    with signals:
        show_readings(record.readings)
    with effects:
        show_emotion_changes(record.step, agent)
        show_behaviour(record.step, agent)
