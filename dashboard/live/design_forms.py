"""The Study page's forms for recruitment, texts, limits, exits and wording."""

from typing import Any, get_args

import streamlit as st

from dashboard.live.editing import save_button
from dashboard.text import plain
from study.live.design import ID_PARAMETERS, Design, Exit, ExitName, default_wording
from study.treatment import digest

_PLATFORMS = {"prolific": "Prolific", "sona": "SONA", "qualtrics": "Qualtrics", "lab": "A lab computer"}
_GUESSABLE = {
    None: "Decide by platform",
    True: "No: only the secret link does",
    False: "Yes: IDs cannot be guessed",
}
_EXITS = {
    "completed": "Completed",
    "declined": "Did not consent",
    "withdrew": "Withdrew",
    "failed": "Technical failure (empty: as completed)",
    "stopped": "Ended by you (empty: as technical failure)",
    "full": "Study is full",
    "paused": "Study is paused",
    "closed": "Study is closed",
}


def show_recruitment(design: Design) -> None:
    changes: dict[str, Any] = {}
    plan = design.assignment
    with st.form("recruitment", border=False):
        left, right = st.columns(2, gap="large")
        with left:
            changes["name"] = st.text_input(
                "Name in the data", design.name, help="Another name is another study."
            ).strip()
            changes["title"] = st.text_input("Title that participants see", design.title)
            changes["platform"] = st.selectbox(
                "Participants come from",
                list(_PLATFORMS),
                list(_PLATFORMS).index(design.platform),
                _PLATFORMS.__getitem__,
            )
            changes["id_parameter"] = st.text_input(
                "The link's ID parameter",
                design.id_parameter or "",
                placeholder=f"The platform's own ({ID_PARAMETERS[design.platform]})",
            ).strip()
            rules = list(_GUESSABLE.values())
            rule = st.selectbox(
                "The ID alone reopens a session", rules, rules.index(_GUESSABLE[design.guessable_ids])
            )
            changes["guessable_ids"] = list(_GUESSABLE)[rules.index(rule)]
        with right:
            changes["sample_size"] = st.number_input(
                "Sample size, over all arms", 1, value=design.sample_size
            )
            changes["most_at_once"] = st.number_input(
                "Most people at once",
                1,
                value=design.most_at_once,
                help="Others wait, and are let in by themselves.",
            )
            with st.container(horizontal=True):
                seed = st.number_input("Seed of the assignment", value=plan.seed)
                per_block = st.number_input("Slots per arm in a block", 1, value=plan.per_block)
            idle = _decimal("Idle minutes until someone counts as abandoned", plan.abandoned_after_minutes)
            replace = st.toggle("Give a dropout's slot to the next arrival", plan.replace_dropouts)
        changes["assignment"] = {
            "seed": seed,
            "per_block": per_block,
            "abandoned_after_minutes": idle,
            "replace_dropouts": replace,
        }
        save_button(changes)


def _decimal(label: str, value: float | None, empty: str | None = None, **options: Any) -> float | None:
    """With `empty`, which says what that means, the field can be cleared."""
    if empty is None:
        return st.number_input(label, 0.0, value=float(value or 0), step=1.0, format="%g", **options)
    key = f"{label}-{value}"
    st.session_state.setdefault(key, value)
    return st.number_input(
        label, 0.0, value=None, step=1.0, format="%g", key=key, placeholder=empty, **options
    )


def show_texts(design: Design) -> None:
    with st.form("texts", border=False):
        st.caption(
            "Markdown works: \\*\\*bold\\*\\*, lists and links. Have your ethics board approve these texts."
        )
        save_button(
            {
                "consent": st.text_area("Consent", design.consent, height=260),
                "task": st.text_area("Task, shown above the chat", design.task),
                "debrief": st.text_area("Debrief", design.debrief, height=160),
                "contact": st.text_area("How to reach you", design.contact, height=68),
                "support_message": st.text_area(
                    "Support message, sent in place of a reply on a crisis flag",
                    design.support_message or "",
                    placeholder="Empty: the Settings page's. Name a service where your participants live.",
                ),
            }
        )


def show_limits(design: Design) -> None:
    chat, mood = design.chat, design.mood
    with st.form("limits", border=False):
        left, right = st.columns(2, gap="large")
        with left:
            limits = {
                "least_turns": st.number_input("Least turns", 0, value=chat.least_turns),
                "most_turns": st.number_input("Most turns", 1, value=chat.most_turns),
                "least_minutes": _decimal("Least minutes", chat.least_minutes),
                "most_minutes": _decimal("Most minutes", chat.most_minutes, "No limit"),
                "min_reply_seconds": _decimal(
                    "Least seconds before a reply shows",
                    chat.min_reply_seconds,
                    "As in the agent's settings",
                    help="Set it above the slower arm's usual time, so that arms wait equally long.",
                ),
                "failures_before_exit": st.number_input(
                    "Failed replies in a row until the paid exit is offered",
                    1,
                    value=chat.failures_before_exit,
                ),
            }
        with right:
            every = st.number_input(
                "Ask for a mood rating every … turns (0: never)", 0, value=mood.every_turns
            )
            question = st.text_input("Mood question", mood.text)
            labels = st.text_input("Mood answers, with | between", " | ".join(mood.labels))
            budget = st.number_input(
                "Token budget of the study (0: none)", 0, value=design.token_budget or 0, step=100_000
            )
            each = st.number_input(
                "Most tokens for one participant",
                1,
                value=design.tokens_per_participant,
                step=10_000,
                help="Reserved for each person in progress. A rehearsal shows what one uses.",
            )
        rating = {"every_turns": every, "text": question, "labels": split_labels(labels)}
        save_button(
            {"chat": limits, "mood": rating, "token_budget": budget or None, "tokens_per_participant": each}
        )


def split_labels(typed: str) -> list[str]:
    return [label.strip() for label in typed.split("|") if label.strip()]


def show_exits(design: Design) -> None:
    with st.form("exits", border=False):
        st.caption(
            plain(
                "Each way out can show a code, a link or both. In a link, {id} becomes the participant's ID "
                "and {code} the code. On Prolific the code is enough: the link is made from it."
            )
        )
        exits = {}
        for name in get_args(ExitName):
            way_out = design.exits.get(name, Exit())
            left, right = st.columns([2, 3])
            code = left.text_input(f"{_EXITS[name]}: code", way_out.code).strip()
            url = right.text_input(f"{_EXITS[name].partition(' (')[0]}: link", way_out.url).strip()
            if code or url:
                exits[name] = {"code": code, "url": url}
        save_button({"exits": exits})


def show_wording(design: Design) -> None:
    with st.form("wording", border=False):
        st.caption("Every other text that participants see. Type your own beside it; keep anything in { }.")
        rows = [
            {
                "name": name,
                "default": text,
                "yours": "" if design.wording[name] == text else design.wording[name],
            }
            for name, text in default_wording().items()
        ]
        wide = st.column_config.TextColumn(width="large")
        edited = st.data_editor(
            rows,
            disabled=["name", "default"],
            column_config={"default": wide, "yours": wide},
            height=520,
            key=f"wording-{digest(design.wording)}",
        )
        own = {
            row["name"]: row["yours"]
            for row in edited
            if isinstance(row["yours"], str) and row["yours"].strip()
        }
        save_button({"wording": own or None})
