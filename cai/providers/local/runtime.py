"""A loaded model: its tokenizer, its engine and the conversations that it has already read."""

import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from cai.providers.base import Request
from cai.providers.local.engine import Context, Engine, TransformersEngine, accelerator
from cai.providers.turns import alternating

KEPT_CONTEXTS = 4
KEPT_TOKENS = 4096
"""In all kept contexts together; about 1.6 GB for the default model."""


class Runtime:
    def __init__(self, folder: Path, engine: Engine, version: str) -> None:
        from transformers import AutoConfig, AutoTokenizer, GenerationConfig

        self.engine = engine
        self.version = f"{version} ({engine.label})"
        self.tokenizer: Any = AutoTokenizer.from_pretrained(folder)
        if not self.tokenizer.chat_template:
            raise ValueError("it has no chat template; choose an instruction-tuned model")
        config = AutoConfig.from_pretrained(folder).get_text_config()
        self.window: int = getattr(config, "max_position_embeddings", 2048)
        self.endings: set[int] = {self.tokenizer.eos_token_id}
        if (folder / "generation_config.json").exists():
            declared = GenerationConfig.from_pretrained(folder).eos_token_id or []
            self.endings.update([declared] if isinstance(declared, int) else declared)
        self.turn = threading.Lock()
        """Held for a whole call: one call already uses every core."""
        self._contexts: list[Context] = []

    def encode(self, text: str) -> list[int]:
        return list(self.tokenizer.encode(text, add_special_tokens=False))

    def decode(self, tokens: list[int]) -> str:
        return str(self.tokenizer.decode(tokens, skip_special_tokens=True))

    def prompt(self, request: Request) -> list[int]:
        """Guidance goes last, so that the start of the prompt is the same from turn to turn."""
        chat = [{"role": "system", "content": request.system}] if request.system else []
        chat += [{"role": turn.role, "content": turn.text} for turn in alternating(request.messages)]
        if request.guidance:
            chat.append({"role": "system", "content": request.guidance})
        for message in chat:
            message["content"] = self._as_text(message["content"])
        return self.encode(
            self.tokenizer.apply_chat_template(chat, tokenize=False, add_generation_prompt=True)
        )

    def _as_text(self, text: str) -> str:
        """Break up control tokens, so that nobody can type the end of their turn or a system message."""
        for token in self.tokenizer.added_tokens_decoder.values():
            if token.special:
                text = text.replace(token.content, f"{token.content[0]} {token.content[1:]}")
        return text

    def take_context(self, prompt: list[int]) -> Context:
        """A context that has read as much of the prompt as possible, short of its last token."""
        shared = [_shared_length(context.tokens, prompt[:-1]) for context in self._contexts]
        if not shared:
            return self.engine.new_context()
        context = self._contexts.pop(shared.index(max(shared)))
        context.rewind(max(shared))
        return context

    def keep_context(self, context: Context) -> None:
        kept = self._contexts = [*self._contexts, context][-KEPT_CONTEXTS:]
        while len(kept) > 1 and sum(len(each.tokens) for each in kept) > KEPT_TOKENS:
            del kept[0]


def load_runtime(folder: Path, version: str, report: Callable[[float], None]) -> Runtime:
    return Runtime(folder, TransformersEngine(folder, accelerator() or "cpu"), version)


def _shared_length(first: list[int], second: list[int]) -> int:
    differences = (index for index, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differences, min(len(first), len(second)))
