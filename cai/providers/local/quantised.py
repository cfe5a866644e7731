"""The fast engine for Llama-shaped models, SmolLM2 among them, on a processor."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import safe_open

from cai.providers.local.engine import Context, Logits
from cai.providers.local.graphs import head_session, layer_session

CACHE_STEP = 256
"""The attention cache grows by this many tokens at a time."""


def can_quantise(config: Any) -> bool:
    return bool(
        config.model_type == "llama"
        and config.hidden_act == "silu"
        and config.rope_parameters["rope_type"] == "default"
        and config.head_dim % 16 == 0
        and not (config.attention_bias or config.mlp_bias or hasattr(config, "quantization_config"))
    )


class QuantisedEngine:
    label = "int8 on cpu"

    def __init__(self, folder: Path, config: Any, report: Callable[[float], None]) -> None:
        weight = _weights_in(folder)
        self.config = config
        self.embeddings = weight("model.embed_tokens").clone()
        vocabulary = self.embeddings if config.tie_word_embeddings else weight("lm_head")
        self.head = head_session(config, weight("model.norm"), vocabulary)
        # A session for each layer keeps the memory needed for loading small.
        self.layers = []
        for index in range(config.num_hidden_layers):
            report(index / config.num_hidden_layers)
            self.layers.append(layer_session(config, _within(f"model.layers.{index}", weight)))
        speeds = config.rope_parameters["rope_theta"] ** -(np.arange(0, config.head_dim, 2) / config.head_dim)
        angles = np.outer(np.arange(config.max_position_embeddings + CACHE_STEP), speeds)
        self.positions = {"cos": np.cos(angles).astype(np.float32), "sin": np.sin(angles).astype(np.float32)}

    def new_context(self) -> Context:
        return _QuantisedContext(self)


class _QuantisedContext:
    def __init__(self, engine: QuantisedEngine) -> None:
        self.tokens: list[int] = []
        self._engine = engine
        shape = (2, 1, engine.config.num_key_value_heads, 0, engine.config.head_dim)
        self._caches: list[NDArray[np.float32]] = [np.zeros(shape, np.float32) for _ in engine.layers]

    def rewind(self, length: int) -> None:
        del self.tokens[length:]

    def branch(self, length: int) -> Context:
        branch = _QuantisedContext(self._engine)
        branch.tokens = self.tokens[:length]
        branch._caches = [cache[..., :length, :].copy() for cache in self._caches]
        return branch

    def read(self, tokens: list[int]) -> Logits:
        engine, length = self._engine, len(self.tokens) + len(tokens)
        if (missing := length - self._caches[0].shape[-2]) > 0:
            for index, cache in enumerate(self._caches):
                self._caches[index] = np.pad(cache, [(0, 0)] * 3 + [(0, missing + CACHE_STEP), (0, 0)])
        shared = {"last": np.array([length - 1], np.int32), "length": np.array([length], np.int32)}
        hidden = torch.stack([engine.embeddings[token].float() for token in tokens]).numpy()
        for layer, (keys, values) in zip(engine.layers, self._caches, strict=True):
            binding = layer.io_binding()
            inputs = {"hidden": hidden, "keys": keys, "values": values, **shared, **engine.positions}
            for name, array in inputs.items():
                binding.bind_cpu_input(name, array)
            output = np.empty_like(hidden)
            for name, array in {"output": output, "new_keys": keys, "new_values": values}.items():
                binding.bind_output(name, "cpu", 0, np.float32, array.shape, array.ctypes.data)
            layer.run_with_iobinding(binding)
            hidden = output
        self.tokens += tokens
        logits: Logits = engine.head.run(None, {"hidden": hidden[-1:]})[0][0]
        return logits


def _weights_in(folder: Path) -> Callable[[str], torch.Tensor]:
    files = {}
    for path in folder.glob("*.safetensors"):
        with safe_open(path, "pt") as file:
            files.update(dict.fromkeys(file.keys(), path))
    if not files:
        raise FileNotFoundError("it has no weights in safetensors format")

    def weight(name: str) -> torch.Tensor:
        with safe_open(files[f"{name}.weight"], "pt") as file:
            return file.get_tensor(f"{name}.weight")

    return weight


def _within(part: str, weight: Callable[[str], torch.Tensor]) -> Callable[[str], torch.Tensor]:
    return lambda name: weight(f"{part}.{name}")
