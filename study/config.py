"""Read, check and save `config.json`. The file holds changes to the defaults."""

import json
import os
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar, get_args

from dotenv import load_dotenv
from filelock import FileLock
from pydantic import BaseModel, TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from cai import AgentSettings
from cai.providers import resolve_name
from cai.settings import default_sources
from regulation.catalogue import flatten_extensions
from regulation.formulas import suggest
from regulation.merging import merge
from study.errors import UserError
from study.files import write_atomically

SECTIONS = ("study", "personas")
"""Top-level keys that are not the agent's. Their own packages check them."""

_LARGEST_FILE = 5_000_000
T = TypeVar("T")


class ConfigError(UserError):
    """A mistake in the settings. The message names the setting and the mend."""


@dataclass(frozen=True)
class Config:
    path: Path
    source: dict[str, Any]
    """The file as written. Shared: do not change it."""
    agent: AgentSettings

    def agent_with(self, *patches: Mapping[str, Any]) -> AgentSettings:
        """The agent's settings with further changes, each in the shape of `config.json`."""
        return _build_agent(self.source, *patches)


def load_environment() -> None:
    load_dotenv(Path(".env"), encoding="utf-8-sig")


def config_path() -> Path:
    return Path(os.environ.get("COGNITIVE_CONFIG") or "config.json").absolute()


def data_folder() -> Path:
    return Path(os.environ.get("COGNITIVE_DATA_DIR") or "data").absolute()


def load_config(path: Path | str | None = None) -> Config:
    """The settings in `path`, or else in COGNITIVE_CONFIG or ./config.json. Parsed once per change."""
    file = Path(path).absolute() if path else config_path()
    named = bool(path or os.environ.get("COGNITIVE_CONFIG"))
    try:
        with file.open("rb") as stream:
            content = stream.read(_LARGEST_FILE + 1)
    except OSError as error:
        if named or not isinstance(error, FileNotFoundError):
            raise ConfigError(
                f"{file} cannot be read: {error.strerror}. `cognitive-interface init` writes a settings file."
            ) from None
        content = b"{}"
    return _load(file, content, os.environ.get("COGNITIVE_MODEL"))


@lru_cache(maxsize=8)
def _load(file: Path, content: bytes, _model_in_environment: str | None) -> Config:
    return build_config(read_json(content, file.name), file)


def build_config(source: dict[str, Any], path: Path) -> Config:
    # A researcher's own Regulator lives next to the settings.
    if '"python"' in json.dumps(source) and str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    return Config(path, source, _build_agent(source))


def read_json(content: bytes | str, name: str) -> dict[str, Any]:
    """A JSON object as a person typed it."""

    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key, value in pairs:
            if key in found:
                raise ConfigError(f"{name} has '{key}' twice in one place. Join the two entries.")
            found[key] = value
        return found

    if len(content) > _LARGEST_FILE:
        raise ConfigError(f"{name} is larger than {_LARGEST_FILE // 1_000_000} MB, the limit for settings.")
    try:
        source = json.loads(content, object_pairs_hook=without_repeats)
    except json.JSONDecodeError as error:
        raise ConfigError(
            f"{name}, line {error.lineno}, column {error.colno}: {error.msg}. Look there for a missing or "
            'extra comma or bracket, a comment, or quotes other than ".'
        ) from None
    except UnicodeDecodeError:
        raise ConfigError(f"{name} is not saved as UTF-8. Save it again with that encoding.") from None
    except RecursionError:
        raise ConfigError(f"{name} is nested too deeply to be settings.") from None
    if not isinstance(source, dict):
        raise ConfigError(f"{name} must hold one object, from {{ to }}.")
    return source


def update_config(
    change: Callable[[dict[str, Any]], dict[str, Any]],
    check: Callable[[Config], object] = lambda config: None,
    path: Path | None = None,
) -> Config:
    """Save `change(source)` if it is valid. The file is read under a lock, so no other edit is lost."""
    file = path or config_path()
    try:
        with FileLock(f"{file}.lock", timeout=10):
            source = read_json(file.read_bytes(), file.name) if file.exists() else {}
            config = build_config(change(source), file)
            check(config)
            write_atomically(file, (json.dumps(config.source, indent=2, ensure_ascii=False) + "\n").encode())
    except OSError as error:
        raise ConfigError(f"{file} was not saved: {error.strerror or 'it is in use'}.") from None
    return config


def with_changes(source: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`source` with further changes. Where one removes a default, the file keeps a `null` for it."""

    def lay(file: Mapping[str, Any], patch: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
        result = dict(file)
        for key, value in patch.items():
            if isinstance(value, Mapping):
                result[key] = lay(result.get(key) or {}, value, defaults.get(key) or {})
            elif value is None and defaults.get(key) is None:
                result.pop(key, None)
            else:
                result[key] = value
        return result

    return lay(source, changes, default_sources())


def _build_agent(source: Mapping[str, Any], *patches: Mapping[str, Any]) -> AgentSettings:
    merged = merge(default_sources(), {key: value for key, value in source.items() if key not in SECTIONS})
    if name := os.environ.get("COGNITIVE_MODEL"):
        try:
            merged = merge(merged, {"model": {"name": resolve_name(name)}})
        except ValueError as error:
            raise ConfigError(f"COGNITIVE_MODEL: {error}") from None
    for patch in patches:
        merged = merge(merged, patch)
    try:
        if isinstance(merged.get("regulation_models"), dict):
            merged["regulation_models"] = flatten_extensions(merged["regulation_models"])
        agent = parse(AgentSettings, merged)
        agent.try_models()
    except ValueError as error:
        raise ConfigError(str(error)) from None
    return agent


def parse(shape: type[T], source: Any, where: str = "") -> T:
    """Validate part of the settings. `where` is that part's place in the file."""
    try:
        return TypeAdapter(shape).validate_python(source)
    except ValidationError as error:
        # A misspelt key also makes the right one missing; the misspelling is the cause.
        mistakes = sorted(error.errors(), key=lambda mistake: mistake["type"] != "extra_forbidden")
        lines = dict.fromkeys(_describe(mistake, shape, where) for mistake in mistakes)
        raise ConfigError("\n".join(list(lines)[:5])) from None


def _describe(mistake: ErrorDetails, shape: Any, where: str) -> str:
    steps = [str(step) for step in mistake["loc"] if step != "[key]"]
    place = ".".join(filter(None, [where, *steps]))
    if mistake["type"] == "extra_forbidden":
        known = [*_keys_at(shape, steps[:-1]), *(SECTIONS if place == steps[-1] else ())]
        advice = f"there is no such setting. {suggest(steps[-1], known)}"
    elif mistake["type"] == "missing":
        advice = "this setting is required. Add it."
    elif mistake["type"] == "value_error":
        advice = mistake["msg"].removeprefix("Value error, ")
    else:
        wanted = mistake["msg"].replace("Input should", "should").split(" or instance of")[0]
        given = json.dumps(mistake["input"], ensure_ascii=False, default=str)[:60]
        advice = f"is {given}, but {wanted.replace('a valid tuple', 'a list, in [ ]')}."
    return f"{place}: {advice}" if place else advice


def _keys_at(shape: Any, steps: list[str]) -> list[str]:
    """The settings that exist at a place, found by following the field names among `steps`."""
    if isinstance(shape, type) and issubclass(shape, BaseModel):
        if not steps:
            return list(shape.model_fields)
        field = shape.model_fields.get(steps[0])
        return _keys_at(field.annotation, steps[1:]) if field else []
    optional = type(None) in get_args(shape)
    return [key for inner in get_args(shape) for key in _keys_at(inner, steps if optional else steps[1:])]
