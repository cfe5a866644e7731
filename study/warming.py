"""Loading models ahead of the first message."""

import uai
from cai import AgentSettings, providers
from cai.providers import Loading


def warm_up(settings: AgentSettings) -> None:
    """Start loading the detectors and the language model in the background."""
    flow = settings.chosen_flow
    models = {flow.regulation_of(state, settings.regulation) for state in flow.by_name}
    traits = [trait for name in models for trait in settings.regulation_models[name].detections.values()]
    uai.warm_up(settings.detectors, [*settings.signals.values(), *flow.signals.values(), *traits])
    providers.warm_up(settings.model)


def loading(settings: AgentSettings) -> Loading | None:
    """What is still loading, if anything is."""
    detectors = uai.loading_status(settings.detectors)
    return providers.loading_status(settings.model) or (Loading(detectors, None) if detectors else None)
