"""A loaded model: its tokenizer, its engine and the conversations that it has already read."""

import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import transformers

from cai.providers.base import Request
from cai.providers.local.engine import Engine, TransformersEngine
from cai.providers.local.prefixes import Prefixes
from cai.providers.local.quantised import QuantisedEngine, can_quantise
from cai.providers.turns import alternating


class Runtime:
    def __init__(self, folder: Path, version: str, report: Callable[[float], None]) -> None:
        config = transformers.AutoConfig.from_pretrained(folder)
        self.window: int = getattr(config.get_text_config(), "max_position_embeddings", 2048)
        self.tokenizer: Any = transformers.AutoTokenizer.from_pretrained(folder)
        if not self.tokenizer.chat_template:
            raise ValueError("it has no chat template; choose an instruction-tuned model")
        self.endings: set[int] = {self.tokenizer.eos_token_id}
        if (folder / "generation_config.json").exists():
            declared = transformers.GenerationConfig.from_pretrained(folder).eos_token_id or []
            self.endings.update([declared] if isinstance(declared, int) else declared)
        self._controls = [t.content for t in self.tokenizer.added_tokens_decoder.values() if t.special]
        self.engine = _best_engine(folder, config, report)
        self.version = f"{version} ({self.engine.label})"
        self.prefixes = Prefixes(self.engine)
        self.turn = threading.Lock()
        """Held for a whole call: one call already uses every core."""

    def encode(self, text: str) -> list[int]:
        return list(self.tokenizer.encode(text, add_special_tokens=False, verbose=False))

    def decode(self, tokens: list[int]) -> str:
        return str(self.tokenizer.decode(tokens, skip_special_tokens=True))

    def prompt(self, request: Request) -> list[int]:
        """Guidance goes last, so that the start of the prompt is the same from turn to turn."""
        chat = [{"role": "system", "content": request.system}] if request.system else []
        chat += [{"role": turn.role, "content": turn.text} for turn in alternating(request.messages)]
        if request.guidance:
            # As a last system message of its own, a small model answers it instead of following it.
            chat[-1]["content"] += f"\n\n(Instructions for your reply: {request.guidance})"
        for message in chat:
            message["content"] = self._as_text(message["content"])
        text = self.tokenizer.apply_chat_template(
            chat, tokenize=False, add_generation_prompt=True, enable_thinking=False
        )
        return self.encode(text)

    def _as_text(self, text: str) -> str:
        """Break up control tokens, so that nobody can type the end of their turn or a system message."""
        for control in self._controls:
            text = text.replace(control, f"{control[0]} {control[1:]}")
        return text


def _best_engine(folder: Path, config: Any, report: Callable[[float], None]) -> Engine:
    if gpu := torch.accelerator.current_accelerator(check_available=True):
        return TransformersEngine(folder, gpu.type)
    if can_quantise(config):
        # The app is starting up alongside, and on busy cores torch's threads mostly wait for each other.
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            return QuantisedEngine(folder, config, report)
        finally:
            torch.set_num_threads(threads)
    return TransformersEngine(folder, "cpu")
