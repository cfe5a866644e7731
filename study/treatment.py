"""Settings as a session records them: resolved, cut down to what is used, and hashed."""

import hashlib
import json
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from typing import Any

from cai import AgentSettings
from cai.providers import resolve_name
from cai.speaking import automatic_detection_mode
from uai import model_versions


@dataclass(frozen=True)
class Treatment:
    hash: str
    settings: AgentSettings


def digest(body: Any) -> str:
    """Key order counts, because the order of rules and states is part of the treatment."""
    return hashlib.sha256(json.dumps(body, separators=(",", ":")).encode()).hexdigest()


def freeze(settings: AgentSettings) -> Treatment:
    """Leave nothing to the environment, and nothing that the session cannot reach."""
    model = resolve_name(settings.model.name)
    flow = settings.chosen_flow
    used = {settings.regulation, *(state.regulation for state in flow.by_name.values())}
    frozen = settings.model_copy(
        update={
            "model": settings.model.model_copy(update={"name": model}),
            "detection_mode": settings.detection_mode or automatic_detection_mode(model),
            "flows": {settings.flow: flow},
            "regulation_models": {k: v for k, v in settings.regulation_models.items() if k in used},
        }
    )
    # Through JSON and back, so that the hash is that of the settings as they are read from the store.
    stored = AgentSettings.model_validate_json(frozen.model_dump_json())
    return Treatment(digest(stored.model_dump(mode="json")), stored)


@cache
def package_versions() -> dict[str, str]:
    names = ("cognitive-interface", "transformers", "torch", "google-genai", "openai")
    return {name: version(name) for name in names}


def versions(settings: AgentSettings) -> dict[str, str]:
    """The language model's own version is recorded with each call."""
    return {**package_versions(), **model_versions(settings.detectors), "model": str(settings.model.name)}
