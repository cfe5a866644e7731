"""Replay a stored conversation under other settings. The language model is never called."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from cai import AgentSettings, AgentState, Step
from cai.history import Exchange, as_utterances
from cai.prompt import instructions
from cai.step import signals_for
from regulation.formulas import FormulaError
from regulation.merging import merge
from study.analysis.replay import python_classes, replay_turn
from study.config import parse
from study.errors import UserError
from study.lab import Lab
from study.records import Session, Turn, TurnRecord
from study.store import queries
from uai import DetectorError, Mode, Observation, Signal, detect

# As many as a live turn's detectors see.
_CONTEXT_TURNS = 20


@dataclass(frozen=True)
class ReplayedTurn:
    number: int
    text: str
    actual: Step
    replayed: Step
    actual_instructions: tuple[str, ...]
    replayed_instructions: tuple[str, ...]
    rescored: tuple[str, ...]
    """The signals that the local detector scored anew, because they are new or their anchors changed."""

    @property
    def differs(self) -> bool:
        return self.actual_instructions != self.replayed_instructions


class WhatIf:
    """`changes`, in the shape of config.json, are laid over the settings that each turn ran under."""

    def __init__(self, lab: Lab, changes: Mapping[str, Any]) -> None:
        self._lab, self._changes, self._own = lab, changes, lab.config.agent
        self._altered: dict[str, AgentSettings] = {}

    def settings(self, settings_hash: str) -> AgentSettings:
        if settings_hash not in self._altered:
            body = self._lab.settings(settings_hash).model_dump(mode="json")
            wanted = self._changes.get("regulation")
            if wanted not in body["regulation_models"] and wanted in self._own.regulation_models:
                body["regulation_models"][wanted] = self._own.regulation_models[wanted].model_dump(
                    mode="json"
                )
            # A change to something that these settings never had does not apply to them.
            changes = {
                key: {name: part for name, part in value.items() if name in body[key]}
                if key in ("emotions", "rules", "signals", "regulation_models")
                else value
                for key, value in self._changes.items()
            }
            settings = parse(AgentSettings, merge(body, changes))
            if foreign := python_classes(settings) - python_classes(self._own):
                raise UserError(
                    f"This session used the Python class {min(foreign)}, which your config.json does not "
                    "name. Add its regulation model there to replay it."
                )
            self._altered[settings_hash] = settings
        return self._altered[settings_hash]

    def replay(self, session_id: str) -> list[ReplayedTurn]:
        with self._lab.database.read() as connection:
            session = queries.load_session(connection, session_id)
            turns = queries.load_turns(connection, session_id)
            earlier = queries.load_exchanges(connection, session_id, before=1)
        state, replayed = AgentState(), []
        for turn in turns:
            if record := turn.record:
                then, settings = self._lab.settings(turn.settings_hash), self.settings(turn.settings_hash)
                try:
                    scores, rescored = self._score(session, turn, record, state, earlier)
                    state, step = replay_turn(state, turn.number, scores, record.stored, settings)
                except (DetectorError, FormulaError) as error:
                    raise UserError(f"Turn {turn.number} cannot be replayed: {error}") from None
                told = told_to_model(record.step, then), told_to_model(step, settings)
                replayed.append(ReplayedTurn(turn.number, turn.text, record.step, step, *told, rescored))
            if turn.status != "blocked":
                earlier.append(Exchange(turn.number, turn.text, turn.reply if turn.status == "ok" else ""))
        return replayed

    def _score(
        self, session: Session, turn: Turn, record: TurnRecord, state: AgentState, earlier: Sequence[Exchange]
    ) -> tuple[dict[str, float], tuple[str, ...]]:
        """Recorded scores wherever the same signal was scored, and the local detector's for the rest."""
        then, settings = self._lab.settings(turn.settings_hash), self.settings(turn.settings_hash)
        recorded = [
            (key.rpartition(".")[2], _definition(key, then), reading.value)
            for key, reading in record.readings.items()
        ]
        scores, unknown = {}, {}
        for key, signal in signals_for(state, settings).items():
            plain = key.rpartition(".")[2]
            same = [value for name, was, value in recorded if name == plain and was == signal]
            if not same:
                unknown[key] = signal
            else:
                exact = key in record.readings and _definition(key, then) == signal
                scores[key] = record.readings[key].value if exact else same[0]
        if unknown:
            modes: dict[str, Mode] = {
                key: "anchors"
                for key in unknown.keys() - {"crisis"}
                if (then.appraisal_mode if key in then.signals else then.detection_mode) == "anchors"
            }
            # A file from elsewhere does not get to choose which models are downloaded.
            detectors = then.detectors if session.kind in ("lab", "participant") else self._own.detectors
            observation = Observation(turn.text, as_utterances(earlier[-_CONTEXT_TURNS:]), state.scores)
            readings = detect(observation, unknown, modes, detectors).readings
            scores |= {key: reading.value for key, reading in readings.items()}
        return scores, tuple(key.rpartition(".")[2] for key in unknown)


def _definition(key: str, settings: AgentSettings) -> Signal | None:
    model, _, name = key.rpartition(".")
    if model in settings.regulation_models:
        return settings.regulation_models[model].detections.get(name)
    return settings.signals.get(key) or settings.chosen_flow.signals.get(key)


def told_to_model(step: Step, settings: AgentSettings) -> tuple[str, ...]:
    """All in a turn's prompt that depends on its step."""
    if step.crisis:
        return ("(The fixed support message is sent in place of a reply.)",)
    extensions, rules, limit = instructions(step, settings)
    flow = settings.chosen_flow
    return (
        *([settings.safety.distress_instruction] if step.overrides else []),
        *([f"(The task of the flow state '{step.flow_state}'.)"] if len(flow.by_name) > 1 else []),
        *extensions,
        *rules,
        *([f"(Sentence limit: {limit}.)"] if limit else []),
    )
