"""The Study page's forms for choosing and writing questionnaires."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, get_args

import streamlit as st

from dashboard.live import controls
from dashboard.live.design_forms import split_labels
from dashboard.live.editing import save, save_button
from dashboard.text import plain
from study import UserError
from study.live.design import Design
from study.live.questionnaires import Item, Questionnaire, shipped_questionnaires
from study.treatment import digest

_NEW = "A new questionnaire"
_FIXED = "mini_ipip"
_STARTER = Questionnaire(
    items={"liked": Item(text="I liked the agent.", labels=("Disagree", "Neither", "Agree"))}
)


def show_questionnaires(design: Design, own: Mapping[str, Any]) -> None:
    """`own` is the settings' questionnaires as written."""
    shipped = {name: Questionnaire.model_validate(body) for name, body in shipped_questionnaires().items()}
    known = shipped | design.questionnaires
    with st.form("stages", border=False):
        left, right = st.columns(2)
        before = left.multiselect("Before the chat, in order", list(known), list(design.before))
        after = right.multiselect("After the chat, in order", list(known), list(design.after))
        save_button({"before": before, "after": after})
    st.divider()
    chosen = st.selectbox("Edit", [*known, _NEW], None, placeholder="Choose a questionnaire", width=320)
    if chosen:
        _show_editor("" if chosen == _NEW else chosen, known.get(chosen, _STARTER), own, list(known))


def _show_editor(name: str, questionnaire: Questionnaire, own: Mapping[str, Any], taken: list[str]) -> None:
    import pandas as pd  # Kept off the participant's import path.

    column = st.column_config
    columns = {
        "order": column.NumberColumn("Order", width="small"),
        "name": column.TextColumn("Name", help="For the data: lower-case letters, digits and _"),
        "type": column.SelectboxColumn(
            "Type", options=get_args(Item.model_fields["type"].annotation), default="likert"
        ),
        "text": column.TextColumn("Question", width="large"),
        "labels": column.TextColumn(
            "Labels", width="medium", help="Each answer, or the two ends, with | between"
        ),
        "low": column.NumberColumn("Low"),
        "high": column.NumberColumn("High"),
        "scale": column.TextColumn("Scale", help="Items with the same scale are averaged"),
        "reverse": column.CheckboxColumn("Reversed", default=False),
        "required": column.CheckboxColumn("Required", default=True),
        "expected": column.TextColumn("Attention check", help="The answer that passes"),
    }
    table = pd.DataFrame(item_rows(questionnaire), columns=list(columns)).astype(
        {"low": float, "high": float, "order": float}
    )
    key = digest([name, questionnaire.model_dump()])
    with st.form(f"questionnaire-{key}"):
        left, right = st.columns(2)
        new_name = left.text_input(
            "Name in the data", name, help="Saving under another name makes a copy."
        ).strip()
        heading = {
            "title": right.text_input("Title", questionnaire.title),
            "instructions": st.text_area("Instructions", questionnaire.instructions, height=68),
            "credit": st.text_input("Source, for the codebook", questionnaire.credit),
        }
        edited = st.data_editor(
            table, column_config=columns, num_rows="dynamic", hide_index=True, key=f"items-{key}"
        )
        st.caption(
            plain("Add an item in the last row. A Likert item without labels takes those of the one above.")
        )

        def save_questionnaire() -> None:
            if new_name == _FIXED or not new_name or (new_name != name and new_name in taken):
                raise UserError(
                    "Give this questionnaire a name of its own. The Mini-IPIP stays as published."
                )
            body = heading | {"items": items_from(edited.to_dict("records"))}
            save({"questionnaires": {**own, new_name: body}})

        if st.form_submit_button("Save questionnaire", type="primary"):
            controls.act(save_questionnaire)
        if name in own and st.form_submit_button("Delete it", type="tertiary"):
            controls.act(
                lambda: save({"questionnaires": {key: body for key, body in own.items() if key != name}})
            )


def item_rows(questionnaire: Questionnaire) -> list[dict[str, Any]]:
    rows = []
    for order, (name, item) in enumerate(questionnaire.items.items(), start=1):
        expected = f"{item.expected:g}" if isinstance(item.expected, float) else item.expected or ""
        shown = {"labels": " | ".join(item.labels), "scale": item.scale or "", "expected": expected}
        rows.append({"order": order, "name": name} | item.model_dump() | shown)
    return rows


def items_from(rows: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    """The table's rows as settings. Empty rows are skipped."""
    filled = [{key: value for key, value in row.items() if _is_filled(value)} for row in rows]
    items: dict[str, Any] = {}
    labels: list[str] = []
    for number, row in enumerate(sorted(filled, key=lambda row: row.get("order", math.inf)), start=1):
        if not row.keys() & {"name", "text"}:
            continue
        name = row.pop("name", f"item_{number}").strip()
        if name in items:
            raise UserError(f"Two items are called '{name}'. Rename one.")
        row.pop("order", None)
        row["labels"] = split_labels(row.get("labels", ""))
        if row.get("type", "likert") == "likert":
            labels = row["labels"] = row["labels"] or labels
        if "expected" in row and row.get("type") != "text" and row["expected"].strip() not in row["labels"]:
            row["expected"] = _number_if_one(row["expected"].strip())
        defaults = {"labels": [], "reverse": False, "required": True}
        items[name] = {
            key: value for key, value in row.items() if key not in defaults or value != defaults[key]
        }
    return items


def _is_filled(value: object) -> bool:
    if isinstance(value, str):
        return bool(value.strip())
    return isinstance(value, int | float) and not math.isnan(value)


def _number_if_one(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text
