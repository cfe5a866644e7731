"""The Monitor page: alerts first, then the arms and who is where."""

from collections import Counter
from dataclasses import asdict, fields
from datetime import datetime
from functools import partial

import streamlit as st

from dashboard.access import offer_sign_out, require_researcher
from dashboard.live import controls
from dashboard.live.one_participant import show_participant
from dashboard.text import plain
from study import Lab
from study.errors import StorageError
from study.export.csvfile import BOM, csv_table
from study.files import safe_name
from study.live import capacity, erasure, monitoring, results, roster
from study.live.monitoring import Alert, Presence
from study.live.roster import Study
from study.records import now

_TICK_SECONDS = 5
_MOST_ROWS = 300
_MOST_ALERTS = 10
_KINDS = {"participant": "Participants", "simulated": "Rehearsals", "preview": "Previews"}
_STEPS = {
    "waiting": "Waiting room",
    "before": "Questions before",
    "chat": "Chat",
    "after": "Questions after",
    "debrief": "Debrief",
    "done": "Done",
}
_STANDINGS = {
    "completed": "Completed",
    "in_progress": "In progress",
    "abandoned": "Abandoned",
    "withdrew": "Withdrew",
    "failed": "Technical exit",
    "stopped": "Ended by you",
}


def show_monitor(lab: Lab) -> None:
    st.html(controls.TABLE_STYLE)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.title("Monitor")
        offer_sign_out()
    with lab.database.read() as connection:
        opened = [study.name for study in roster.opened_studies(connection)]
        names = list(dict.fromkeys([*opened, *results.study_names(connection)]))
    if not names:
        st.info("No study has run here yet. Set one up, preview it or open it on the Study page.")
        return
    _show_alerts(lab)
    if (chosen := st.session_state.get("watching")) and show_participant(lab, chosen):
        return
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.selectbox("Study", names, key="monitored", width=240, persist_state="page")
        default = "participant" if name in opened else "simulated"
        kind = st.segmented_control(
            "Show",
            _KINDS,
            default=default,
            format_func=_KINDS.__getitem__,
            required=True,
            key=f"shown-{name}",
            persist_state="page",
        )
    _show_numbers(lab, name, kind or default)
    _show_housekeeping(lab, name)


def _watch(pseudonym: str | None) -> None:
    st.session_state["watching"] = pseudonym
    st.rerun()


@st.fragment(run_every=_TICK_SECONDS)
def _show_alerts(lab: Lab) -> None:
    require_researcher()
    try:
        with lab.database.read() as connection:
            alerts = monitoring.open_alerts(connection)
    except StorageError as error:
        st.error(plain(f"Alerts cannot be shown. {error}"))
        return
    for alert in alerts[:_MOST_ALERTS]:
        _show_alert(lab, alert)
    if alerts[_MOST_ALERTS:]:
        st.error(f"{len(alerts) - _MOST_ALERTS} more follow once you acknowledge these.")
    elif not alerts:
        st.caption("No crisis flag or call for help is waiting. They appear here first.")
    if erasure.unfinished(lab):
        st.warning("An erasure has deleted its records, but has not yet cleared every trace from the files.")
        if st.button("Finish the erasure"):
            controls.act(partial(erasure.erase, lab, []))


def _show_alert(lab: Lab, alert: Alert) -> None:
    title = "Crisis flag" if alert.kind == "crisis" else "Call for help"
    preview = ", a preview" if alert.participant_kind == "preview" else ""
    about = plain(f"{alert.pseudonym} in {alert.study}{preview}, {_ago(alert.created_at)} ago")
    with st.container(horizontal=True, vertical_alignment="center"):
        box = st.error if alert.kind == "crisis" else st.warning
        box(f"**{title}** · {about}  \n{plain(alert.text[:400])}", icon=":material/emergency_home:")
        if st.button("Open", key=f"open-{alert.id}"):
            _watch(alert.pseudonym)
        if st.button("Acknowledge", key=f"acknowledge-{alert.id}"):
            controls.act(partial(monitoring.acknowledge, lab, alert))


@st.fragment(run_every=_TICK_SECONDS)
def _show_numbers(lab: Lab, name: str, kind: str) -> None:
    require_researcher()
    try:
        with lab.database.read() as connection:
            study = roster.find_study(connection, name) if kind == "participant" else None
            people = monitoring.everyone(connection, name, [kind])
            gone = {what: roster.tally(connection, name, [kind], what) for what in ("declined", "erased")}
            tokens = (
                capacity.tokens(connection, study) if study and study.protocol.design.token_budget else None
            )
    except StorageError as error:
        st.error(plain(str(error)))
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        if study:
            st.markdown(controls.status_badge(study))
            controls.intake_buttons(lab, study)
    _show_totals(study, people, gone, tokens)
    arms = sorted({person.condition for person in people} | set(study.protocol.treatments if study else ()))
    controls.show_table(
        ["Arm", "Arrived", *_STANDINGS.values(), "Mean reply", "Failed replies", "Tokens"],
        (_arm_row(arm, [person for person in people if person.condition == arm]) for arm in arms),
    )
    st.subheader("Who is where", anchor=False)
    steps = Counter(person.step for person in people if person.standing == "in_progress")
    st.caption(" · ".join(f"{label}: {steps[step]}" for step, label in _STEPS.items() if step != "done"))
    if not people:
        st.info("Nobody has arrived yet.")
        return
    people.sort(key=lambda person: person.standing != "in_progress")
    controls.show_table(
        [
            "Participant",
            "Arm",
            "Step",
            "State",
            "Turns",
            "Mean reply",
            "Failed replies",
            "Tokens",
            "Idle for",
        ],
        map(_person_row, people[:_MOST_ROWS]),
    )
    if people[_MOST_ROWS:]:
        st.caption(f"The first {_MOST_ROWS} of {len(people):,}. Everyone can be opened below.")
    _offer_choice(lab, name, sorted(person.pseudonym for person in people))


