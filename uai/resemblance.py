"""How much a message is like a signal's anchors, and unlike its look-alikes and ordinary talk.

This is kernel ridge interpolation between the sentences themselves: one linear solve when a signal is
first used. Near-duplicate anchors share their weight, and a counter-anchor cancels what it shares with
an anchor.
"""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from uai.encoder import ORDINARY, Encoder, dot
from uai.runtime import Vector
from uai.wording import normalise

_SHARPNESS = 2.0
_SMOOTHING = 0.2
_LEAST_TYPICAL = 0.25


def kernel(similarities: NDArray[Any]) -> NDArray[Any]:
    closeness: NDArray[Any] = np.exp(_SHARPNESS * (similarities - 1))
    return closeness


class Resemblance:
    """About 1 for a new message of the `high` kind, -1 for the `low` kind, and 0 for any other."""

    def __init__(
        self, encoder: Encoder, high: tuple[str, ...], low: tuple[str, ...], neither: tuple[str, ...]
    ) -> None:
        self._own = np.vstack([encoder.anchor_positions(group) for group in (high, low, neither) if group])
        declared = {normalise(text) for text in high + low + neither}
        kept = np.array([normalise(text) not in declared for text in ORDINARY])
        rows = np.vstack([self._own, encoder.ordinary_positions[kept]]).astype(np.float64)
        targets = np.zeros(len(rows))
        targets[: len(high)] = 1
        targets[len(high) : len(high) + len(low)] = -1
        inverse = np.linalg.inv(kernel(rows @ rows.T) + _SMOOTHING * np.eye(len(rows)))
        weights = inverse @ targets
        # What each anchor would score if it were left out sets the scale, for three anchors as for fifty.
        left_out = (targets - weights / np.diag(inverse)) * targets
        weights /= max(_LEAST_TYPICAL, left_out[targets != 0].mean())
        self._own_weights = weights[: len(self._own)]
        self._ordinary_weights = np.zeros(len(ORDINARY))
        self._ordinary_weights[kept] = weights[len(self._own) :]

    def of(self, position: Vector, closeness_to_ordinary: Vector) -> float:
        own = kernel(dot(self._own, position)) @ self._own_weights
        return float(own + closeness_to_ordinary @ self._ordinary_weights)


resemblance = lru_cache(128)(Resemblance)
