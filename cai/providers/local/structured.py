"""JSON from a model too small to keep to a schema: we write the keys, and it chooses the values."""

import json
import math
import re
from typing import Any

from cai.providers.faults import Fault
from cai.providers.local.writer import Writer

LONGEST_STRING_TOKENS = 200
MOST_CHOICES = 101
_STRING_BODY = re.compile(r'(?:[^"\\]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*')


def fill(writer: Writer, schema: dict[str, Any]) -> dict[str, Any]:
    """An object with a valid value for each of the schema's properties."""
    values: dict[str, Any] = {}
    for key, field in schema.get("properties", {}).items():
        writer.write(writer.runtime.encode(f"{',' if values else '{'}\n  {json.dumps(key)}:"))
        choices = _choices(key, field)
        values[key] = (
            _string(writer)[: field.get("maxLength")] if choices is None else _choose(writer, choices)
        )
    return values


def _choices(key: str, field: dict[str, Any]) -> list[Any] | None:
    """Every value that the model may give; None for free text."""
    kind = field.get("type")
    if "enum" in field:
        return list(field["enum"])
    if kind == "boolean":
        return [True, False]
    if kind == "string" or (isinstance(kind, list) and "string" in kind):
        return None
    if kind not in ("integer", "number"):
        raise Fault(f"The local model gives only numbers, choices and text, and '{key}' is none of these.")
    low = field.get("minimum", min(0, field.get("maximum", 1) - 1))
    high = field.get("maximum", max(low, 0) + 100)
    if kind == "number" and high - low <= 10:
        tenths = range(math.floor(low * 10) + 1, math.ceil(high * 10))
        return [float(low), *(tenth / 10 for tenth in tenths), float(high)]
    return list(range(math.ceil(low), math.floor(high) + 1, math.ceil((high - low + 1) / MOST_CHOICES)))


def _choose(writer: Writer, choices: list[Any]) -> Any:
    """Follow the model's likeliest token among those that still lead to a choice."""
    encode = writer.runtime.encode
    comma = encode(",")[-1]
    # The comma lets "1" compete with "10"; the next key writes it.
    paths = [([*encode(f" {json.dumps(choice, ensure_ascii=False)}"), comma], choice) for choice in choices]
    while len(paths[0][0]) > 1 or any(path != paths[0][0] for path, _ in paths):
        heads = {path[0] for path, _ in paths}
        token = heads.pop() if len(heads) == 1 else max(heads, key=writer.logits().__getitem__)
        if finished := [choice for path, choice in paths if path == [token]]:
            return finished[0]
        writer.write([token])
        paths = [(path[1:], choice) for path, choice in paths if path[0] == token]
    return paths[0][1]


def _string(writer: Writer) -> str:
    runtime = writer.runtime
    writer.write(runtime.encode(' "'))
    start = len(writer.written)
    text = ""
    for _ in range(LONGEST_STRING_TOKENS):
        token = writer.sample(0)
        text = runtime.decode([*writer.written[start:], token])
        if token in runtime.endings or text[len(_body(text)) :].startswith('"'):
            break
        writer.write([token])
    body = _body(text)
    writer.write(runtime.encode(body[len(runtime.decode(writer.written[start:])) :] + '"'))
    # An escape can name half a character, which nothing could store.
    return str(json.loads(f'"{body}"', strict=False)).encode(errors="ignore").decode().strip()


def _body(text: str) -> str:
    """The text up to its closing quote."""
    match = _STRING_BODY.match(text)
    return match[0] if match else ""
