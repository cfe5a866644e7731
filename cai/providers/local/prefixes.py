"""Keep what the model has read of the last few conversations, so that a turn reads only what is new."""

from cai.providers.local.engine import Context, Engine

KEPT_CONTEXTS = 4
KEPT_TOKENS = 4096
"""In all kept contexts together; about 1.6 GB for the default model."""


class Prefixes:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._kept: dict[Context, int] = {}
        """Oldest first, each with the length that its conversation's next turn will share."""

    def take(self, prompt: list[int]) -> Context:
        """A context that has read as much of the prompt as possible, short of its last token."""
        if not self._kept:
            return self._engine.new_context()
        shared = {context: _shared_length(context.tokens, prompt[:-1]) for context in self._kept}
        best = max(shared, key=shared.__getitem__)
        if shared[best] < self._kept[best]:
            # Another conversation, which shares only the instructions and may yet go on.
            return best.branch(shared[best])
        del self._kept[best]
        best.rewind(shared[best])
        return best

    def keep(self, context: Context, lasting: int) -> None:
        kept = self._kept
        kept[context] = min(lasting, len(context.tokens))
        while len(kept) > KEPT_CONTEXTS or (len(kept) > 1 and sum(len(c.tokens) for c in kept) > KEPT_TOKENS):
            del kept[next(iter(kept))]


def _shared_length(first: list[int], second: list[int]) -> int:
    differences = (index for index, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differences, min(len(first), len(second)))
