"""A flow as data."""

import json
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, cached_property
from importlib.resources import files
from typing import Literal, Self

from pydantic import model_validator

from regulation.definition import Name, Part
from regulation.formulas import FormulaError, names_in
from uai.signals import Signal


@cache
def shipped_decisions() -> dict[str, Signal]:
    """Signals that any flow can name without defining them."""
    declared = json.loads(files("cai.flows").joinpath("signals.json").read_text(encoding="utf-8"))
    return {name: Signal.model_validate(body) for name, body in declared.items()}


class Action(Part):
    """Done when a transition fires, on the history of the state that owns the transition."""

    do: Literal["extract", "summarise", "carry_history"]
    store: Name | None = None
    """The name under which the result is kept."""
    prompt: str = ""
    fields: dict[Name, str] = {}
    """For `extract`: each field of the stored JSON object, with what to put in it."""

    @property
    def stored(self) -> list[str]:
        """The names under which prompts and decisions find the result: `name` and each `name.field`."""
        fields = self.fields if self.do == "extract" else {}
        return [self.store, *(f"{self.store}.{field}" for field in fields)] if self.store else []

    @model_validator(mode="after")
    def _check_needs(self) -> Self:
        if self.do != "carry_history" and self.store is None:
            raise ValueError(f"'{self.do}' needs 'store', the name under which to keep the result.")
        if self.do == "carry_history" and (self.store or self.prompt or self.fields):
            raise ValueError("'carry_history' stores nothing. Remove its other settings.")
        if self.do == "summarise" and self.fields:
            raise ValueError("'summarise' has no fields. Use 'extract' for those.")
        if self.do == "extract" and not self.fields:
            raise ValueError("'extract' needs 'fields', such as {\"goal\": \"What they want to achieve\"}.")
        return self


class Transition(Part):
    to: str
    when: str | None = None
    """The trigger. Without one, the transition fires after any message."""
    guards: tuple[str, ...] = ()
    actions: tuple[Action, ...] = ()

    @property
    def decisions(self) -> tuple[str, ...]:
        return self.guards if self.when is None else (self.when, *self.guards)


class State(Part):
    prompt: str = ""
    opening: str | None = None
    """How to open on entry. Without it, the state answers the last message."""
    forget: bool = False
    """Drop this state's history on entry."""
    final: bool = False
    regulation: str | None = None
    """A model for this state, in place of the session's."""
    transitions: tuple[Transition, ...] = ()
    states: dict[str, "State"] = {}
    """Inner states, which make this an outer state."""
    start: str | None = None
    """The inner state that is entered first; the first one unless given."""


class Flow(Part):
    description: str = ""
    signals: dict[Name, Signal] = {}
    """The signals that this flow's decisions name."""
    states: dict[str, State]
    start: str | None = None

    @model_validator(mode="after")
    def _add_shipped_decisions(self) -> Self:
        """They become the flow's own, so that a session's stored settings are complete."""
        named: set[str] = set()
        for move in self.transitions():
            for decision in move.decisions:
                with suppress(FormulaError):  # `check_flow` reports it, with its state.
                    named |= names_in(decision)
        named -= {*self.signals, *(action.store for action in self.actions())}
        self.signals.update({name: body for name, body in shipped_decisions().items() if name in named})
        return self

    def transitions(self) -> list[Transition]:
        return [move for _, state in self.walk() for move in state.transitions]

    def actions(self) -> list[Action]:
        return [action for move in self.transitions() for action in move.actions]

    def walk(self) -> Iterator[tuple[tuple[str, ...], State]]:
        """Every state with its path of names, outermost first."""
        stack: list[tuple[tuple[str, ...], State]]
        stack = [((name,), state) for name, state in reversed(self.states.items())]
        while stack:
            path, state = stack.pop()
            yield path, state
            stack += [((*path, name), inner) for name, inner in reversed(state.states.items())]

    @cached_property
    def by_name(self) -> dict[str, State]:
        return {path[-1]: state for path, state in self.walk()}

    @cached_property
    def paths(self) -> dict[str, tuple[str, ...]]:
        return {path[-1]: path for path, _ in self.walk()}

    @property
    def first_state(self) -> str:
        return self.entry(self.start or next(iter(self.states)))

    def entry(self, name: str) -> str:
        """The innermost state that is entered by going to `name`."""
        while (state := self.by_name[name]).states:
            name = state.start or next(iter(state.states))
        return name

    def exits(self, name: str) -> list[tuple[str, Transition]]:
        """A state's transitions in the order in which they are tried, each with its owner."""
        return [(owner, move) for owner in self.paths[name] for move in self.by_name[owner].transitions]

    def inside(self, name: str) -> list[str]:
        """`name` and every state within it."""
        return [inner for inner, path in self.paths.items() if name in path]

    def regulation_of(self, name: str, default: str) -> str:
        chosen = (self.by_name[owner].regulation for owner in reversed(self.paths[name]))
        return next((model for model in chosen if model), default)
