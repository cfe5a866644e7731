"""The condition-by-turn mixed model: y ~ condition * turn + (1 + turn | participant)."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from statsmodels.regression.mixed_linear_model import MixedLM

from study.analysis.statistics import holm, in_one_condition
from study.errors import UserError

FEWEST_PARTICIPANTS = 5
FEWEST_TURNS = 3
_BOUNDARY = 1e-4


class NoFit(UserError):
    """The model cannot be estimated from these data. No estimate is shown."""


@dataclass(frozen=True)
class MixedFit:
    terms: pd.DataFrame
    participants: int
    observations: int
    middle_turn: float
    """Turn is centred here, so a condition's term is its difference at this turn."""
    singular: bool
    """A random effect's variance is estimated at about zero, or the two are perfectly correlated."""


def fit_mixed_model(values: pd.DataFrame) -> MixedFit:
    """`values` has participant, condition, turn and value. The first condition by name is the reference."""
    data = in_one_condition(values.dropna(subset="value"))
    reference, *others = _check_enough(data)
    # Standardised for the optimiser, and scaled back below.
    middle, turn_sd, value_sd = data["turn"].mean(), data["turn"].std(), data["value"].std()
    turn = ((data["turn"] - middle) / turn_sd).to_numpy(float)
    random = np.column_stack([np.ones(len(data)), turn])
    # Built without a formula, so that a condition's name is never evaluated.
    fixed = np.hstack(
        [random, *(random * (data["condition"] == name).to_numpy()[:, None] for name in others)]
    )
    result = _fit((data["value"] / value_sd).to_numpy(float), fixed, data["participant"].to_numpy(), random)

    names = [f"{reference}: level", f"{reference}: change per turn"]
    names += [f"{name} − {reference}: {what}" for name in others for what in ("level", "change per turn")]
    scale = np.tile([value_sd, value_sd / turn_sd], 1 + len(others))
    estimate, error = result.fe_params * scale, result.bse_fe * scale
    participants = data["participant"].nunique()
    # statsmodels' own z tests find too many effects in small samples.
    df = participants - 1 - len(others)
    margin = stats.t.ppf(0.975, df) * error
    terms = pd.DataFrame({"term": names, "estimate": estimate, "se": error}).assign(
        low=estimate - margin,
        high=estimate + margin,
        t=estimate / error,
        df=df,
        p=2 * stats.t.sf(np.abs(estimate / error), df),
    )
    singular = bool(np.linalg.eigvalsh(result.cov_re).min() < _BOUNDARY * result.scale)
    return MixedFit(terms.assign(p_holm=holm(terms["p"][2:])), participants, len(data), middle, singular)


def _check_enough(data: pd.DataFrame) -> list[str]:
    lengths = data.groupby(["condition", "participant"])["turn"].nunique()
    enough = (lengths >= FEWEST_TURNS).groupby("condition").sum()
    if len(enough) < 2:
        raise NoFit("Too little data: the model needs at least two conditions with different participants.")
    if enough.min() < FEWEST_PARTICIPANTS:
        raise NoFit(
            f"Too little data: the model needs {FEWEST_PARTICIPANTS} participants with at least "
            f"{FEWEST_TURNS} turns in every condition, and '{enough.idxmin()}' has {enough.min()}."
        )
    if not data.groupby(["condition", "turn"])["value"].std().max() > 1e-9:
        raise NoFit("All participants of a condition have the same values, so there is nothing to estimate.")
    return list(enough.index)


def _fit(values: np.ndarray, fixed: np.ndarray, groups: np.ndarray, random: np.ndarray) -> Any:
    model = MixedLM(values, fixed, groups, random)
    for method in ("bfgs", "powell"):
        # What statsmodels warns of is read from the result.
        with warnings.catch_warnings(action="ignore"):
            try:
                result = model.fit(method=method, maxiter=500)
            except (np.linalg.LinAlgError, ValueError):
                continue
            if result.converged and np.isfinite(result.llf) and (result.bse_fe > 0).all():
                return result
    raise NoFit(
        "The model did not converge, so its estimates would mislead. This happens when the measure hardly "
        "varies. Use the comparison of participants' means."
    )
