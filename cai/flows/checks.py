"""Find a flow's mistakes when it is loaded, not when a participant meets them."""

import re
from collections.abc import Collection, Iterable, Sequence

from cai.flows.definition import Flow, Transition, shipped_decisions
from cai.flows.templates import misspelt_placeholders, placeholders
from regulation.definition import check_detectable
from regulation.formulas import check_computable, check_formula, suggest

COUNTERS = ("turns", "turns_in_state")


def check_flow(flow: Flow, known_names: Collection[str], regulation_models: Collection[str]) -> None:
    """Raise a ValueError for the first mistake. `known_names` are the emotions and appraisal signals."""
    _check_states(flow, regulation_models)
    stored = stored_names(flow)
    own = [*flow.signals, *stored]
    if twice := sorted(name for name in own if own.count(name) > 1 or name in (*known_names, *COUNTERS)):
        raise ValueError(f"'{twice[0]}' names two things. Give the signal or stored value another name.")
    for name, signal in flow.signals.items():
        check_detectable(signal, f"signals.{name}")
    values: dict[str, tuple[float | str, ...]] = dict.fromkeys([*known_names, *flow.signals], (0.0, 1.0))
    values |= dict.fromkeys(COUNTERS, (1, 1000)) | dict.fromkeys(sorted(stored), ("", "text"))
    for name, state in flow.by_name.items():
        for move in state.transitions:
            for decision in move.decisions:
                check_formula(decision, [*values, *shipped_decisions()], f"state '{name}'")
                _check_letter_case(decision, name)
                check_computable(decision, values, f"state '{name}'", number=False)
    reachable = _reachable(flow, flow.first_state)
    for name, state in flow.by_name.items():
        if not state.states and name not in reachable:
            raise ValueError(f"state '{name}' is unreachable. Add a transition to it, or remove it.")
    _check_loops(flow, reachable)
    _check_storage(flow)


def _check_letter_case(decision: str, state: str) -> None:
    for _, text in re.findall(r"(['\"])(.*?)\1", decision):
        if text != text.lower():
            raise ValueError(
                f"state '{state}': stored text is compared in lower case. Write '{text.lower()}'."
            )


def stored_names(flow: Flow) -> set[str]:
    return {name for action in flow.actions() for name in action.stored}


def _check_states(flow: Flow, regulation_models: Collection[str]) -> None:
    names = [path[-1] for path, _ in flow.walk()]
    if not names:
        raise ValueError("a flow needs at least one state.")
    if flow.start is not None and flow.start not in flow.states:
        raise ValueError(f"the start '{flow.start}' is no state. {suggest(flow.start, flow.states)}")
    for name, state in flow.by_name.items():
        if names.count(name) > 1:
            raise ValueError(f"two states are called '{name}'. Rename one.")
        if state.start is not None and state.start not in state.states:
            raise ValueError(f"state '{name}' starts at '{state.start}', which is not one of its states.")
        if state.final and (state.transitions or state.states):
            raise ValueError(f"state '{name}' is final, so it can have no transitions or inner states.")
        if state.states and state.opening:
            raise ValueError(f"state '{name}' is an outer state. Move its opening to an inner state.")
        if state.regulation is not None and state.regulation not in regulation_models:
            mend = suggest(state.regulation, regulation_models)
            raise ValueError(
                f"state '{name}' names the unknown regulation model '{state.regulation}'. {mend}"
            )
        if any(not move.decisions for move in state.transitions[:-1]):
            raise ValueError(
                f"state '{name}' has a transition without a 'when', so those after it are never tried. "
                "Put it last."
            )
        for move in state.transitions:
            if move.to not in names:
                raise ValueError(
                    f"state '{name}' has the unknown target '{move.to}'. {suggest(move.to, names)}"
                )
    if flow.by_name[flow.first_state].final:
        raise ValueError("the first state is final, so nobody could chat. Start at another state.")


def _live_exits(flow: Flow, name: str) -> list[Transition]:
    """Nothing after an unconditional transition is ever tried, and nothing leaves a final state."""
    exits = []
    for _, move in [] if flow.by_name[name].final else flow.exits(name):
        exits.append(move)
        if not move.decisions:
            break
    return exits


def _reachable(flow: Flow, start: str) -> list[str]:
    found = [start]
    for name in found:
        found += sorted({flow.entry(move.to) for move in _live_exits(flow, name)} - set(found))
    return found


def _check_loops(flow: Flow, reachable: Iterable[str]) -> None:
    has_end = any(state.final for state in flow.by_name.values())
    for name in reachable:
        onward = _reachable(flow, name)
        exits = [_live_exits(flow, other) for other in onward]
        forced = all(moves and not moves[0].decisions for moves in exits)
        if forced or (has_end and all(exits)):
            raise ValueError(
                f"the states {', '.join(map(repr, onward))} form an endless loop. "
                "Add a transition with a 'when' that leads out of it."
            )


def _check_storage(flow: Flow) -> None:
    """A prompt may name only what every path to it has stored."""
    certain: dict[str, set[str]] = {flow.first_state: set()}
    queue = [flow.first_state]
    while queue:
        name = queue.pop()
        have = certain[name]
        texts = [flow.by_name[owner].prompt for owner in flow.paths[name]]
        _require(have, [*texts, flow.by_name[name].opening or ""], name)
        for move in _live_exits(flow, name):
            after = set(have)
            for action in move.actions:
                _require(after, [action.prompt], name)
                after = {old for old in after if old.partition(".")[0] != action.store} | {*action.stored}
            target = flow.entry(move.to)
            narrowed = certain.get(target, after) & after
            if narrowed != certain.get(target):
                certain[target] = narrowed
                queue.append(target)


def _require(have: set[str], templates: Sequence[str], state: str) -> None:
    for text in templates:
        for typed, meant in misspelt_placeholders(text).items():
            if meant in have:
                raise ValueError(f"state '{state}' has {typed} in a prompt. Write it as {{{meant}}}.")
    if missing := sorted({name for text in templates for name in placeholders(text)} - have):
        raise ValueError(
            f"state '{state}' uses the missing stored value {{{missing[0]}}}. "
            "Store it with an action on every way to that state."
        )
