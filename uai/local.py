"""The local detectors: anchors against counter-anchors, joined with an entailment model."""

import json
import re
from functools import lru_cache
from importlib import resources

import numpy as np

from uai import runtime
from uai.runtime import Vector
from uai.settings import DetectorSettings
from uai.signals import Observation, Signal

ORDINARY = tuple(json.loads(resources.files("uai").joinpath("ordinary.json").read_text(encoding="utf-8")))


def _sigmoid(odds: float) -> float:
    return float(1 / (1 + np.exp(-odds)))


class LocalDetector:
    def __init__(self, settings: DetectorSettings) -> None:
        self._embedding = runtime.load("embedding", settings.embedding_model)
        self._entailment = runtime.load("entailment", settings.entailment_model, settings.precision)
        self.embed = lru_cache(8192)(self._embed)
        self.odds = lru_cache(1024)(self._odds)

    def _embed(self, text: str) -> Vector:
        vector: Vector = self._embedding.run(text)[0][0]
        return vector / np.linalg.norm(vector)

    def _odds(self, text: str, hypothesis: str) -> float:
        return float(self._entailment.run(text, hypothesis)[0][0])

    def read(self, observation: Observation) -> "Message":
        return Message(self, observation)


class Message:
    def __init__(self, detector: LocalDetector, observation: Observation) -> None:
        self._detector, self._text = detector, observation.text
        self._earlier = [u.text for u in observation.history if u.speaker == "participant"][-20:]

    def _similarities(self, texts: tuple[str, ...] | list[str]) -> list[float]:
        return [float(self._detector.embed(text) @ self._detector.embed(self._text)) for text in texts]

    def _pole(self, anchors: tuple[str, ...], others: tuple[str, ...], hypotheses: tuple[str, ...]) -> float:
        margin = max(self._similarities(anchors), default=0.3) - max(self._similarities(others + ORDINARY))
        odds = 10 * margin - 0.5
        if hypotheses and margin > -0.15:
            odds += 0.6 * max(self._detector.odds(self._text, hypothesis) for hypothesis in hypotheses)
        else:
            odds -= 2
        return _sigmoid(odds)

    def score(self, signal: Signal, previous: float | None) -> float:
        words = len(re.findall(r"\w+", self._text))
        if signal.method == "repetition":
            return max(0.0, min(1.0, (max(self._similarities(self._earlier), default=0) - 0.6) / 0.35))
        if signal.method == "novelty":
            return min(1.0, words / 5) * max(
                0.0, min(1.0, 1 - 2 * max(self._similarities(self._earlier), default=0.25))
            )
        if signal.method == "effort":
            return min(1.0, words / 7)
        if signal.method == "form":
            return 1 - self._pole(signal.counter_anchors, signal.anchors, ("This is gibberish.",))
        value = self._pole(signal.anchors, signal.counter_anchors + signal.neutral_anchors, signal.hypotheses)
        if not signal.two_poles:
            return value
        value -= self._pole(
            signal.counter_anchors, signal.anchors + signal.neutral_anchors, signal.counter_hypotheses
        )
        rest = signal.neutral
        kept = signal.memory * (1 - abs(value)) * ((rest if previous is None else previous) - rest)
        return max(
            -1.0 if signal.bipolar else 0.0,
            min(1.0, rest + kept + value * (rest if value < 0 < rest else 1 - rest)),
        )

    def similarity(self, signal: Signal, previous: float | None) -> float:
        value = max([0.0, *self._similarities(signal.anchors)])
        return value - max([0.0, *self._similarities(signal.counter_anchors)]) if signal.bipolar else value

    def nearest_anchor(self, signal: Signal, value: float) -> str | None:
        anchors = signal.counter_anchors if value < signal.neutral else signal.anchors
        return anchors[int(np.argmax(self._similarities(anchors)))] if anchors else None


@lru_cache(4)
def local_detector(settings: DetectorSettings) -> LocalDetector:
    return LocalDetector(settings)
