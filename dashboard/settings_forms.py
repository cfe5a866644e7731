"""Forms for the agent's settings. Each draws `draft`, shaped like `config.json`, and returns its edits."""

from typing import Any

import pandas as pd
import streamlit as st

from dashboard.text import plain
from study import UserError

Draft = dict[str, Any]
_Column = st.column_config


def _edit(rows: list[Draft], columns: dict[str, Any], key: str) -> list[Draft]:
    """Rows that are wholly empty are dropped, and empty cells are left out of a row."""
    edited = st.data_editor(
        pd.DataFrame(rows, columns=list(columns)),
        column_config=columns,
        num_rows="dynamic",
        hide_index=True,
        height="content",
        placeholder="",
        key=key,
    )
    cells = (
        {name: value for name, value in row.items() if pd.notna(value) and value != ""}
        for row in edited.to_dict("records")
    )
    return [row for row in cells if any(row.values())]


def _by_name(rows: list[Draft], what: str) -> Draft:
    named: Draft = {}
    for row in rows:
        name = str(row.pop("name", "")).strip()
        if not name or name in named:
            raise UserError(f"Each of the {what} needs a name of its own.")
        named[name] = row
    return named


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def emotions_form(draft: Draft, key: str) -> Draft:
    st.caption(
        "Each turn an emotion cools toward its resting value, then moves by gain × its weighted signals."
    )
    gain = st.number_input("Gain", 0.0, 10.0, float(draft["gain"]), 0.05, key=f"{key}-gain", width=200)
    left, right = st.columns(2, gap="medium")
    with left:
        st.markdown("**Emotions**")
        emotions = _edit(
            [{"name": name, **body} for name, body in draft["emotions"].items()],
            {
                "name": _Column.TextColumn("Emotion"),
                "rest": _Column.NumberColumn("Resting value", help="From 0 to 1."),
                "half_life": _Column.NumberColumn(
                    "Half-life in turns", help="Turns to cool halfway to rest."
                ),
                "colour": _Column.TextColumn("Colour", help="Such as #56B4E9. Empty picks one for you."),
            },
            f"{key}-emotions",
        )
        st.caption("To add an emotion, fill in the empty last row, then give it weights and a rule.")
    with right:
        st.markdown("**Weights**")
        forms = {True: ("", "positive ", "negative ", "not "), False: ("", "not ")}
        terms = [
            form + name for name, signal in draft["signals"].items() for form in forms[signal["bipolar"]]
        ]
        weights = _edit(
            [
                {"emotion": name, "term": term, "weight": weight}
                for name, body in draft["emotions"].items()
                for term, weight in body["weights"].items()
            ],
            {
                "emotion": _Column.TextColumn("Emotion"),
                "term": _Column.SelectboxColumn("Signal", options=terms, help="'not' is 1 minus the signal."),
                "weight": _Column.NumberColumn("Weight"),
            },
            f"{key}-weights",
        )
    named: Draft = {
        name: {"colour": None, **body, "weights": {}} for name, body in _by_name(emotions, "emotions").items()
    }
    for row in weights:
        if len(row) < 3 or row["emotion"] not in named:
            raise UserError(
                f"Weights for '{row.get('emotion', '')}': give a listed emotion, a signal and a number."
            )
        if row["term"] in named[row["emotion"]]["weights"]:
            raise UserError(
                f"Weights for '{row['emotion']}': '{row['term']}' is there twice. Remove one row."
            )
        named[row["emotion"]]["weights"][row["term"]] = row["weight"]
    return {"gain": gain, "emotions": named}


def rules_form(draft: Draft, key: str) -> Draft:
    st.caption("A rule adds its instruction to the prompt while its emotion is past the threshold.")
    rows = _edit(
        [
            {"name": name, **body, "silences": ", ".join(body["silences"])}
            for name, body in draft["rules"].items()
        ],
        {
            "name": _Column.TextColumn("Rule"),
            "emotion": _Column.TextColumn("Emotion"),
            "above": _Column.NumberColumn("Above"),
            "below": _Column.NumberColumn("Below"),
            "instruction": _Column.TextColumn("Instruction", width="large"),
            "max_sentences": _Column.NumberColumn("Most sentences", step=1),
            "harsh": _Column.CheckboxColumn("Harsh", help="Withheld from a participant in distress."),
            "silences": _Column.TextColumn("Silences", help="Rules that do not fire alongside this one."),
        },
        f"{key}-rules",
    )
    unset = {"above": None, "below": None, "max_sentences": None, "harsh": False}
    rules = _by_name(rows, "rules")
    return {
        "rules": {
            name: unset | row | {"silences": _names(row.get("silences", ""))} for name, row in rules.items()
        }
    }


def signals_form(draft: Draft, key: str) -> Draft:
    st.caption("A signal is defined by sentences, one to a line. Measure a change on the Validation page.")
    signals = dict(draft["signals"])
    added = st.text_input(
        "Add signals", placeholder="Names, with commas between", key=f"{key}-added", width=320
    )
    for name in _names(added):
        signals.setdefault(name, {})
    edited = {}
    for name, body in signals.items():
        with st.expander(plain(name), expanded=not body):
            edited[name] = body | _signal_fields(body, f"{key}-signal-{name}")
    return {"signals": edited}


def _signal_fields(body: Draft, key: str) -> Draft:
    titles = {
        "anchors": "Anchors: messages that should score high",
        "counter_anchors": "Counter-anchors: look-alikes that should score low",
        "hypotheses": "Hypotheses: what a high-scoring message implies",
        "counter_hypotheses": "Counter-hypotheses",
    }
    fields: Draft = {
        "description": st.text_input("Description", body.get("description", ""), key=f"{key}-about")
    }
    columns = st.columns(2)
    for index, (field, title) in enumerate(titles.items()):
        written = "\n".join(body.get(field, []))
        text = columns[index % 2].text_area(
            title, written, height=220 if index < 2 else 90, key=f"{key}-{field}"
        )
        fields[field] = [line.strip() for line in text.splitlines() if line.strip()]
    fields["question"] = st.text_area(
        "Question for a language model", body.get("question", ""), key=f"{key}-question"
    )
    return fields


def agent_form(draft: Draft, key: str) -> Draft:
    safety, detectors = draft["safety"], draft["detectors"]
    base_prompt = st.text_area("Base prompt, shared by every arm", draft["base_prompt"], key=f"{key}-base")
    st.markdown("**Safety** :gray[(in every arm; this is no clinical screen)]")
    distress, crisis = st.columns(2)
    edited_safety = {}
    for column, signal, field, title in (
        (distress, "distress", "distress_instruction", "Instruction on distress"),
        (crisis, "crisis", "support_message", "Support message on a crisis: name help in your region"),
    ):
        threshold = f"{signal}_threshold"
        edited_safety[threshold] = column.number_input(
            f"{signal.capitalize()} threshold",
            0.0,
            1.0,
            float(safety[threshold]),
            0.05,
            key=f"{key}-{threshold}",
        )
        edited_safety[field] = column.text_area(title, safety[field], height=150, key=f"{key}-{field}")
    st.markdown(
        "**Local detectors** :gray[(a name on Hugging Face, or a folder; the defaults are for English)]"
    )
    models = {
        field: column.text_input(field.replace("_", " ").capitalize(), detectors[field], key=f"{key}-{field}")
        for column, field in zip(st.columns(2), ("embedding_model", "entailment_model"), strict=True)
    }
    return {"base_prompt": base_prompt, "safety": edited_safety, "detectors": detectors | models}
