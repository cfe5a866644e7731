"""Loading models ahead of the first message."""

import uai
from cai import AgentSettings, providers
from cai.providers import Loading


def warm_up(settings: AgentSettings) -> None:
    """Start loading the detectors and the language model in the background."""
    traits = settings.regulation_models[settings.regulation].detections
    uai.warm_up(settings.detectors, {**settings.signals, **settings.chosen_flow.signals, **traits})
    providers.warm_up(settings.model)


def loading(settings: AgentSettings) -> Loading | None:
    """What is still loading, if anything is."""
    detectors = uai.loading_status(settings.detectors)
    return providers.loading_status(settings.model) or (Loading(detectors, None) if detectors else None)