def _offer_choice(lab: Lab, name: str, pseudonyms: list[str]) -> None:
    def choose() -> None:
        st.session_state["chosen"], st.session_state["choice"] = st.session_state["choice"], None

    hint = "Choose a pseudonym, or type a platform ID"
    st.selectbox(
        "Open a participant",
        pseudonyms,
        None,
        key="choice",
        on_change=choose,
        placeholder=hint,
        accept_new_options=True,
        width=400,
    )
    if typed := (st.session_state.pop("chosen", None) or "").strip():
        with lab.database.read() as connection:
            known = roster.by_platform_id(connection, name, typed)
        _watch(known.pseudonym if known else typed)


def _show_totals(
    study: Study | None, people: list[Presence], gone: dict[str, int], tokens: capacity.Tokens | None
) -> None:
    standings = Counter(person.standing for person in people)
    design = study.protocol.design if study else None
    totals = {
        "Arrived": len(people),
        "In progress": standings["in_progress"],
        "Completed": f"{standings['completed']} of {design.sample_size}"
        if design
        else standings["completed"],
        "Dropped out": len(people) - standings["completed"] - standings["in_progress"],
        "Declined": gone["declined"],
        "Erased": gone["erased"],
    }
    with st.container(horizontal=True):
        for label, value in totals.items():
            st.metric(label, value, border=True)
    if tokens and design and design.token_budget:
        text = f"Tokens: {tokens.used:,} used and {tokens.reserved:,} reserved, of {design.token_budget:,}"
        st.progress(min(1.0, (tokens.used + tokens.reserved) / design.token_budget), text)


def _costs(people: list[Presence]) -> list[object]:
    timed = sum(person.timed_replies for person in people)
    mean = f"{sum(person.reply_seconds for person in people) / timed:.1f} s" if timed else "–"
    return [mean, sum(person.failures for person in people), f"{sum(person.tokens for person in people):,}"]


def _arm_row(arm: str, people: list[Presence]) -> list[object]:
    standings = Counter(person.standing for person in people)
    return [arm, len(people), *(standings[standing] for standing in _STANDINGS), *_costs(people)]


def _person_row(person: Presence) -> list[object]:
    idle = _ago(person.last_active) if person.standing in ("in_progress", "abandoned") else ""
    place = [_STEPS[person.step], _STANDINGS.get(person.standing, person.standing), person.turns]
    return [person.pseudonym, person.condition, *place, *_costs([person]), idle]


def _ago(moment: datetime) -> str:
    seconds = max(0, int((now() - moment).total_seconds()))
    unit, size = next(
        pair for pair in (("d", 86_400), ("h", 3600), ("min", 60), ("s", 0)) if seconds >= pair[1]
    )
    return f"{seconds // max(size, 1)} {unit}"


def _show_housekeeping(lab: Lab, name: str) -> None:
    def payment_list() -> str:
        with lab.database.read() as connection:
            rows = map(asdict, results.payment_rows(connection, name))
        return BOM + csv_table([field.name for field in fields(results.PaymentRow)], rows)

    with st.expander("Payment list"):
        st.caption("The only file that links platform IDs to pseudonyms. Keep it apart from the data.")
        st.download_button(
            "Download platform IDs", payment_list, f"payment-{safe_name(name)}.csv", "text/csv"
        )
    with st.expander("Erase participants"), st.form("erase", border=False, clear_on_submit=False):
        listed = st.text_area("Platform IDs or pseudonyms, one a line")
        sure = st.checkbox("I understand that this cannot be undone")
        if st.form_submit_button("Erase"):
            if sure and listed.strip():
                erased = erasure.erase_listed(lab, listed.splitlines())
                st.info(erased.summary)
                if erased.unknown:
                    st.warning(plain(f"Nobody has these IDs: {', '.join(erased.unknown)}."))
            else:
                st.warning("List the IDs and tick the box. Nothing was erased.")
    with st.expander("History of this study"), lab.database.read() as connection:
        controls.show_table(
            ["Time (UTC)", "What happened"],
            (
                [f"{event.created_at:%Y-%m-%d %H:%M:%S}", monitoring.describe(event)]
                for event in monitoring.study_log(connection, name)
            ),
        )
