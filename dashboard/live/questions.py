"""A questionnaire as a form in which nothing is preselected."""

import streamlit as st

from dashboard.live import frame
from dashboard.text import literal_html, plain
from study import Lab
from study.live import path
from study.live.design import Design
from study.live.questionnaires import LONGEST_ANSWER, Given, Item
from study.live.roster import Participant


def show_questionnaire(lab: Lab, person: Participant) -> None:
    design = person.design
    questionnaire = design.questionnaires[design.pages(person.step)[person.page]]
    page = f"{person.step}-{person.page}"
    keys = {name: f"item-{page}-{name}" for name in questionnaire.items}

    def submit() -> None:
        given = {
            name: _given(questionnaire.items[name], st.session_state.get(key)) for name, key in keys.items()
        }
        try:
            path.submit(lab, person, given)
        except path.Unanswered as error:
            st.session_state[f"marked-{page}"] = error.items

    marked = st.session_state.get(f"marked-{page}", [])
    st.html(frame.heading_for(person, questionnaire.title) + frame.prose(questionnaire.instructions))
    with st.form(f"form-{page}", border=False, enter_to_submit=False):
        for number, (name, item) in enumerate(questionnaire.items.items(), start=1):
            with st.container(gap=None):
                _ask(design, item, number, keys[name])
                if name in marked:
                    st.warning(plain(_advice(design, item, st.session_state.get(keys[name]))))
        notice = st.empty()
        if marked:
            numbers = [str(number) for number, name in enumerate(keys, start=1) if name in marked]
            notice.warning(plain(design.say("answers_needed", numbers=", ".join(numbers))))
        label = plain(design.say("continue"))
        st.form_submit_button(
            label, key=f"continue-{page}", type="primary", on_click=frame.attempt, args=(submit,)
        )


def _given(item: Item, value: Given) -> Given:
    return None if item.type == "slider" and value not in item.points else value


def _ask(design: Design, item: Item, number: int, key: str) -> None:
    label = frame.label(f"{number}. {item.text}" + ("" if item.required else f" {design.say('optional')}"))
    points = item.points
    if item.type == "text":
        st.text_area(label, key=key)
        return
    if item.type == "number":
        st.number_input(label, value=None, step=1.0, format="%g", key=key)
        return
    ends = {points[0]: item.labels[0], points[-1]: item.labels[-1]}

    def name(point: int) -> str:
        if point not in points:
            return design.say("no_answer")
        return item.label_of(point) or (f"{point} ({ends[point]})" if point in ends else str(point))

    if item.type == "slider":
        # A slider always has a position, so it starts at one that is no answer.
        st.select_slider(
            label, range(points.start - 1, points.stop), format_func=lambda p: frame.label(name(p)), key=key
        )
        low, high = (f"<span>{literal_html(name(point))}</span>" for point in ends)
        st.html(f'<div class="ci-top">{low}{high}</div>')
    else:
        across = item.type != "choice"
        st.radio(
            label, points, index=None, format_func=lambda p: frame.label(name(p)), horizontal=across, key=key
        )


def _advice(design: Design, item: Item, value: Given) -> str:
    if isinstance(value, str) and len(value) > LONGEST_ANSWER:
        return design.say("answer_too_long", limit=LONGEST_ANSWER)
    if item.type == "number" and value is not None:
        low, high = item.limits
        shown = {"low": "−∞" if low is None else f"{low:g}", "high": "∞" if high is None else f"{high:g}"}
        return design.say("number_range", **shown)
    return design.say("answer_needed")
