"""Running recorded scores through the code that runs live."""

from collections.abc import Mapping
from typing import Any

from cai import AgentSettings, AgentState, Step, advance
from cai.settings import default_sources


def replay_turn(
    state: AgentState,
    number: int,
    scores: Mapping[str, float],
    stored: Mapping[str, Any],
    settings: AgentSettings,
) -> tuple[AgentState, Step]:
    """`number` can skip ahead, past messages that were never appraised."""
    state, step = advance(state.model_copy(update={"turn": number - 1}), scores, settings)
    return state.storing(stored), step


def python_classes(settings: AgentSettings) -> set[str]:
    """The classes that a replay would import, other than the shipped ones.

    Settings from a file must not choose what is imported: check these against the researcher's own.
    """
    shipped = {source.get("python") for source in default_sources()["regulation_models"].values()}
    named = {model.python for model in settings.regulation_models.values()}
    return {name for name in named - shipped if name}
