"""The small interface that every language model stands behind."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from pydantic import BaseModel, ConfigDict, Field, field_validator

Outcome = Literal["ok", "blocked", "empty", "cut_off", "failed"]

Listener = Callable[[str], bool]
"""Hears the whole text so far (it starts over on a retry). Returning False ends the call, as `ok`."""

KEY_VARIABLES = ("GEMINI_API_KEY", "GOOGLE_API_KEY", "OPENAI_API_KEY", "HF_TOKEN")
_KEY_LOOK = re.compile(r"(AIza|sk-|hf_)[\w-]{30,}")


def _is_key(text: str) -> bool:
    # A short key is a placeholder for a server that needs none, and may well be a model's name too.
    known = len(text) >= 20 and any(text == os.environ.get(name, "").strip() for name in KEY_VARIABLES)
    return known or bool(_KEY_LOOK.fullmatch(text))


def checked_name(name: str) -> str:
    """The name in its standard spelling, or a ValueError that says how to write it."""
    provider, _, model = (part.strip() for part in name.partition(":"))
    if provider.lower() not in ("gemini", "openai", "local") or not model:
        # The value is not repeated: people paste keys into the wrong field.
        raise ValueError(
            "Write the language model as gemini:NAME, openai:NAME (for any OpenAI-compatible server) "
            "or local:HUB_NAME_OR_FOLDER, for example gemini:gemini-3.5-flash-lite."
        )
    if _is_key(model):
        raise ValueError(
            "That looks like a key, and a model's name is stored and exported. "
            "Put the key in the .env file, and the model's name here."
        )
    return f"{provider.lower()}:{model}"


class ModelSettings(BaseModel):
    """Which language model answers, and how long to wait for it."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str | None = None
    """`gemini:NAME`, `openai:NAME` or `local:HUB_NAME_OR_FOLDER`; unset, it follows the keys."""
    temperature: float | None = Field(None, ge=0, le=2)
    timeout_seconds: float = Field(60, gt=0, le=86_400)
    """Deadline for a whole hosted call, retries included."""
    retries: int = Field(3, ge=0, le=10)
    local_timeout_seconds: float = Field(300, gt=0, le=86_400)
    """Deadline for a whole call to a local model, loading and queueing included."""
    history_characters: int | None = Field(None, ge=500)
    """How much history a request may carry; unset, it follows the provider."""

    @field_validator("name")
    @classmethod
    def _well_formed(cls, name: str | None) -> str | None:
        return None if name is None else checked_name(name)


@dataclass(frozen=True)
class Message:
    role: Literal["user", "assistant"]
    text: str


@dataclass(frozen=True)
class Request:
    purpose: str
    """Why the call is made: reply, opening, detection, action, persona or check."""
    system: str
    messages: tuple[Message, ...]
    """History, oldest first. It may start with either role and repeat a role."""
    guidance: str = ""
    """Instructions for this turn alone; they follow `system`, which rarely changes."""
    schema: dict[str, Any] | None = None
    """If given, the answer is JSON of this shape."""


class Call(BaseModel):
    """One model call, recorded whole."""

    model_config = ConfigDict(frozen=True)

    purpose: str
    model: str
    model_version: str | None = None
    outcome: Outcome
    text: str = ""
    problem: str | None = None
    """Plain words for the researcher when the outcome is not `ok`. Never holds a key."""
    input_tokens: int | None = None
    output_tokens: int | None = None
    tokens_estimated: bool = False
    """The server reported no usage, so the counts come from the length of the text."""
    seconds: float = 0.0
    first_text_seconds: float | None = None
    retries: int = 0


@dataclass(frozen=True)
class Loading:
    """What a model that is not ready yet is doing."""

    message: str
    fraction: float | None = None
    """From 0 to 1, when it is known."""


class LanguageModel(Protocol):
    """Safe to call from many threads at once."""

    name: str
    history_characters: int
    """How much history fits in a request."""

    def generate(self, request: Request, listener: Listener | None = None) -> Call:
        """Faults of the model or its server become the call's outcome; they are never raised."""
