"""Detections to behaviours, as a pure step."""

from collections.abc import Mapping
from pkgutil import resolve_name

from pydantic import BaseModel, ConfigDict

from regulation.definition import RegulationModel
from regulation.formulas import evaluate_number, sign


class Regulation(BaseModel):
    """What a model made of one turn."""

    model_config = ConfigDict(frozen=True)

    behaviours: dict[str, int] = {}
    """1, 0 or -1 for each of the model's behaviours."""
    balances: dict[str, int] = {}
    """For each need: deficit -1, balanced 0, excess 1."""
    memory: dict[str, float] = {}
    """Handed to the next step. An entry named like a balance is charted as that need's level."""


class Regulator:
    """Computes a model's formulas. Subclass it and replace `step` for a stateful model of your own."""

    def __init__(self, model: RegulationModel) -> None:
        self.model = model

    def step(self, detections: Mapping[str, float], memory: Mapping[str, float]) -> Regulation:
        """Must depend on its arguments and `self.model` alone. `memory` is empty on the first turn."""
        inputs = {**self.model.parameters, **detections}
        levels = {
            name: memory.get(name, need.start) + round(evaluate_number(need.change, inputs))
            for name, need in self.model.needs.items()
        }
        balances = {name: sign(levels[name] - need.claim) for name, need in self.model.needs.items()}
        return Regulation(behaviours=self.apply_formulas(inputs | balances), balances=balances, memory=levels)

    def apply_formulas(self, names: Mapping[str, float]) -> dict[str, int]:
        return {
            name: sign(evaluate_number(behaviour.formula, names))
            for name, behaviour in self.model.behaviours.items()
            if behaviour.formula is not None
        }


def regulator_for(model: RegulationModel) -> Regulator:
    if model.python is None:
        return Regulator(model)
    try:
        found = resolve_name(model.python)
    except Exception as error:  # A researcher's module can fail in any way while it is imported.
        raise ValueError(
            f"'{model.python}' cannot be loaded ({error}). Put its file next to config.json."
        ) from error
    if not (isinstance(found, type) and issubclass(found, Regulator)):
        raise ValueError(f"'{model.python}' must be a subclass of regulation.Regulator.")
    return found(model)


def classify(model: RegulationModel, scores: Mapping[str, float]) -> dict[str, int]:
    """Present (1), absent (-1) or no evidence (0), for each bipolar detection."""
    return {
        name: sign(scores[name]) if abs(scores[name]) >= model.threshold else 0
        for name, trait in model.detections.items()
        if trait.bipolar
    }


def regulate(
    model: RegulationModel, scores: Mapping[str, float], memory: Mapping[str, float] | None = None
) -> Regulation:
    """One turn of a model, from a score for each of its detections and the last turn's memory."""
    detections = {name: scores[name] for name in model.detections} | classify(model, scores)
    result = regulator_for(model).step(detections, dict(memory or {}))
    values = {*result.behaviours.values(), *result.balances.values()}
    if set(result.behaviours) != set(model.behaviours) or not values <= {-1, 0, 1}:
        raise ValueError(f"'{model.python}' must give 1, 0 or -1 for each of: {', '.join(model.behaviours)}.")
    if not set(result.balances) <= set(model.needs):
        raise ValueError(f"'{model.python}' gives a balance for a need that is not listed under 'needs'.")
    return result
