"""Language models behind one interface: Gemini, OpenAI-compatible servers and local models."""

from cai.providers.base import (
    Call,
    LanguageModel,
    Listener,
    Loading,
    Message,
    ModelSettings,
    Outcome,
    Request,
)
from cai.providers.registry import loading_status, open_model, resolve_name, warm_up

__all__ = [
    "Call",
    "LanguageModel",
    "Listener",
    "Loading",
    "Message",
    "ModelSettings",
    "Outcome",
    "Request",
    "loading_status",
    "open_model",
    "resolve_name",
    "warm_up",
]
