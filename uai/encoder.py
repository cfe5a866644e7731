"""Turns a sentence into a position among other sentences.

An embedding knows the topic but hardly tells "you are right" from "you are not right". The entailment
model's inner states do, so a position joins the embedding with those states under each lens.
"""

import hashlib
import json
import os
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property, lru_cache
from importlib import resources

import numpy as np

from uai import runtime
from uai.runtime import Vector
from uai.settings import DetectorSettings
from uai.wording import normalise

BACKGROUND: dict[str, tuple[str, ...]] = {
    name: tuple(sentences)
    for name, sentences in json.loads(
        resources.files("uai").joinpath("background.json").read_text(encoding="utf-8")
    ).items()
}
ORDINARY = BACKGROUND["ordinary_messages"]

_EMBEDDING_SHARE = 0.28
# Of one lens: the message's tokens high in the model, then the hypothesis's tokens at three depths.
_STATE_SHARES = np.array([0.3, 0.25, 0.25, 0.2], np.float32)

_helper = ThreadPoolExecutor(1, thread_name_prefix="uai-lens")


def _unit(vectors: Vector) -> Vector:
    unit: Vector = vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)
    return unit


def dot(rows: Vector, vector: Vector) -> Vector:
    """Unlike `@`, this starts no BLAS threads, which would spin on cores that other participants need."""
    products: Vector = np.einsum("ij,j->i", rows, vector)
    return products


class Encoder:
    """Both models behind bounded caches. Single texts must be normalised; lists of anchors need not be."""

    def __init__(self, settings: DetectorSettings) -> None:
        self._embedding = runtime.load("embedding", settings.embedding_model, settings.precision)
        self._entailment = runtime.load("entailment", settings.entailment_model, settings.precision)
        self.lenses = settings.lenses
        self.embed = lru_cache(16384)(self._embed)
        self.anchor_embeddings = lru_cache(512)(self._anchor_embeddings)
        self._entail = lru_cache(1024)(self._run_entailment)
        self._anchor_lock = threading.Lock()

    def _embed(self, text: str) -> Vector:
        return _unit(self._embedding.run(text)[0][0])

    def _run_entailment(self, text: str, hypothesis: str) -> tuple[float, Vector]:
        odds, states = self._entailment.run(text, hypothesis)
        split = max(1, states.shape[1] - self._entailment.length(hypothesis) - 1)
        return float(odds[0]), np.vstack([states[1, :split].mean(axis=0), states[:, split:].mean(axis=1)])

    def odds(self, text: str, hypothesis: str) -> float:
        """The log-odds that the text implies the hypothesis."""
        return self._entail(text, hypothesis)[0]

    def tokens(self, word: str) -> int:
        return self._entailment.length(word)

    def _raw(self, text: str) -> Vector:
        # An idle core takes lenses from the far end. What it has not started, this thread does itself.
        offered = {lens: _helper.submit(self._entail, text, lens) for lens in reversed(self.lenses)}
        parts = [self.embed(text)]
        for lens in self.lenses:
            _, states = self._entail(text, lens) if offered[lens].cancel() else offered[lens].result()
            parts.append(states.ravel())
        return np.concatenate(parts)

    def _raw_anchors(self, anchors: tuple[str, ...]) -> Vector:
        """Kept on disk, which saves every start half a minute. Participants' text never comes here."""
        texts = [normalise(anchor) for anchor in anchors]
        key = hashlib.sha256(repr((self._embedding.folder.name, self.lenses, texts)).encode()).hexdigest()
        path = self._entailment.folder / f"anchors-{key[:24]}.npy"
        with self._anchor_lock:
            with suppress(OSError, ValueError, EOFError):
                stored: Vector = np.load(path)
                return stored
            rows = np.stack([self._raw(text) for text in texts])
            with suppress(OSError):
                with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
                    np.save(file, rows)
                os.replace(file.name, path)  # noqa: PTH105
            return rows

    @cached_property
    def _centre(self) -> Vector:
        centre: Vector = self._raw_anchors(ORDINARY).mean(axis=0)
        return centre

    def _place(self, raw: Vector) -> Vector:
        """Unit vectors from the centre of ordinary talk, in which each part has its fixed share."""
        topic, states = np.split(raw - self._centre, [len(self.embed(""))], axis=1)
        shares = np.tile(_STATE_SHARES, len(self.lenses)) * (1 - _EMBEDDING_SHARE) / len(self.lenses)
        states = _unit(states.reshape(len(raw), len(shares), -1)) * np.sqrt(shares)[:, None]
        return np.hstack([_unit(topic) * _EMBEDDING_SHARE**0.5, states.reshape(len(raw), -1)])

    def position(self, text: str) -> Vector:
        position: Vector = self._place(self._raw(text)[None])[0]
        return position

    def anchor_positions(self, anchors: tuple[str, ...]) -> Vector:
        return self._place(self._raw_anchors(anchors))

    @cached_property
    def ordinary_positions(self) -> Vector:
        return self.anchor_positions(ORDINARY)

    def _anchor_embeddings(self, anchors: tuple[str, ...]) -> Vector:
        return self._raw_anchors(anchors)[:, : len(self.embed(""))].copy()


_creating = threading.Lock()
_cached_encoder = lru_cache(4)(Encoder)


def encoder_for(settings: DetectorSettings) -> Encoder:
    # Loading comes first and outside the lock, so that trying a new model does not stall running sessions.
    runtime.load("embedding", settings.embedding_model, settings.precision)
    runtime.load("entailment", settings.entailment_model, settings.precision)
    with _creating:
        return _cached_encoder(settings)
