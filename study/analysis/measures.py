"""Measures of one trajectory."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby, pairwise
from math import fsum, isnan, nan, sqrt
from statistics import correlation, fmean

# A value on the edge of the home base must not leave it through rounding.
_EDGE = 1e-12


@dataclass(frozen=True)
class Dynamics:
    """A measure that is undefined for the series is NaN."""

    mean: float
    sd: float
    """With n - 1."""
    mssd: float
    """The mean squared difference of adjacent values."""
    inertia: float
    """The correlation of adjacent values. It is biased low in short series."""
    rise_rate: float
    """How far a displacement from the home base (mean ± one SD) gets per step, up to its peak."""
    recovery_rate: float
    """The same for the steps after its peak."""


def dynamics(values: Iterable[float | None]) -> Dynamics:
    """Measure a series of values in turn order. Missing values (None or NaN) are left out."""
    series = [float(value) for value in values if value is not None and not isnan(value)]
    if len(series) < 2:
        return Dynamics(_mean(series), nan, nan, nan, nan, nan)
    mean = fmean(series) if _varies(series) else series[0]
    squares = fsum((value - mean) ** 2 for value in series)
    earlier, later = series[:-1], series[1:]
    rises, recoveries = _rates(series, mean, sqrt(squares / len(series)))
    return Dynamics(
        mean=mean,
        sd=sqrt(squares / (len(series) - 1)),
        mssd=fmean((after - before) ** 2 for before, after in pairwise(series)),
        inertia=correlation(earlier, later) if _varies(earlier) and _varies(later) else nan,
        rise_rate=_mean(rises),
        recovery_rate=_mean(recoveries),
    )


def _varies(series: list[float]) -> bool:
    return max(series) - min(series) > _EDGE


def _mean(values: list[float]) -> float:
    return fmean(values) if values else nan


def _rates(series: list[float], mean: float, spread: float) -> tuple[list[float], list[float]]:
    def side(value: float) -> int:
        return 0 if abs(value - mean) <= spread + _EDGE else 1 if value > mean else -1

    rises, recoveries = [], []
    for outside, run in groupby(series, side):
        if outside:
            distances = [abs(value - mean) - spread for value in run]
            peak = max(distances)
            before = distances.index(peak)
            if before:
                rises.append(peak / before)
            if after := len(distances) - 1 - before:
                recoveries.append(peak / after)
    return rises, recoveries
