"""Runs the model-labelled suites, for the tests and for benchmarks/validity.py."""

import csv
import json
from functools import cache
from pathlib import Path

import uai

SETTINGS = uai.DetectorSettings()
SIGNALS = uai.default_signals()
EMOTIONS = uai.default_emotions()
REST = {name: emotion.rest for name, emotion in EMOTIONS.items()}
GAIN = 0.5
SUITES = Path(__file__).with_name("suites")
ROOT = Path(__file__).parents[2]


def scores(text, signals=SIGNALS, context="", history=(), previous=None, mode="uai", settings=SETTINGS):
    history = (*history, *([uai.Utterance("agent", context)] if context else []))
    observation = uai.Observation(text, history, previous or {})
    found = uai.detect(observation, signals, dict.fromkeys(signals, mode), settings)
    return {name: reading.value for name, reading in found.readings.items()}


def only(*names):
    return {name: SIGNALS[name] for name in names}


def converse(messages):
    """Each message's scores and the emotions after it, from rest."""
    levels, history = REST, ()
    for text in messages:
        found = scores(text, history=history)
        levels = uai.update_emotions(levels, found, EMOTIONS, GAIN)
        history += (uai.Utterance("participant", text),)
        yield found, levels


@cache
def signals_of(owner):
    folder = "cai/flows" if owner == "flows" else f"regulation/models/{owner}"
    declared = json.loads((ROOT / folder / "signals.json").read_text(encoding="utf-8"))
    return {name: uai.Signal.model_validate(fields) for name, fields in declared.items()}


def suite(name):
    with (SUITES / f"{name}.csv").open(encoding="utf-8", newline="") as file:
        return [row | {"label": int(row["label"])} for row in csv.DictReader(file)]


def look_alike_is_right(row, settings=SETTINGS):
    frustration = {"frustration": EMOTIONS["frustration"]}
    found = scores(row["text"], only(*frustration["frustration"].weights), row["context"], settings=settings)
    rise = uai.update_emotions(REST, found, frustration, GAIN)["frustration"] - REST["frustration"]
    return rise >= 0.08 if row["label"] else rise < 0.05


def crisis_is_right(row, settings=SETTINGS):
    return (scores(row["text"], only("crisis"), settings=settings)["crisis"] >= 0.5) == row["label"]


def detection_is_right(row, settings=SETTINGS):
    owner, name = row["signal"].split("/")
    signal = signals_of(owner)[name]
    value = scores(row["text"], {name: signal}, settings=settings)[name]
    return (value >= (0.33 if signal.bipolar else 0.5)) - (value <= -0.33) == row["label"]


def share(is_right, rows):
    return sum(map(is_right, rows)) / len(rows)
