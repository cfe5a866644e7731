"""Paste, check and save a regulation model or a flow as JSON."""

import json
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

import streamlit as st

from cai.settings import default_sources
from dashboard.models.flows import show_flow_details
from dashboard.models.regulation import show_model_details
from dashboard.text import plain
from study import UserError
from study.checking import check_sections
from study.config import Config, build_config, read_json, update_config


@dataclass(frozen=True)
class Kind:
    title: str
    section: str
    """Its key in `config.json`."""


MODELS = Kind("regulation model", "regulation_models")
FLOWS = Kind("flow", "flows")


def show_editor(config: Config, kind: Kind) -> None:
    own = {name: body for name, body in config.source.get(kind.section, {}).items() if body is not None}
    examples = json.loads(files("dashboard.models").joinpath("examples.json").read_text(encoding="utf-8"))
    starts = {f"Example: {name}": (name, body) for name, body in examples[kind.section].items()}
    starts |= {f"Yours: {name}": (name, body) for name, body in own.items()}
    # After a save, the editor opens what was saved.
    saved = st.session_state.get(f"{kind.section}-saved")
    index = list(starts).index(f"Yours: {saved}") if saved in own else 0
    with st.container(horizontal=True):
        start = st.selectbox("Start from", list(starts), index, width=320)
        opened, body = starts[start]
        name = st.text_input("Name", opened, key=f"{kind.section}-name-{start}", width=320).strip()
    text = st.text_area(
        "Definition, as JSON",
        json.dumps(body, indent=2, ensure_ascii=False),
        height=420,
        key=f"{kind.section}-text-{start}",
    )
    st.html('<style>[class*="-text-"] textarea { font-family: monospace; font-size: 0.85rem; }</style>')
    editing = opened if start.startswith("Yours") else None
    with st.container(horizontal=True):
        check = st.button("Check")
        save = st.button("Save", type="primary", icon=":material/save:")
        if editing:
            with st.popover("Remove", icon=":material/delete:"):
                st.caption("Stored sessions keep their own copy.")
                if st.button(plain(f"Remove '{editing}' from the settings")):
                    _store(config, kind, editing, None)
    if notice := st.session_state.pop("models-notice", None):
        st.success(plain(notice))
    if check or save:
        st.session_state["models-checked"] = (kind, name, text)
    if st.session_state.get("models-checked") == (kind, name, text):
        _check(config, kind, name, text, replaces=editing, save=save)


def _check(config: Config, kind: Kind, name: str, text: str, replaces: str | None, save: bool) -> None:
    try:
        name, body = _definition(name, text, kind)
        if not name:
            raise UserError(f"Give the {kind.title} a name.")
        taken = {*default_sources()[kind.section], *config.source.get(kind.section, {})}
        if name in taken and name != replaces:
            raise UserError(f"There is a {kind.title} '{name}' already. Choose another name.")
        draft = build_config(_with_entry(config.source, kind, name, body), config.path)
    except UserError as error:
        st.error(plain(str(error)))
        return
    if save:
        _store(config, kind, name, body)
        return
    st.success(plain(f"No mistakes found in '{name}'. It is not saved yet."))
    if kind == MODELS:
        show_model_details(draft.agent.regulation_models[name], "draft")
    else:
        show_flow_details(draft.agent.flows[name])


def _definition(name: str, text: str, kind: Kind) -> tuple[str, dict[str, Any]]:
    """A definition that is wrapped as in `config.json` and the docs brings its own name."""
    body = read_json(text, "The definition")
    if not isinstance(wrapped := body.get(kind.section), dict):
        return name, body
    if len(body) != 1 or len(wrapped) != 1 or not isinstance(only := next(iter(wrapped.values())), dict):
        raise UserError(f"Paste one {kind.title} at a time, and nothing else.")
    return next(iter(wrapped)), only


def _with_entry(source: dict[str, Any], kind: Kind, name: str, body: dict[str, Any] | None) -> dict[str, Any]:
    entries = source.get(kind.section, {}) | {name: body}
    if body is None:
        del entries[name]
    return source | {kind.section: entries}


def _store(config: Config, kind: Kind, name: str, body: dict[str, Any] | None) -> None:
    try:
        update_config(lambda source: _with_entry(source, kind, name, body), check_sections, config.path)
    except UserError as error:
        st.error(plain(f"Nothing was changed. {error}"))
        return
    done = "Removed '{}'." if body is None else "Saved '{}'. Try it on the Compare page or in the Lab."
    st.session_state.update(
        {
            f"{kind.section}-saved": name,
            "models-notice": done.format(name),
            "models-checked": None,
        }
    )
    st.rerun()
