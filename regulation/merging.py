"""Lay one JSON object over another: how settings override defaults and models extend models."""

from collections.abc import Mapping
from typing import Any


def merge(base: Mapping[str, Any], patch: Mapping[str, Any]) -> dict[str, Any]:
    """Objects merge key by key, `null` removes an entry of `base`, and anything else replaces it."""
    merged = dict(base)
    for key, value in patch.items():
        if value is None and key in merged:
            del merged[key]
        elif isinstance(value, Mapping) and isinstance(merged.get(key), Mapping):
            merged[key] = merge(merged[key], value)
        else:
            merged[key] = value
    return merged


def difference(base: Mapping[str, Any], target: Mapping[str, Any]) -> dict[str, Any]:
    """The smallest patch that turns `base` into `target`."""
    patch: dict[str, Any] = {key: None for key in base if key not in target}
    for key, value in target.items():
        if isinstance(value, Mapping) and isinstance(base.get(key), Mapping):
            if inner := difference(base[key], value):
                patch[key] = inner
        elif key not in base or base[key] != value:
            patch[key] = value
    return patch
