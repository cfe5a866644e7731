"""A regulation model as data: detections, needs and behaviours."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from regulation.formulas import check_computable, check_formula
from uai.signals import Signal


def _check_name(name: str) -> str:
    if not (name.isascii() and name.isidentifier() and name == name.lower()):
        raise ValueError(f"'{name}' becomes a column name: use lower-case letters, digits and _ only.")
    return name


Name = Annotated[str, AfterValidator(_check_name)]


class Part(BaseModel):
    """A piece of the settings: immutable, and strict about misspelt keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


def check_detectable(signal: Signal, where: str) -> None:
    """The local detector answers whenever a language model does not, and would score 0 for ever."""
    if signal.method == "meaning" and not (signal.anchors or signal.hypotheses):
        raise ValueError(f"{where} needs 'anchors': a few messages that should score high.")


class Trait(Signal):
    """A signal that a regulation model detects. A bipolar one is cut to -1, 0 or 1; others stay graded."""

    bipolar: bool = True
    memory: float = Field(0.8, ge=0, le=1)
    poles: tuple[str, str] = ("absent", "present")
    """What charts call -1 and 1."""


class Need(Part):
    """An integer tank. Its balance is the sign of level minus claim."""

    change: str = "0"
    """A formula over the detections, added to the level each turn. A Python class keeps its own levels."""
    claim: int = 0
    start: int = 0


class Behaviour(Part):
    formula: str | None = None
    """Over detections, needs (their balances) and parameters. The result's sign is the behaviour."""
    extensions: dict[Literal["1", "0", "-1"], str]
    """What is added to the prompt for each value. A missing value adds nothing."""
    harsh: tuple[Literal[1, -1], ...] = ()
    """The values that are withheld from a participant in distress."""

    def extension(self, value: int) -> str:
        return next((text for key, text in self.extensions.items() if int(key) == value), "")


class RegulationModel(Part):
    description: str = ""
    extends: str | None = None
    """The model that this one was laid over."""
    detections: dict[Name, Trait] = {}
    threshold: float = Field(0.33, gt=0, le=1)
    """How far from 0 a score must be to count as present or absent."""
    needs: dict[Name, Need] = {}
    behaviours: dict[Name, Behaviour] = {}
    parameters: dict[Name, float] = {}
    python: str | None = Field(None, pattern=r"^[\w.]+:\w+$")
    """`module:Class`, a subclass of `Regulator` that takes the place of the formulas."""

    @model_validator(mode="after")
    def _check_formulas(self) -> Self:
        inputs = [*self.detections, *self.parameters]
        names = [*inputs, *self.needs]
        if twice := sorted({name for name in names if names.count(name) > 1}):
            raise ValueError(f"'{twice[0]}' names two things. Detections, needs and parameters must differ.")
        values: dict[str, tuple[float, ...]] = dict.fromkeys(self.needs, (0, 1, -1))
        values |= {name: (value,) for name, value in self.parameters.items()}
        for name, trait in self.detections.items():
            check_detectable(trait, f"detections.{name}")
            values[name] = (0, 1, -1) if trait.bipolar else (0, 1, 0.5)
        for name, need in self.needs.items():
            check_formula(need.change, inputs, f"needs.{name}.change")
            check_computable(need.change, values, f"needs.{name}.change")
        for name, behaviour in self.behaviours.items():
            if behaviour.formula is not None:
                check_formula(behaviour.formula, names, f"behaviours.{name}.formula")
                check_computable(behaviour.formula, values, f"behaviours.{name}.formula")
            elif self.python is None:
                raise ValueError(f"behaviours.{name} needs a formula, such as '-{next(iter(names), 'x')}'.")
        return self
