"""The shipped models, and how one model extends another."""

import json
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Any

from regulation.definition import RegulationModel
from regulation.formulas import suggest
from regulation.merging import merge
from uai.signals import Signal

_SHIPPED = ("baseline", "zurich", "zurich-tom", "zurich-coping", "big-five", "coaching", "coaching-guarded")


@cache
def shipped_sources() -> dict[str, Any]:
    """Each model as a researcher would write it in `config.json`. Shared: do not change it."""
    sources = {}
    for name in _SHIPPED:
        folder = files("regulation") / "models" / name
        source = json.loads((folder / "model.json").read_text(encoding="utf-8"))
        if (folder / "signals.json").is_file():
            signals = json.loads((folder / "signals.json").read_text(encoding="utf-8"))
            # Every field is spelt out, so that a signal inherits nothing from its namesake in a parent.
            whole = {
                key: Signal.model_validate(body).model_dump(mode="json") for key, body in signals.items()
            }
            source = merge({"detections": whole}, source)
        sources[name] = source
    return sources


def flatten_extensions(sources: Mapping[str, Any]) -> dict[str, Any]:
    """Lay each model over the one that it extends."""

    def flatten(name: str, children: tuple[str, ...]) -> Any:
        source = sources[name]
        parent = source.get("extends") if isinstance(source, dict) else None
        if not isinstance(parent, str):
            return source
        where = f"regulation_models.{name}.extends"
        if parent not in sources:
            raise ValueError(f"{where}: there is no model '{parent}'. {suggest(parent, sources)}")
        if parent in (*children, name):
            raise ValueError(f"{where}: '{name}' ends up extending itself. Extend another model.")
        base = flatten(parent, (*children, name))
        return merge(base, source) if isinstance(base, dict) else source

    return {name: flatten(name, ()) for name in sources}


def shipped_models() -> dict[str, RegulationModel]:
    return {
        name: RegulationModel.model_validate(source)
        for name, source in flatten_extensions(shipped_sources()).items()
    }
