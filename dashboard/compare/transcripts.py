"""Transcripts side by side, a row per turn, each with the agent's state and behaviours."""

from collections.abc import Iterable, Mapping

import streamlit as st

from cai import AgentSettings
from dashboard.charts import emotion_colours
from dashboard.chat import Transcript, chat_html, item_html, note
from dashboard.session_view import RESEARCHER_NAMES
from dashboard.text import literal_html
from study import Lab
from study.records import RETRYABLE, Turn

_STYLE = """<style>
.ci-sides { overflow-x: auto; }
.ci-sides > table { border-collapse: collapse; width: 100%; table-layout: fixed; }
.ci-sides :is(th, td) { padding: 0.7rem 0.8rem; text-align: left; vertical-align: top;
  border-bottom: 1px solid rgba(128, 128, 128, 0.25); }
.ci-sides td, .ci-sides th + th { border-left: 1px solid rgba(128, 128, 128, 0.25); }
.ci-sides th:first-child { width: 3rem; padding-left: 0; padding-right: 0; opacity: 0.75; }
.ci-side { display: flex; flex-wrap: wrap; gap: 0.6rem 1rem; }
.ci-side > .ci-chat { flex: 3 1 19rem; }
.ci-state { flex: 1 1 14rem; font-size: 0.8rem; margin: 0; padding: 0; }
.ci-state dt { font-size: 0.7rem; font-weight: 600; opacity: 0.75; margin: 0.25rem 0 0; }
.ci-state dd { margin: 0; display: flex; flex-wrap: wrap; gap: 0.2rem; }
.ci-chip { padding: 0 0.4rem; border-radius: 0.3rem; background: rgba(128, 128, 128, 0.13); }
.ci-plus { background: rgba(94, 96, 206, 0.25); }
.ci-minus { background: rgba(166, 97, 26, 0.25); }
.ci-withheld { text-decoration: line-through; }
</style>"""
_SIGNS = {1: "ci-plus", -1: "ci-minus", 0: ""}
_BALANCES = {1: "excess", -1: "deficit", 0: "met"}


def show_side_by_side(lab: Lab, transcripts: Mapping[str, Transcript]) -> None:
    """By the title of each column. Needs the turns' records."""
    last = max(len(one.turns) for one in transcripts.values())
    rows = []
    for number in range(last + 1):
        cells = [_cell(lab, one, number) for one in transcripts.values()]
        if any(cells):
            sides = "".join(f'<td><div class="ci-side">{cell}</div></td>' for cell in cells)
            rows.append(f'<tr><th scope="row">{number or ""}</th>{sides}</tr>')
    head = "".join(f'<th scope="col">{literal_html(title)}</th>' for title in ("Turn", *transcripts))
    st.html(_STYLE)
    st.html(
        f'<div class="ci-sides" tabindex="0"><table style="min-width: {3 + 20 * len(transcripts)}rem">'
        f"<thead><tr>{head}</tr></thead><tbody>{''.join(rows)}</tbody></table></div>"
    )
    st.caption("Detections and behaviours at 0 are left out. What safety withheld is struck through.")


def _cell(lab: Lab, transcript: Transcript, number: int) -> str:
    if number == 0:
        openings = [item for item in transcript.in_order(["opening"]) if not isinstance(item, Turn)]
        return "".join(chat_html(item_html(opening, RESEARCHER_NAMES)) for opening in openings)
    if number > len(transcript.turns):
        return ""
    turn = transcript.turns[number - 1]
    remarks = [
        RESEARCHER_NAMES.waiting if turn.status == "pending" else RETRYABLE.get(turn.status),
        turn.problem,
    ]
    if number == len(transcript.turns):
        ends = {"flow": "The flow ended the chat.", "stopped": "Stopped here.", "failed": "Failed here."}
        remarks.append(ends.get(transcript.session.end_reason or ""))
    chat = chat_html(item_html(turn, RESEARCHER_NAMES) + "".join(note(text) for text in remarks if text))
    return chat + _state(turn, lab.settings(turn.settings_hash))


def _state(turn: Turn, settings: AgentSettings) -> str:
    if turn.record is None:
        return ""
    step = turn.record.step
    model, colours = settings.regulation_models[step.regulation], emotion_colours(settings)

    def instruction(name: str, text: str, style: str = "") -> str:
        return _chip(text, f"{style} ci-withheld" if name in step.overrides[1:] else style)

    groups: dict[str, Iterable[str]] = {
        "Flow state": [_chip(step.flow_state)] if len(settings.chosen_flow.by_name) > 1 else [],
        "Emotions" if settings.emotions_enabled else "Emotions (off: measured only)": (
            f'<span class="ci-chip"><span style="color: {colours[name]}">●</span> {name} {level:.2f}</span>'
            for name, level in step.emotions.items()
        ),
        "Rules": (instruction(name, name) for name in step.rules),
        "Detected" + (" (local fallback)" if turn.record.fallback else ""): (
            _chip(f"{name}: {trait.poles[step.detections[name] > 0]}", _SIGNS[step.detections[name]])
            if trait.bipolar
            else _chip(f"{name} {step.signals[name]:.2f}")
            for name, trait in model.detections.items()
            if step.detections.get(name) != 0
        ),
        "Needs": (
            _chip(f"{name}: {_BALANCES[value]}", _SIGNS[value]) for name, value in step.balances.items()
        ),
        "Behaviours": (
            instruction(name, f"{name} {value:+d}", _SIGNS[value])
            for name, value in step.behaviours.items()
            if value
        ),
        "Safety override": map(_chip, step.overrides[:1]),
    }
    filled = ((title, "".join(chips)) for title, chips in groups.items())
    return '<dl class="ci-state">' + "".join(f"<dt>{t}</dt><dd>{c}</dd>" for t, c in filled if c) + "</dl>"


def _chip(text: str, style: str = "") -> str:
    return f'<span class="ci-chip {style}">{literal_html(text)}</span>'
