"""The transformer that the denoiser and the critic share.

It has the weights and the results of `nn.TransformerDecoder`. But that would project the context to keys and values
again for each candidate at each step. Here that is done once, and all candidates of a robot attend to it together.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, linear, scaled_dot_product_attention

HEADS = 8


class Positions(nn.Module):
    """A learned `table` (count, width)."""

    def __init__(self, count: int, width: int) -> None:
        super().__init__()
        self.position_embedding = nn.Embedding(count, width)

    @property
    def table(self) -> Tensor:
        return self.position_embedding.weight


class Decoder(nn.Module):
    def __init__(self, width: int, layers: int, dropout: float) -> None:
        super().__init__()
        self.layers = nn.ModuleList(_Layer(width, dropout) for _ in range(layers))

    def project(self, context: Tensor) -> list[Tensor]:
        """Each layer's keys and values (2, N, heads, S, width / heads) of tokens (N, S, width)."""
        return [layer.project(context) for layer in self.layers if isinstance(layer, _Layer)]

    def forward(self, tokens: Tensor, projected: list[Tensor], causal: bool, visible: Tensor | None = None) -> Tensor:
        """K sequences (N, K, H, width) attend to themselves and to the context, or to its `visible` (1, S) tokens."""
        for layer, keys_and_values in zip(self.layers, projected, strict=True):
            tokens = layer(tokens, keys_and_values, causal, visible)
        return tokens


class _Layer(nn.Module):
    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.self_attn, self.multihead_attn = nn.MultiheadAttention(width, HEADS), nn.MultiheadAttention(width, HEADS)
        self.linear1, self.linear2 = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)
        self.norm1, self.norm2, self.norm3 = nn.LayerNorm(width), nn.LayerNorm(width), nn.LayerNorm(width)
        self.dropout = nn.Dropout(dropout)

    def project(self, context: Tensor) -> Tensor:
        width, cross = context.shape[-1], self.multihead_attn
        return _split_heads(linear(context, cross.in_proj_weight[width:], cross.in_proj_bias[width:]), 2)

    def forward(self, tokens: Tensor, keys_and_values: Tensor, causal: bool, visible: Tensor | None) -> Tensor:
        width, own, cross = tokens.shape[-1], self.self_attn, self.multihead_attn
        dropped = self.dropout.p * self.training

        query, key, value = _split_heads(
            linear(self.norm1(tokens).flatten(0, 1), own.in_proj_weight, own.in_proj_bias), 3
        )
        attended = scaled_dot_product_attention(query, key, value, dropout_p=dropped, is_causal=causal)
        tokens = tokens + self.dropout(own.out_proj(attended.transpose(1, 2).reshape(tokens.shape)))

        (query,) = _split_heads(
            linear(self.norm2(tokens).flatten(1, 2), cross.in_proj_weight[:width], cross.in_proj_bias[:width]), 1
        )
        key, value = keys_and_values
        attended = scaled_dot_product_attention(query, key, value, attn_mask=visible, dropout_p=dropped)
        tokens = tokens + self.dropout(cross.out_proj(attended.transpose(1, 2).reshape(tokens.shape)))

        return tokens + self.dropout(self.linear2(self.dropout(gelu(self.linear1(self.norm3(tokens))))))


def _split_heads(projections: Tensor, parts: int) -> Tensor:
    """(N, S, parts x width) to (parts, N, heads, S, width / heads)."""
    return projections.unflatten(2, (parts, HEADS, -1)).permute(2, 0, 3, 1, 4)


def level_tokens(levels: Tensor, width: int) -> Tensor:
    """Noise levels (...) as sines and cosines (..., width)."""
    angles = levels[..., None] * torch.linspace(0, -math.log(1e4), width // 2, device=levels.device).exp()
    return torch.cat([angles.sin(), angles.cos()], dim=-1)
