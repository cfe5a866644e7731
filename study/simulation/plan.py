"""What a simulation will do, settled and counted before it starts."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from cai import AgentSettings
from cai.providers import ModelSettings, resolve_name
from study.config import Config
from study.errors import UserError
from study.simulation.personas import Persona, find_persona
from study.treatment import Treatment, freeze

MOST_SESSIONS = 5000
MOST_TURNS = 500
MOST_WORKERS = 16


@dataclass(frozen=True)
class Plan:
    persona_name: str
    persona: Persona
    arms: dict[str, Treatment]
    total: int
    """Sessions in all."""
    turns: int
    workers: int

    @property
    def sessions(self) -> int:
        """Per arm."""
        return self.total // len(self.arms)

    @property
    def models(self) -> list[ModelSettings]:
        return _models_of(self.persona, (arm.settings for arm in self.arms.values()))

    @property
    def calls(self) -> dict[str, int]:
        """Model calls by purpose, if every turn is played, each action runs once and nothing is retried."""
        total: Counter[str] = Counter()
        for arm in self.arms.values():
            total += _count_calls(arm.settings, self.persona, self.turns)
        return {purpose: round(count * self.total / len(self.arms)) for purpose, count in total.items()}


def make_plan(
    config: Config,
    persona: str | Persona,
    arms: Mapping[str, Mapping[str, Any]],
    sessions: int = 1,
    turns: int | None = None,
    workers: int = 4,
) -> Plan:
    """`arms` maps a condition's name to its changes to the settings, such as {"regulation": "zurich"}."""
    if not arms:
        raise UserError("Choose at least one condition.")
    frozen = {arm: freeze(config.agent_with(changes)) for arm, changes in arms.items()}
    return plan_for(config, persona, frozen, sessions * len(arms), turns, workers)


def plan_for(
    config: Config,
    persona: str | Persona,
    frozen: dict[str, Treatment],
    total: int,
    turns: int | None,
    workers: int,
) -> Plan:
    name, part = _cast(config, persona)
    turns = part.usual_turns if turns is None else turns
    if not 1 <= total <= MOST_SESSIONS:
        raise UserError(f"A simulation has 1 to {MOST_SESSIONS:,} sessions in all.")
    if not 1 <= turns <= MOST_TURNS:
        raise UserError(f"A simulated session has 1 to {MOST_TURNS} turns.")
    limit = min(arm.settings.max_message_characters for arm in frozen.values())
    for number, line in enumerate(part.script or (), start=1):
        if len(line) > limit:
            raise UserError(
                f"Message {number} of the script is longer than the limit of {limit:,} characters."
            )
    models = _models_of(part, (arm.settings for arm in frozen.values()))
    return Plan(name, part, frozen, total, turns, _bound_workers(workers, models))


def _cast(config: Config, persona: str | Persona) -> tuple[str, Persona]:
    """The persona's name, and the persona with its model settled, so that every arm meets the same one."""
    if isinstance(persona, str):
        name, part = persona, find_persona(config, persona)
    else:
        name, part = "script" if persona.script else "own", persona
    if part.script:
        return name, part.model_copy(update={"model": None})
    model = part.model or config.agent.model
    model = model.model_copy(update={"name": resolve_name(model.name or config.agent.model.name)})
    return name, part.model_copy(update={"model": model})


def _models_of(persona: Persona, arms: Iterable[AgentSettings]) -> list[ModelSettings]:
    return list(dict.fromkeys(filter(None, [persona.model, *(arm.model for arm in arms)])))


def is_local(model: ModelSettings) -> bool:
    return resolve_name(model.name).startswith("local:")


def _bound_workers(wanted: int, models: Iterable[ModelSettings]) -> int:
    """A local model answers one at a time, and calls that queue for it would run out of time."""
    if not 1 <= wanted <= MOST_WORKERS:
        raise UserError(f"1 to {MOST_WORKERS} sessions can run at once.")
    return 1 if any(map(is_local, models)) else wanted


def _count_calls(settings: AgentSettings, persona: Persona, turns: int) -> Counter[str]:
    """For one session under frozen settings."""
    flow = settings.chosen_flow
    detects = flow.signals or any(model.detections for model in settings.regulation_models.values())
    judged = settings.appraisal_mode == "ai" or bool(settings.detection_mode == "ai" and detects)
    return +Counter(
        reply=turns,
        persona=0 if persona.script else turns,
        detection=turns * judged,
        opening=int(bool(flow.by_name[flow.first_state].opening)),
        action=sum(action.store is not None for action in flow.actions()),
    )


def describe_calls(calls: Mapping[str, int]) -> str:
    words = {
        "reply": "replies",
        "persona": "the persona",
        "detection": "detection",
        "opening": "openings",
        "action": "flow actions",
    }
    parts = ", ".join(f"{calls[purpose]:,} for {what}" for purpose, what in words.items() if purpose in calls)
    return f"About {sum(calls.values()):,} model calls" + (f": {parts}." if len(calls) > 1 else ".")
