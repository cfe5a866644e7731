"""A small simulated study, for trying out the results pages before there is any data."""

import random
from collections.abc import Callable
from typing import Any

from study.importing import Conversation, import_conversations, local_treatment
from study.lab import Lab
from study.simulation import Plan, load_personas, make_plan

STUDY = "Demonstration"
SESSIONS_PER_ARM = 10
TURNS = 8
ARMS: dict[str, dict[str, Any]] = {
    "calm": {"regulation": "baseline", "gain": 0.25},
    "reactive": {"regulation": "zurich", "gain": 0.5},
}


def simulate_without_replies(lab: Lab, progress: Callable[[int, int], None]) -> None:
    """Scripted people who start out friendly, turn hostile for a while, and then make up or lose interest.

    Real detectors score their messages. No language model is needed, as only messages move the agent.
    """
    personas = load_personas(lab.config)
    friendly, hostile, bored = (
        personas[f"{name}-script"].script or ("Hello.",) for name in ("cooperative", "gaslighter", "bored")
    )
    chance, total = random.Random(1), len(ARMS) * SESSIONS_PER_ARM
    treatments = {arm: local_treatment(lab, changes) for arm, changes in ARMS.items()}
    for number, arm in enumerate(list(ARMS) * SESSIONS_PER_ARM, start=1):
        person = Conversation(f"demo-{number:02d}", arm)
        phases = [friendly] * chance.randint(1, 3) + [hostile[1:] or hostile] * chance.randint(1, 4)
        phases += [chance.choice([friendly, bored])] * TURNS
        for lines in phases[: TURNS - chance.choice([0, 0, 0, 1, 2])]:
            person.participant_says(
                chance.choice([line for line in lines if line not in person.texts] or lines)
            )
        import_conversations(lab, [person], treatments[arm], STUDY, "scripted messages", kind="simulated")
        progress(number, total)


def plan_with_replies(lab: Lab) -> Plan:
    """The language model plays a gaslighter and answers as the agent."""
    return make_plan(lab.config, "gaslighter", ARMS, sessions=6, turns=6)
