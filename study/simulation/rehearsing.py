"""A persona in the chats of a study's rehearsal."""

import threading
from collections.abc import Callable
from dataclasses import replace

from study.config import Config
from study.lab import Lab
from study.live.protocol import draft_protocol
from study.live.rehearsal import rehearse
from study.records import Session, Turn
from study.simulation.personas import Persona
from study.simulation.plan import Plan, plan_for
from study.simulation.player import Failures, Player, SimulationError


def plan_rehearsal(
    config: Config, persona: str | Persona, sessions: int | None, turns: int | None, workers: int
) -> Plan:
    """`sessions` counts all participants; without it, there is one block of the assignment."""
    protocol = draft_protocol(config)
    design = protocol.design
    total = sessions or design.assignment.per_block * len(protocol.treatments)
    plan = plan_for(config, persona, protocol.treatments, total, turns, workers)
    return replace(plan, turns=min(max(plan.turns, design.chat.least_turns), design.chat.most_turns))


def run_rehearsal(lab: Lab, plan: Plan, on_done: Callable[[], None]) -> tuple[dict[str, int], list[str]]:
    """The completions per arm, and why chats failed."""
    stop = threading.Event()
    player, failures = Player(lab, plan.persona_name, plan.persona, stop), Failures(stop)

    def converse(session: Session, say: Callable[[str], Turn], _least: int, _most: int) -> None:
        try:
            player.converse(session, say, plan.turns)
        except SimulationError as error:
            failures.note(str(error))
        else:
            failures.note(None)

    return rehearse(
        lab, plan.total, converse, plan.workers, stop, on_done, plan.persona_name
    ), failures.problems
