"""Scores a message on any list of signals, and manages the models behind that."""

import contextlib
import json
import threading
from collections.abc import Iterable, Mapping
from importlib import metadata, resources

from uai import runtime
from uai.encoder import encoder_for
from uai.judge import ask
from uai.local import Message
from uai.runtime import DetectorError
from uai.settings import DetectorSettings
from uai.signals import Detection, Judge, JudgeError, Mode, Observation, Reading, Signal

_Entry = tuple[DetectorSettings, Signal]
_ready: set[_Entry] = set()
_warming: set[_Entry] = set()
_status_lock = threading.Lock()
_LOADING = "Loading the signal detectors. The first start downloads about 250 MB and takes a few minutes."


def default_signals() -> dict[str, Signal]:
    """The appraisal and safety signals that ship with the package."""
    declared = json.loads(resources.files("uai").joinpath("signals.json").read_text(encoding="utf-8"))
    return {name: Signal.model_validate(fields) for name, fields in declared.items()}


def detect(
    observation: Observation,
    signals: Mapping[str, Signal],
    modes: Mapping[str, Mode],
    settings: DetectorSettings,
    judge: Judge | None = None,
) -> Detection:
    """Score each signal in its mode (`uai` if it has none), with one call to `judge` at most."""
    if not signals:
        return Detection(readings={})
    # Before the judge, so that a model that cannot load does not waste a paid call.
    message = Message(encoder_for(settings), observation)

    judged: dict[str, float] = {}
    fallback = None
    if asked := {name: signal for name, signal in signals.items() if modes.get(name) == "ai"}:
        try:
            if judge is None:
                raise JudgeError("No language model was available.")
            judged = ask(judge, observation, asked)
        except JudgeError as error:
            fallback = str(error) or "The language model gave no usable answer."

    readings = {}
    for name, signal in signals.items():
        mode: Mode
        if name in judged:
            mode, value = "ai", judged[name]
        elif modes.get(name) == "anchors":
            mode, value = "anchors", message.similarity(signal)
        else:
            mode, value = "uai", message.score(signal, observation.previous.get(name))
        readings[name] = Reading(
            value=round(value, 4) + 0.0,  # Adding zero turns -0.0 into 0.0.
            detector=mode,
            nearest_anchor=message.nearest_anchor(signal, value),
        )
    return Detection(readings=readings, fallback=fallback)


def warm_up(settings: DetectorSettings, signals: Iterable[Signal]) -> None:
    """Start loading the models and the signals' anchors in the background, unless that has been done."""
    with _status_lock:
        new = {(settings, signal) for signal in signals} - _ready - _warming
        _warming.update(new)
    if new:
        threading.Thread(target=_load, args=(settings, new), name="uai-warm-up", daemon=True).start()


def _load(settings: DetectorSettings, entries: set[_Entry]) -> None:
    loaded = False
    try:
        # The next `detect` tries again, and raises where someone can be told.
        with contextlib.suppress(DetectorError):
            signals = {str(number): signal for number, (_, signal) in enumerate(entries)}
            detect(Observation("Hello."), signals, {}, settings)
            loaded = True
    except RuntimeError:
        # A program that ends mid-load takes the thread pool with it.
        if threading.main_thread().is_alive():
            raise
    finally:
        with _status_lock:
            _ready.update(entries if loaded else ())
            _warming.difference_update(entries)


def loading_status(settings: DetectorSettings) -> str | None:
    """Plain words for the page while a warm-up runs, otherwise None."""
    with _status_lock:
        return _LOADING if any(settings == loading for loading, _ in _warming) else None


def model_versions(settings: DetectorSettings) -> dict[str, str]:
    """What a session records about its detectors. Never waits for a download."""

    def version(task: runtime.Task, source: str, precision: str) -> str:
        revision = runtime.revision(runtime.converted_folder(task, source, precision))
        return f"{source}@{revision or 'not downloaded yet'}"

    return {
        "embedding_model": version("embedding", settings.embedding_model, settings.precision),
        "entailment_model": version("entailment", settings.entailment_model, settings.precision),
        "detector_runtime": f"onnxruntime {metadata.version('onnxruntime')}, {settings.precision}",
    }
