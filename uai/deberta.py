"""DeBERTa's attention, restated for one short text so that it converts to a small, quick graph.

The library's version scores every token against all 512 relative positions. A text of n tokens needs
only 2n of them, and their projections are constants. The results are the same.
"""

from typing import Any

import torch
from transformers.models.deberta_v2.modeling_deberta_v2 import make_log_bucket_position

from uai.runtime import MAX_TOKENS


def supports(config: Any) -> bool:
    return bool(
        config.model_type == "deberta-v2"
        and getattr(config, "share_att_key", False)
        and config.position_buckets > 0
        and sorted(config.pos_att_type) == ["c2p", "p2c"]
        and not getattr(config, "conv_kernel_size", 0)
    )


class _Layer(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, layer: Any, positions: Any) -> None:
        super().__init__()
        self.layer, attention = layer, layer.attention.self
        self.heads, self.width = attention.num_attention_heads, attention.attention_head_size
        self.position_keys = self._by_head(attention.key_proj(positions)).mT.detach().contiguous()
        self.position_queries = self._by_head(attention.query_proj(positions)).mT.detach().contiguous()

    def _by_head(self, states: Any) -> Any:
        return states.reshape(-1, self.heads, self.width).transpose(0, 1)

    def forward(self, states: Any, near: slice, distances: Any, reversed_distances: Any) -> Any:
        attention = self.layer.attention.self
        query = self._by_head(attention.query_proj(states))
        key = self._by_head(attention.key_proj(states))
        scores = (
            query @ key.transpose(1, 2)
            + (query @ self.position_keys[:, :, near]).gather(2, distances)
            + (key @ self.position_queries[:, :, near]).gather(2, reversed_distances).transpose(1, 2)
        )
        mixed = (scores * (3 * self.width) ** -0.5).softmax(2) @ self._by_head(attention.value_proj(states))
        mixed = mixed.transpose(0, 1).reshape(1, -1, self.heads * self.width)
        states = self.layer.attention.output(mixed, states)
        return self.layer.output(self.layer.intermediate(states), states)


class ShortTextDeberta(torch.nn.Module):  # type: ignore[misc]
    """Gives a DeBERTa classifier's logits and each layer's token states."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model, encoder = model, model.deberta.encoder
        span = encoder.position_buckets
        buckets = make_log_bucket_position(
            torch.arange(-MAX_TOKENS, MAX_TOKENS), span, encoder.max_relative_positions
        )
        positions = encoder.get_rel_embedding()[(buckets.long() + span).clamp(0, 2 * span - 1)]
        self.layers = torch.nn.ModuleList(_Layer(layer, positions) for layer in encoder.layer)

    def forward(self, ids: Any) -> tuple[Any, list[Any]]:
        length = ids.size(1)
        order = torch.arange(length)
        heads = self.model.config.num_attention_heads
        distances = (order[:, None] - order[None, :] + length).expand(heads, length, length)
        near, reversed_distances = slice(MAX_TOKENS - length, MAX_TOKENS + length), distances.transpose(1, 2)
        states = [self.model.deberta.embeddings(input_ids=ids)]
        for layer in self.layers:
            states.append(layer(states[-1], near, distances, reversed_distances))
        return self.model.classifier(self.model.pooler(states[-1])), states
