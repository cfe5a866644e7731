"""From a model's name to the model, sharing clients and weights within the process."""

import os
import threading

from cai.providers.base import LanguageModel, Loading, ModelSettings, checked_name
from cai.providers.gemini import GeminiServer
from cai.providers.hosted import HostedModel, Server
from cai.providers.local.loader import Loader
from cai.providers.local.model import LocalModel
from cai.providers.openai_compatible import OpenAIServer

DEFAULT_GEMINI = "gemini:gemini-3.5-flash-lite"
DEFAULT_LOCAL = "local:HuggingFaceTB/SmolLM2-1.7B-Instruct"

_SERVER_TYPES: dict[str, type[Server]] = {"gemini": GeminiServer, "openai": OpenAIServer}
_lock = threading.Lock()
_servers: dict[tuple[str, str, str], Server] = {}
_loaders: dict[str, Loader] = {}


def resolve_name(name: str | None) -> str:
    """A given name, checked. Without one: Gemini if its key is set, otherwise the local model."""
    if name is not None:
        return checked_name(name)
    return DEFAULT_GEMINI if _variable(GeminiServer.key_variable) else DEFAULT_LOCAL


def open_model(settings: ModelSettings) -> LanguageModel:
    """Returns at once: nothing is imported, loaded or contacted until the model is used."""
    name = resolve_name(settings.name)
    source = _source(name)
    if isinstance(source, Loader):
        return LocalModel(name, settings, source)
    return HostedModel(name, settings, source)


def warm_up(settings: ModelSettings) -> None:
    """Start to download and load the model, or to import its SDK, in the background."""
    _source(resolve_name(settings.name)).warm_up()


def loading_status(settings: ModelSettings) -> Loading | None:
    """What a local model is busy with; None before it starts to load and once that has ended."""
    source = _source(resolve_name(settings.name))
    return source.status if isinstance(source, Loader) else None


def _source(name: str) -> Server | Loader:
    provider, _, model = name.partition(":")
    with _lock:
        if provider == "local":
            if model not in _loaders:
                _loaders[model] = Loader(model)
            return _loaders[model]
        server_type = _SERVER_TYPES[provider]
        key, url = _variable(server_type.key_variable), _variable(server_type.url_variable)
        if (provider, key, url) not in _servers:
            _servers[provider, key, url] = server_type(key, url)
        return _servers[provider, key, url]


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip()
