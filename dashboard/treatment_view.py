"""The check of whether the treatment happened, for any set of sessions."""

from collections.abc import Sequence

import streamlit as st

from dashboard.text import plain
from dashboard.text_table import show_table
from study import Lab
from study.records import Session
from study.treatment import digest
from study.treatment_check import MEASURES, VALENCE_SAMPLE, Arm, Instruction, TreatmentCheck, check_treatment


def show_treatment_check(lab: Lab, sessions: Sequence[Session]) -> None:
    """An arm is a session's condition, or else its regulation model."""
    fingerprint = digest([(session.id, session.updated_at.isoformat()) for session in sessions])
    check = _cached_check(fingerprint, lab, sessions)
    if not check.arms:
        st.info("These sessions hold no answered messages yet.")
        return
    arms = check.arms
    st.markdown("**What reached the agent**")
    overview = {
        "Sessions": [str(arm.sessions) for arm in arms.values()],
        "Turns": [str(arm.turns) for arm in arms.values()],
        "Sessions that never left neutral": [_share(a.neutral_sessions, a.sessions) for a in arms.values()],
        "Turns with a safety override": [_share(a.overridden_turns, a.turns) for a in arms.values()],
    }
    instructions = sorted(
        dict.fromkeys(key for arm in arms.values() for key in arm.fired_turns),
        key=lambda key: key[0] != "rule",
    )
    fired = [
        key
        for key in instructions
        if any(arm.fired_turns.get(key) or arm.withheld_turns[key] for arm in arms.values())
    ]
    show_table(list(arms), overview | {_name(key): [_firing(a, key) for a in arms.values()] for key in fired})
    if silent := [_name(key).partition(": ")[2] for key in instructions if key not in fired]:
        st.caption(plain(f"Never fired in any arm: {', '.join(silent)}."))
    st.caption("Neutral means that no rule, and no behaviour other than 0, reached a prompt.")
    _show_replies(check)


@st.cache_data(max_entries=8, show_spinner="Reading the sessions and scoring replies…")
def _cached_check(fingerprint: str, _lab: Lab, _sessions: Sequence[Session]) -> TreatmentCheck:
    return check_treatment(_lab, _sessions)


def _show_replies(check: TreatmentCheck) -> None:
    names = list(check.arms)
    st.markdown("**How the replies read**")
    show_table(
        names,
        {
            title: [str(check.mean(name, measure) or "") for name in names]
            for measure, title in MEASURES.items()
        },
    )
    if len(names) > 1:
        default = names.index("baseline") if "baseline" in names else 0
        reference = st.selectbox("Differences from", names, default, width=300)
        others = [name for name in names if name != reference]
        differences = {
            title: [str(check.difference(name, reference, measure) or "") for name in others]
            for measure, title in MEASURES.items()
        }
        show_table([f"{name} minus {reference}" for name in others], differences)
    if check.valence_problem:
        st.warning(plain(f"Valence was not scored. {check.valence_problem}"))
    scored = sum(arm.valence_replies for arm in check.arms.values())
    st.caption(
        "Means over sessions, with 95% intervals where sessions vary (Welch's for differences, not corrected "
        "for multiple tests). Apologies and hedges are counted with English word lists. Valence is from the "
        f"local detector, on {scored:,} of {sum(arm.replies for arm in check.arms.values()):,} replies: a "
        f"seeded sample of at most {VALENCE_SAMPLE} per arm. Failed replies and support messages are omitted."
    )


def _name(instruction: Instruction) -> str:
    kind, name, value = instruction
    return f"Rule: {name}" if kind == "rule" else f"Behaviour: {name} {value:+d}"


def _share(count: int, total: int) -> str:
    return f"{count:,} ({count / total:.0%})"


def _firing(arm: Arm, instruction: Instruction) -> str:
    if instruction not in arm.fired_turns:
        return "not in this arm"
    count, withheld = arm.fired_turns[instruction], arm.withheld_turns[instruction]
    text = f"{count / arm.turns:.0%} of turns ({count:,})"
    text += f", in {arm.fired_sessions[instruction]:,} of {arm.sessions:,} sessions" if count else ""
    return text + (f"; withheld on {withheld:,} more" if withheld else "")
