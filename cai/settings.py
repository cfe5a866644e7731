"""Everything that decides how the agent behaves."""

import json
from collections.abc import Collection
from functools import cache
from importlib.resources import files
from typing import Any, Self

from pydantic import Field, model_validator

from cai.flows.checks import check_flow
from cai.flows.definition import Flow
from cai.providers import ModelSettings
from cai.rules import Rule
from regulation import RegulationModel, regulate
from regulation.catalogue import shipped_sources
from regulation.definition import Name, Part
from regulation.formulas import suggest
from uai import DetectorSettings, default_signals
from uai.emotions import Emotion, default_emotions, split_term
from uai.signals import Mode, Signal


class Safety(Part):
    distress_threshold: float = Field(0.5, gt=0, le=1)
    crisis_threshold: float = Field(0.5, gt=0, le=1)
    distress_instruction: str = Field(min_length=1)
    support_message: str = Field(min_length=1)
    """Sent word for word, in place of a generated reply, on a crisis."""


class AgentSettings(Part):
    """The complete treatment. A session stores these, so that it can be replayed."""

    model: ModelSettings = ModelSettings()
    regulation: str = "baseline"
    flow: str = "assistant"
    emotions_enabled: bool = True
    """Off, emotions are still computed and logged but reach no prompt."""
    appraisal_mode: Mode = "uai"
    detection_mode: Mode | None = None
    """For regulation and flow decisions. Unset, it is `ai` with a hosted model and `uai` with a local one."""
    gain: float = Field(0.5, ge=0, le=10)
    max_message_characters: int = Field(4000, ge=1, le=20_000)
    min_reply_seconds: float = Field(0, ge=0, le=60)
    """No reply shows sooner, so that arms do not differ in waiting time."""
    base_prompt: str
    safety: Safety
    emotions: dict[Name, Emotion]
    rules: dict[Name, Rule]
    detectors: DetectorSettings = DetectorSettings()
    signals: dict[Name, Signal]
    regulation_models: dict[str, RegulationModel]
    flows: dict[str, Flow]

    @property
    def chosen_flow(self) -> Flow:
        return self.flows[self.flow]

    @model_validator(mode="after")
    def _check_references(self) -> Self:
        _require("regulation", self.regulation, self.regulation_models)
        _require("flow", self.flow, self.flows)
        for name in ("distress", "crisis"):
            if name not in self.signals:
                raise ValueError(f"signals.{name}: the safety overrides need this signal. Put it back.")
        for name, emotion in self.emotions.items():
            if name in self.signals:
                raise ValueError(f"emotions.{name}: a signal has this name too. Rename one of them.")
            for term in emotion.weights:
                _require(f"emotions.{name}.weights", split_term(term)[1], self.signals)
        for name, rule in self.rules.items():
            _require(f"rules.{name}.emotion", rule.emotion, self.emotions)
            for other in rule.silences:
                _require(f"rules.{name}.silences", other, self.rules)
        decisions = {name for flow in self.flows.values() for name in flow.signals}
        for name, model in self.regulation_models.items():
            if shared := sorted(set(model.detections) & {*self.signals, *decisions}):
                raise ValueError(
                    f"regulation_models.{name}.detections: '{shared[0]}' is already a signal. Rename it."
                )
        for name, flow in self.flows.items():
            try:
                check_flow(flow, [*self.signals, *self.emotions], self.regulation_models)
            except ValueError as error:
                raise ValueError(f"flows.{name}: {error}") from None
        return self

    def try_models(self) -> None:
        """Run each regulation model once. Not part of validation: stored sessions open without their code."""
        for name, model in self.regulation_models.items():
            try:
                regulate(model, dict.fromkeys(model.detections, 0))
            except Exception as error:  # A researcher's own class can fail in any way.
                raise ValueError(f"regulation_models.{name}: {error}") from error


def _require(where: str, name: str, known: Collection[str]) -> None:
    if name not in known:
        raise ValueError(f"{where}: there is no '{name}'. {suggest(name, known)}")


def _package_json(path: str) -> dict[str, Any]:
    return dict(json.loads(files("cai").joinpath(path).read_text(encoding="utf-8")))


@cache
def default_sources() -> dict[str, Any]:
    """The defaults, in the shape of a `config.json`. Shared: do not change it."""
    decisions = _package_json("flows/signals.json")
    flows = _package_json("flows/shipped.json")
    for name, used in {
        "check-in": ("wants_to_stop", "open_concern"),
        "coaching-session": ("wants_to_stop", "names_goal", "names_step"),
    }.items():
        flows[name]["signals"] = {signal: decisions[signal] for signal in used}
    return _package_json("defaults.json") | {
        "emotions": {name: body.model_dump(mode="json") for name, body in default_emotions().items()},
        "signals": {name: body.model_dump(mode="json") for name, body in default_signals().items()},
        "regulation_models": shipped_sources(),
        "flows": flows,
    }
