"""The Study page: set a study up, preview its arms, and open or amend it."""

import json
import time
from urllib.parse import urlsplit

import streamlit as st

from cai import AgentSettings
from dashboard.access import offer_sign_out
from dashboard.live import controls, design_forms, editing
from dashboard.live.questionnaire_forms import show_questionnaires
from dashboard.text import plain
from study import Lab, warming
from study.config import Config, ConfigError, read_json, update_config
from study.live import control, enrolment, roster
from study.live.protocol import Protocol, changes_between, draft_protocol, study_source
from study.live.roster import Study

_TABS = ("Recruitment", "Conditions", "Texts", "Questionnaires", "Chat and limits", "Exits", "Wording")


def show_study(lab: Lab) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.title("Study")
        offer_sign_out()
    if st.session_state.pop("study_saved", False):
        st.toast("Saved to config.json.", icon=":material/check:")
    config = lab.config
    try:
        draft = draft_protocol(config)
    except ConfigError as error:
        st.error(plain(str(error)), icon=":material/error:")
        _show_source(config)
        return
    with lab.database.read() as connection:
        opened = roster.opened_studies(connection)
    running = next((study for study in opened if study.name == draft.design.name), None)
    launch, preview = st.columns([2, 1], border=True)
    with launch:
        _show_launch(lab, draft, running)
        for other in opened:
            if other is not running and other.status != "closed":
                st.warning(plain(f"The study '{other.name}' is not closed. Close it on the Monitor page."))
    with preview:
        _show_preview(lab, draft)
    design = draft.design
    recruitment, conditions, texts, questionnaires, limits, exits, wording = st.tabs(_TABS, key="study-tabs")
    with recruitment:
        design_forms.show_recruitment(design)
    with conditions:
        editing.show_conditions(config, design)
    with texts:
        design_forms.show_texts(design)
    with questionnaires:
        show_questionnaires(design, study_source(config).get("questionnaires", {}))
    with limits:
        design_forms.show_limits(design)
    with exits:
        design_forms.show_exits(design)
    with wording:
        design_forms.show_wording(design)


def _show_launch(lab: Lab, draft: Protocol, running: Study | None) -> None:
    state = controls.status_badge(running) if running else ":gray-badge[Not opened]"
    st.markdown(f"**{plain(draft.design.name)}** {state}")
    changes = changes_between(running.protocol, draft) if running else []
    obstacles = control.obstacles(draft)
    if running:
        address = controls.server_address()
        st.code(address + running.protocol.design.link, language=None, wrap_lines=True)
        local = urlsplit(address).hostname in ("localhost", "127.0.0.1", "::1")
        st.caption(
            "The participants' link." + (" This address works on this computer only." if local else "")
        )
    else:
        st.caption("Opening tries the model, checks the password and the exits, and freezes the settings.")
    if changes:
        st.info(plain(f"Changed, and not yet in force: {', '.join(changes)}. Running sessions keep theirs."))
    for obstacle in obstacles:
        st.error(plain(obstacle), icon=":material/block:")
    if warnings := control.warnings(draft):
        st.warning("  \n".join(map(plain, warnings)), icon=":material/warning:")
    with st.container(horizontal=True):
        label = f"Publish amendment {running.amendment + 1}" if running else "Open the study"
        opening = (changes or not running) and st.button(label, type="primary", disabled=bool(obstacles))
        if running:
            controls.intake_buttons(lab, running)
    if opening:
        with st.spinner("Trying the language model…"):
            controls.act(lambda: control.open_study(lab, resume=False, prepare=_load_models))


def _load_models(settings: AgentSettings) -> None:
    warming.warm_up(settings)
    bar = st.empty()
    while status := warming.loading(settings):
        bar.progress(status.fraction or 0.0, plain(status.message))
        time.sleep(0.5)
    bar.empty()


def _show_preview(lab: Lab, draft: Protocol) -> None:
    st.markdown("**Preview as a participant**")
    arm = st.selectbox("Arm", list(draft.treatments))
    made = (draft.hash, arm)
    with st.container(horizontal=True):
        if st.button("Make a preview"):
            st.session_state["preview"] = (made, enrolment.start_preview(lab, draft, arm).secret)
        made_for, secret = st.session_state.get("preview", (None, ""))
        if made_for == made:
            st.link_button(
                "Open it", controls.personal_link(secret), type="primary", icon=":material/open_in_new:"
            )
    st.caption("It uses the saved settings, takes no slot, and stays out of the results.")


def _show_source(config: Config) -> None:
    """The forms need a valid study, so one with a mistake is mended as text."""
    with st.form("source", border=False):
        written = json.dumps(study_source(config), indent=2, ensure_ascii=False)
        typed = st.text_area("The study in config.json", written, height=500)
        if st.form_submit_button("Save", type="primary"):
            controls.act(
                lambda: update_config(
                    lambda source: source | {"study": read_json(typed, "The study")}, draft_protocol
                )
            )
