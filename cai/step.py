"""The pure middle of a turn: scores and the old state to the new state. Live turns and replays share it."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict

from cai.flows.machine import Move, Position, decision_signals, settle, stay, step_flow
from cai.rules import fired_rules
from cai.settings import AgentSettings
from regulation import Regulation, regulate
from regulation.regulator import classify
from uai.emotions import update_emotions
from uai.signals import Signal


class AgentState(BaseModel):
    """All that one turn hands to the next."""

    model_config = ConfigDict(frozen=True)

    turn: int = 0
    emotions: dict[str, float] = {}
    memories: dict[str, dict[str, float]] = {}
    """Each regulation model's own memory."""
    scores: dict[str, float] = {}
    """The latest score of each signal that has a memory."""
    position: Position | None = None

    def storing(self, values: Mapping[str, Any]) -> "AgentState":
        """This state with `values` added to the flow's storage."""
        if self.position is None or not values:
            return self
        position = self.position.model_copy(update={"storage": {**self.position.storage, **values}})
        return self.model_copy(update={"position": position})


class Step(BaseModel):
    """What one message did."""

    model_config = ConfigDict(frozen=True)

    signals: dict[str, float]
    """The appraisal, the flow's decisions and the active model's detections, by plain name."""
    emotions_before: dict[str, float]
    emotions: dict[str, float]
    flow_state: str
    move: Move | None
    regulation: str
    detections: dict[str, int]
    balances: dict[str, int]
    levels: dict[str, float]
    behaviours: dict[str, int]
    rules: tuple[str, ...]
    """The rules that fired, also those that safety then withheld."""
    overrides: tuple[str, ...]
    """`crisis` or `distress`, followed by the behaviours and rules that were withheld."""

    @property
    def crisis(self) -> bool:
        return self.overrides[:1] == ("crisis",)


def position_of(state: AgentState, settings: AgentSettings) -> Position:
    return settle(state.position, settings.flow, settings.chosen_flow, state.turn)


def signals_for(state: AgentState, settings: AgentSettings) -> dict[str, Signal]:
    """What to detect in the next message: for this flow state, and for those one transition away.

    A regulation model's detections are keyed `model.name`, because two models can use one name.
    """
    flow = settings.chosen_flow
    here = position_of(state, settings).state
    wanted = dict(settings.signals) | {name: flow.signals[name] for name in decision_signals(flow, here)}
    for near in [here, *(flow.entry(move.to) for _, move in flow.exits(here))]:
        model = flow.regulation_of(near, settings.regulation)
        detections = settings.regulation_models[model].detections
        wanted |= {f"{model}.{name}": trait for name, trait in detections.items()}
    return wanted


def advance(
    state: AgentState, scores: Mapping[str, float], settings: AgentSettings
) -> tuple[AgentState, Step]:
    """Apply one message's scores, keyed as `signals_for` keys them or as `Step.signals` does."""
    turn = state.turn + 1
    resting = {name: emotion.rest for name, emotion in settings.emotions.items()}
    before = {name: state.emotions.get(name, rest) for name, rest in resting.items()}
    emotions = update_emotions(before, scores, settings.emotions, settings.gain)
    crisis = scores["crisis"] >= settings.safety.crisis_threshold

    flow = settings.chosen_flow
    position = position_of(state, settings)
    signals = {name: scores[name] for name in [*settings.signals, *decision_signals(flow, position.state)]}
    if crisis:
        # "I want it all to end" must not be taken for a wish to leave the chat.
        position, move = stay(position, turn), None
    else:
        position, move = step_flow(
            flow, position, turn, signals, emotions if settings.emotions_enabled else resting
        )

    model_name = flow.regulation_of(position.state, settings.regulation)
    model = settings.regulation_models[model_name]
    for name in model.detections:
        signals[name] = scores[qualified if (qualified := f"{model_name}.{name}") in scores else name]
    regulation = regulate(model, signals, state.memories.get(model_name))
    rules = fired_rules(settings.rules, emotions) if settings.emotions_enabled else ()

    remembered = {
        name: scores[name]
        for name, signal in signals_for(state, settings).items()
        if signal.memory and name in scores
    }
    new_state = AgentState(
        turn=turn,
        emotions=emotions,
        memories=state.memories | {model_name: regulation.memory},
        scores=state.scores | remembered,
        position=position,
    )
    return new_state, Step(
        signals=signals,
        emotions_before=before,
        emotions=emotions,
        flow_state=position.state,
        move=move,
        regulation=model_name,
        detections=classify(model, signals),
        balances=regulation.balances,
        levels={name: regulation.memory[name] for name in regulation.balances if name in regulation.memory},
        behaviours=regulation.behaviours,
        rules=rules,
        overrides=_overrides(crisis, signals["distress"], model_name, regulation, rules, settings),
    )


def _overrides(
    crisis: bool,
    distress: float,
    model_name: str,
    regulation: Regulation,
    rules: tuple[str, ...],
    settings: AgentSettings,
) -> tuple[str, ...]:
    if crisis:
        return ("crisis", *(name for name, value in regulation.behaviours.items() if value), *rules)
    if distress < settings.safety.distress_threshold:
        return ()
    behaviours = settings.regulation_models[model_name].behaviours
    return (
        "distress",
        *(name for name, value in regulation.behaviours.items() if value in behaviours[name].harsh),
        *(name for name in rules if settings.rules[name].harsh or settings.rules[name].max_sentences),
    )
