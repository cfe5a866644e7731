"""A regulation model as data: detections, needs and behaviours."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from regulation.formulas import check_formula
from uai.signals import Signal


def _check_name(name: str) -> str:
    if not (name.isascii() and name.isidentifier() and name == name.lower()):
        raise ValueError(f"'{name}' becomes a column name: use lower-case letters, digits and _ only.")
    return name


Name = Annotated[str, AfterValidator(_check_name)]


class Part(BaseModel):
    """A piece of the settings: immutable, and strict about misspelt keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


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
        for name, need in self.needs.items():
            check_formula(need.change, inputs, f"needs.{name}.change")
        for name, behaviour in self.behaviours.items():
            if behaviour.formula is not None:
                check_formula(behaviour.formula, names, f"behaviours.{name}.formula")
            elif self.python is None:
                raise ValueError(f"behaviours.{name} needs a formula, such as '-{next(iter(names), 'x')}'.")
        return self
