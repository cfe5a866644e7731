"""What generation needs from a network, and the plain transformers way to provide it."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Logits = NDArray[np.float32]


class Context(Protocol):
    """A text that the network has read, with its attention cache."""

    tokens: list[int]

    def rewind(self, length: int) -> None:
        """Forget all but the first `length` tokens, or everything if the cache cannot step back."""

    def read(self, tokens: list[int]) -> "Logits":
        """Append the tokens and score every candidate for the next one."""


class Engine(Protocol):
    label: str
    """Precision and device, for the record: both can change a reply."""

    def new_context(self) -> Context: ...


def accelerator() -> str | None:
    import torch

    device = torch.accelerator.current_accelerator(check_available=True)
    return None if device is None else str(device.type)


class TransformersEngine:
    def __init__(self, folder: Path, device: str) -> None:
        import torch
        from transformers import AutoModelForCausalLM

        # Half precision is slow on most processors.
        dtype = torch.float32 if device == "cpu" else "auto"
        network = AutoModelForCausalLM.from_pretrained(folder, dtype=dtype, use_safetensors=True)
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
        if length and all(type(layer).__name__ == "DynamicLayer" for layer in self._cache.layers):
            self._cache.crop(length - len(self.tokens))
            del self.tokens[length:]
        else:
            self.tokens, self._cache = [], None

    def read(self, tokens: list[int]) -> "Logits":
        import torch

        with torch.inference_mode():
            ids = torch.tensor([tokens], device=self._network.device)
            output = self._network(ids, past_key_values=self._cache, use_cache=True, logits_to_keep=1)
        self._cache = output.past_key_values
        self.tokens += tokens
        logits: Logits = output.logits[0, -1].float().cpu().numpy()
        return logits
