"""The `config.json` that a researcher starts from."""

import json

from cai.settings import default_sources
from study.live.example import example_study


def starting_config() -> str:
    """The settings that people change most, spelt out at their defaults."""
    defaults = default_sources()
    source = {
        "model": {"name": None},
        "regulation": "baseline",
        "flow": "assistant",
        "emotions_enabled": True,
        "appraisal_mode": "uai",
        "gain": 0.5,
        **{key: defaults[key] for key in ("emotions", "rules", "safety")},
        "study": example_study(),
    }
    return json.dumps(source, indent=2, ensure_ascii=False) + "\n"
