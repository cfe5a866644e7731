"""Stored values in prompts: `{name}` or `{name.field}`."""

import json
import re
from collections.abc import Mapping
from typing import Any

_PLACEHOLDER = re.compile(r"\{([a-z_][a-z0-9_]*(?:\.[a-z_][a-z0-9_]*)?)\}")


def placeholders(template: str) -> set[str]:
    return set(_PLACEHOLDER.findall(template))


def misspelt_placeholders(template: str) -> dict[str, str]:
    """Braces that capitals or spaces keep from being filled, each with the name that may be meant."""
    found = re.finditer(r"\{([\w. ]+)\}", template)
    return {m[0]: m[1].replace(" ", "").lower() for m in found if not _PLACEHOLDER.fullmatch(m[0])}


def look_up(storage: Mapping[str, Any], placeholder: str) -> Any:
    name, _, field = placeholder.partition(".")
    value = storage.get(name)
    if field:
        return value.get(field) if isinstance(value, Mapping) else None
    return value


def fill(template: str, storage: Mapping[str, Any]) -> str:
    """One pass, with each value quoted: what a participant wrote is never read as a template."""

    def quoted(match: re.Match[str]) -> str:
        value = look_up(storage, match[1])
        return "(not recorded)" if value is None else json.dumps(value, ensure_ascii=False)

    return _PLACEHOLDER.sub(quoted, template)
