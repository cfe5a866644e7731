"""What generation needs from a network, and the plain transformers way to provide it."""

import copy
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
import transformers
from numpy.typing import NDArray

Logits = NDArray[np.float32]


class Context(Protocol):
    """A text that the network has read, with its attention cache."""

    tokens: list[int]

    def rewind(self, length: int) -> None:
        """Forget all but the first `length` tokens, or everything if the cache cannot step back."""

    def branch(self, length: int) -> "Context":
        """A rewound copy."""

    def read(self, tokens: list[int]) -> Logits:
        """Append the tokens and score every candidate for the next one."""


class Engine(Protocol):
    label: str
    """Precision and device, for the record: both can change a reply."""

    def new_context(self) -> Context: ...


class TransformersEngine:
    def __init__(self, folder: Path, device: str) -> None:
        # Half precision is slow on most processors.
        dtype = torch.float32 if device == "cpu" else "auto"
        network = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=dtype, use_safetensors=True)
        self._network = network.to(device).eval()
        self.label = f"{str(network.dtype).removeprefix('torch.')} on {device}"

    def new_context(self) -> Context:
        return _TransformersContext(self._network)


class _TransformersContext:
    def __init__(self, network: Any) -> None:
        self.tokens: list[int] = []
        self._network = network
        self._cache: Any = None

    def rewind(self, length: int) -> None:
        if length == len(self.tokens):
            return
        # Sliding windows and recurrent layers have dropped what a step back would need.
        if length and all(type(layer) is transformers.DynamicLayer for layer in self._cache.layers):
            self._cache.crop(length - len(self.tokens))
            del self.tokens[length:]
        else:
            self.tokens, self._cache = [], None

    def branch(self, length: int) -> Context:
        branch = _TransformersContext(self._network)
        branch.tokens, branch._cache = list(self.tokens), copy.deepcopy(self._cache)
        branch.rewind(length)
        return branch

    def read(self, tokens: list[int]) -> Logits:
        with torch.inference_mode():
            ids = torch.tensor([tokens], device=self._network.device)
            output = self._network(ids, cache=self._cache, use_cache=True, logits_to_keep=1)
        self._cache = output.cache
        self.tokens += tokens
        logits: Logits = output.logits[0, -1].float().cpu().numpy()
        return logits
