"""The Lab's sidebar: who is chatting, in which session, and under which settings."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from cai import AgentSettings
from cai.providers.registry import DEFAULT_GEMINI, DEFAULT_LOCAL
from cai.speaking import automatic_detection_mode
from dashboard.text import plain
from study import Lab, UserError
from study.records import Session
from study.store import queries
from study.treatment import Treatment, freeze

_MODES = {"uai": "U-AI (local)", "anchors": "Anchors (as published)", "ai": "Language model"}
_MODELS = (DEFAULT_LOCAL, "local:HuggingFaceTB/SmolLM2-360M-Instruct", DEFAULT_GEMINI)


def current_session(lab: Lab) -> Session | None:
    """The session's ID is kept in the address too, so that a reload or a second tab finds it."""
    session_id = st.session_state.setdefault("lab_session", st.query_params.get("session"))
    try:
        session = lab.session(session_id) if session_id else None
    except queries.UnknownSession as error:
        st.warning(str(error))
        session = None
    if session is None or session.kind != "lab":
        open_session(None)
        return None
    if st.query_params.get("session") != session.id:
        st.query_params["session"] = session.id
    st.session_state["lab_participant"] = session.participant
    return session


def open_session(session_id: str | None) -> None:
    st.session_state["lab_session"] = session_id
    if session_id is None:
        st.query_params.pop("session", None)


def participant() -> str:
    return str(st.session_state.get("lab_participant", "pilot"))


def chosen_treatment(lab: Lab, session: Session | None, **change: Any) -> Treatment:
    """`config.json` as it is now, with the sidebar's choices laid over it."""
    choices = (
        _choices_of(lab.settings(session.settings_hash))
        if session
        else st.session_state.get("lab_choices", {})
    )
    return freeze(lab.config.agent_with(choices, change))


def _choices_of(settings: AgentSettings) -> dict[str, Any]:
    automatic = settings.detection_mode == automatic_detection_mode(str(settings.model.name))
    return {
        "regulation": settings.regulation,
        "flow": settings.flow,
        "emotions_enabled": settings.emotions_enabled,
        "appraisal_mode": settings.appraisal_mode,
        "detection_mode": None if automatic else settings.detection_mode,
        "model": {"name": settings.model.name},
    }


def apply_change(lab: Lab, session: Session | None, **change: Any) -> None:
    try:
        # Read again: another tab may have changed something since this page was drawn.
        treatment = chosen_treatment(lab, session and lab.session(session.id), **change)
        if session:
            lab.change_settings(session.id, treatment)
        st.session_state["lab_choices"] = _choices_of(treatment.settings)
    except UserError as error:
        st.session_state["lab_problem"] = str(error)
        st.session_state["lab_refusals"] = st.session_state.get("lab_refusals", 0) + 1


def show_sidebar(lab: Lab, session: Session | None, treatment: Treatment) -> None:
    _show_session_choice(lab, session)
    st.divider()
    if problem := st.session_state.pop("lab_problem", None):
        st.error(plain(problem))
    agent, settings = lab.config.agent, treatment.settings

    def bound(name: str, as_setting: Callable[[Any], Any] = lambda value: value) -> dict[str, Any]:
        # A new key redraws the widget from the settings in force, whoever changed or refused them.
        key = f"lab-{name}-{treatment.hash[:12]}-{st.session_state.get('lab_refusals', 0)}"
        return {
            "key": key,
            "on_change": lambda: apply_change(lab, session, **{name: as_setting(st.session_state[key])}),
            "disabled": bool(session and session.ended_at),
        }

    def select(title: str, options: list[str], now: str, **more: Any) -> None:
        options = list(dict.fromkeys([*options, now]))
        st.selectbox(title, options, options.index(now), **more)

    model = settings.regulation_models[settings.regulation]
    select(
        "Regulation model",
        list(agent.regulation_models),
        settings.regulation,
        help=plain(model.description),
        **bound("regulation"),
    )
    st.toggle(
        "Emotions shape the replies",
        settings.emotions_enabled,
        help="Off, emotions are still measured and logged.",
        **bound("emotions_enabled"),
    )
    select(
        "Flow",
        list(agent.flows),
        settings.flow,
        help=plain(settings.chosen_flow.description),
        **bound("flow"),
    )
    select(
        "Analysis mode",
        list(_MODES),
        settings.appraisal_mode,
        format_func=_MODES.get,
        help="How a message becomes the signals that move emotions.",
        **bound("appraisal_mode"),
    )
    select(
        "Regulation and flow detection",
        list(_MODES),
        str(settings.detection_mode),
        format_func=_MODES.get,
        help="How traits, needs and flow decisions are detected. A language model costs one more call.",
        **bound("detection_mode"),
    )
    select(
        "Language model",
        [str(freeze(agent).settings.model.name), *_MODELS],
        str(settings.model.name),
        accept_new_options=True,
        help="Pick one, or type `gemini:NAME`, `openai:NAME` or `local:NAME_OR_FOLDER`.",
        **bound("model", lambda name: {"name": name}),
    )
    if str(settings.model.name).startswith("local:HuggingFaceTB/SmolLM2"):
        st.caption(
            "This small local model is for trying things out. For a study, put `GEMINI_API_KEY`, or "
            "`OPENAI_API_KEY` and `COGNITIVE_MODEL=openai:NAME`, into a file `.env` and restart."
        )


def _show_session_choice(lab: Lab, session: Session | None) -> None:
    def change_participant(key: str) -> None:
        st.session_state["lab_participant"] = st.session_state[key].strip()
        open_session(None)

    key = f"lab-participant-{session and session.id}"
    st.text_input("Participant ID", participant(), key=key, on_change=change_participant, args=(key,))
    with lab.database.read() as connection:
        earlier = queries.list_sessions(connection, ["lab"], participant=participant())
    # Labels hold nothing that changes: Streamlit tells options apart by their text.
    labels = {"new": "New session"} | {
        one.id: f"#{number} · {one.created_at:%d %b %Y, %H:%M} UTC"
        for number, one in reversed(list(enumerate(earlier, start=1)))
    }
    chosen = f"lab-session-{session and session.id}"
    st.selectbox(
        "Session",
        list(labels),
        list(labels).index(session.id) if session else 0,
        format_func=labels.__getitem__,
        help="Start afresh, or resume one of this participant's sessions.",
        key=chosen,
        on_change=lambda: open_session(
            None if st.session_state[chosen] == "new" else st.session_state[chosen]
        ),
    )
