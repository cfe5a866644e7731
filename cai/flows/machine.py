"""Where a session stands in its flow, and the pure step from there."""

from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict

from cai.flows.checks import stored_names
from cai.flows.definition import Flow
from cai.flows.templates import look_up
from regulation.formulas import evaluate, names_in

Spans = tuple[tuple[int, int], ...]
"""Turn numbers as inclusive ranges, so that a state does not grow with the session. The opening is 0."""

_HOLDS_FROM = 0.5


class Position(BaseModel):
    model_config = ConfigDict(frozen=True)

    flow: str
    state: str
    entered: dict[str, int]
    """The turn at which this state, and each outer state around it, was entered."""
    histories: dict[str, Spans]
    storage: dict[str, Any] = {}


class Move(BaseModel):
    """The transition that fired."""

    model_config = ConfigDict(frozen=True)

    owner: str
    index: int
    source: str
    target: str
    history: Spans
    """What the transition's actions read."""


def join(spans: Iterable[tuple[int, int]]) -> Spans:
    joined: list[tuple[int, int]] = []
    for first, last in sorted(spans):
        if joined and first <= joined[-1][1] + 1:
            joined[-1] = (joined[-1][0], max(last, joined[-1][1]))
        else:
            joined.append((first, last))
    return tuple(joined)


def settle(position: Position | None, name: str, flow: Flow, turn: int) -> Position:
    """`position`, or the flow's start with the whole history if it is new or belongs to another flow."""
    if position and position.flow == name and flow.paths.get(position.state) == tuple(position.entered):
        return position
    first = flow.first_state
    return Position(
        flow=name,
        state=first,
        entered=dict.fromkeys(flow.paths[first], turn),
        histories={first: ((0, turn),)},
        storage=position.storage if position else {},
    )


def stay(position: Position, turn: int) -> Position:
    own = join([*position.histories.get(position.state, ()), (turn, turn)])
    return position.model_copy(update={"histories": position.histories | {position.state: own}})


def decision_signals(flow: Flow, state: str) -> list[str]:
    named = {name for _, move in flow.exits(state) for text in move.decisions for name in names_in(text)}
    return [name for name in flow.signals if name in named]


def step_flow(
    flow: Flow, position: Position, turn: int, signals: Mapping[str, float], emotions: Mapping[str, float]
) -> tuple[Position, Move | None]:
    """Fire the first transition whose decisions all hold, if there is one."""
    position = stay(position, turn)
    if flow.by_name[position.state].final:
        return position, None
    names = {
        **{name: _searchable(look_up(position.storage, name)) for name in stored_names(flow)},
        **{name: _Score(value) for name, value in {**signals, **emotions}.items()},
        "turns": turn,
    }
    for owner in flow.paths[position.state]:
        names["turns_in_state"] = turn - position.entered[owner]
        for index, transition in enumerate(flow.by_name[owner].transitions):
            if all(evaluate(decision, names) for decision in transition.decisions):
                return _fire(flow, position, turn, owner, index)
    return position, None


def _searchable(stored: Any) -> str:
    """Lower case and without a closing full stop, so that a model's "Yes." equals 'yes' in a decision."""
    text = " ".join(map(str, stored.values())) if isinstance(stored, Mapping) else str(stored or "")
    return text.strip(" .\n").lower()


class _Score(float):
    """Compares as a number; named on its own in a decision, it holds from one half up."""

    def __bool__(self) -> bool:
        return self >= _HOLDS_FROM


def _fire(flow: Flow, position: Position, turn: int, owner: str, index: int) -> tuple[Position, Move]:
    transition = flow.by_name[owner].transitions[index]
    target = flow.entry(transition.to)
    path = flow.paths[target]
    history = join(span for name in flow.inside(owner) for span in position.histories.get(name, ()))
    still_inside = set(flow.paths[transition.to][:-1]) & set(position.entered)
    forgotten = {
        inner
        for name in path
        if name not in still_inside and flow.by_name[name].forget
        for inner in flow.inside(name)
    }
    histories = {name: spans for name, spans in position.histories.items() if name not in forgotten}
    carried = history if any(action.do == "carry_history" for action in transition.actions) else ()
    histories[target] = join([*histories.get(target, ()), *carried, (turn, turn)])
    entered = {name: position.entered[name] if name in still_inside else turn for name in path}
    moved = position.model_copy(update={"state": target, "entered": entered, "histories": histories})
    return moved, Move(owner=owner, index=index, source=position.state, target=target, history=history)
