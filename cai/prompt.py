"""Compose the prompt for a reply. Pure, and no number from the agent's state enters it."""

from collections.abc import Sequence

from pydantic import BaseModel, ConfigDict

from cai.flows.templates import fill, look_up, placeholders
from cai.history import Exchange, fit, within
from cai.settings import AgentSettings
from cai.step import AgentState, Step, position_of

_GOODBYE = "Say goodbye in one or two sentences. Ask nothing further."


class Prompt(BaseModel):
    model_config = ConfigDict(frozen=True)

    system: str
    guidance: str
    """This turn's instructions, which follow `system`."""
    max_sentences: int | None
    history: tuple[int, ...]
    """The earlier turns that are sent along. The opening is 0."""
    turns_left_out: int
    """Earlier turns of this flow state that were blocked or did not fit the model's context."""
    missing_values: tuple[str, ...] = ()
    """Stored values that the prompt names but that an action failed to store."""


def instructions(step: Step, settings: AgentSettings) -> tuple[list[str], list[str], int | None]:
    """The regulation extensions, rule instructions and sentence limit that safety lets through."""
    withheld = step.overrides[1:]
    behaviours = settings.regulation_models[step.regulation].behaviours
    extensions = [
        behaviours[name].extension(0 if name in withheld else value)
        for name, value in step.behaviours.items()
    ]
    rules = [settings.rules[name] for name in step.rules if name not in withheld]
    limit = min((rule.max_sentences for rule in rules if rule.max_sentences), default=None)
    return [text for text in extensions if text], [rule.instruction for rule in rules], limit


def compose(
    state: AgentState,
    step: Step | None,
    settings: AgentSettings,
    earlier: Sequence[Exchange],
    history_characters: int,
) -> Prompt:
    """The prompt after `step`, or for the session's opening when there is none."""
    flow = settings.chosen_flow
    position = position_of(state, settings)
    here = flow.by_name[position.state]
    tasks = [flow.by_name[name].prompt for name in flow.paths[position.state]]
    entering = step is None or step.move is not None
    opening = (here.opening or (_GOODBYE if here.final else "")) if entering else ""
    extensions, rules, limit = instructions(step, settings) if step else ([], [], None)
    safety = settings.safety.distress_instruction if step and step.overrides else ""

    parts = [
        text
        for text in (safety, fill(opening, position.storage), " ".join(extensions), " ".join(rules))
        if text
    ]
    if len(parts) > 1:
        parts = ["For your next reply (where these conflict, the earlier one wins):", *parts]
    spans = position.histories.get(position.state, ())
    history = fit(within(earlier, spans), history_characters, state.turn)
    in_state = sum(max(0, min(last, state.turn - 1) - max(first, 1) + 1) for first, last in spans)
    named = {name for text in (*tasks, opening) for name in placeholders(text)}
    return Prompt(
        system="\n\n".join([settings.base_prompt, *(fill(task, position.storage) for task in tasks if task)]),
        guidance="\n".join(parts),
        # The state's task outranks a rule, so an opening or a goodbye is never cut.
        max_sentences=None if opening else limit,
        history=tuple(past.number for past in history),
        turns_left_out=in_state - sum(past.number > 0 for past in history),
        missing_values=tuple(sorted(name for name in named if look_up(position.storage, name) is None)),
    )
