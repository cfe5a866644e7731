"""Who is simulated: a part for the language model to play, or a fixed script."""

import json
from importlib.resources import files
from typing import Self

from pydantic import model_validator

from cai.providers import ModelSettings
from regulation.definition import Part
from regulation.formulas import suggest
from study.config import Config, ConfigError, parse
from study.errors import UserError

_USUAL_TURNS = 6


class Persona(Part):
    description: str = ""
    prompt: str | None = None
    """The part to play, addressed to the language model as "you"."""
    script: tuple[str, ...] | None = None
    """Messages that are sent in order, whatever the agent says. A longer session starts them over."""
    model: ModelSettings | None = None
    """Who plays the part; unset, the language model in the settings."""

    @property
    def usual_turns(self) -> int:
        return len(self.script) if self.script else _USUAL_TURNS

    @model_validator(mode="after")
    def _check_kind(self) -> Self:
        if bool((self.prompt or "").strip()) == bool(self.script):
            raise ValueError("give either a 'prompt' for the language model or a 'script' of messages.")
        if not all(line.strip() for line in self.script or ()):
            raise ValueError("the script has an empty message. Remove it.")
        return self


def load_personas(config: Config) -> dict[str, Persona]:
    """The shipped personas and those in the settings, which replace a shipped one of the same name."""
    shipped = json.loads(files("study.simulation").joinpath("personas.json").read_text(encoding="utf-8"))
    own = config.source.get("personas", {})
    if not isinstance(own, dict):
        raise ConfigError('personas: write them by name, such as {"shy": {"prompt": "You are shy."}}.')
    return parse(dict[str, Persona], shipped | own, "personas")


def find_persona(config: Config, name: str) -> Persona:
    personas = load_personas(config)
    if name not in personas:
        raise UserError(f"There is no persona '{name}'. {suggest(name, personas)}")
    return personas[name]


def script_from(text: str) -> Persona:
    """A message per line. Empty lines are skipped."""
    lines = tuple(line.strip() for line in text.splitlines() if line.strip())
    if not lines:
        raise UserError("The script is empty. Write one message per line.")
    return Persona(script=lines)
