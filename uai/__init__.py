"""U-AI, the fast and automatic half: text to signals to emotions."""

from uai.detection import default_signals, detect, loading_status, model_versions, warm_up
from uai.emotions import Emotion, default_emotions, split_term, term_value, update_emotions
from uai.runtime import DetectorError
from uai.settings import DetectorSettings
from uai.signals import Detection, Judge, JudgeError, Mode, Observation, Reading, Signal, Utterance

__all__ = [
    "Detection",
    "DetectorError",
    "DetectorSettings",
    "Emotion",
    "Judge",
    "JudgeError",
    "Mode",
    "Observation",
    "Reading",
    "Signal",
    "Utterance",
    "default_emotions",
    "default_signals",
    "detect",
    "loading_status",
    "model_versions",
    "split_term",
    "term_value",
    "update_emotions",
    "warm_up",
]
