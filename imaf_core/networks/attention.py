"""Attention from each date to the other."""

from __future__ import annotations

from torch import Tensor, nn
from torch.nn import functional


class CrossAttention(nn.Module):
    """Both directions share their weights, so swapping the dates swaps the two results and no more.

    With a `window`, a position attends within its own square of that many positions a side.
    """

    def __init__(self, channels: int, heads: int, window: int = 0) -> None:
        super().__init__()
        self.channels, self.heads, self.window = channels, heads, window
        self.query, self.key, self.value, self.output = (nn.Linear(channels, channels) for _ in range(4))

    def forward(self, first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
        a, b = self._to_tokens(first), self._to_tokens(second)
        return self._to_map(self._attend(a, b), first), self._to_map(self._attend(b, a), first)

    def _attend(self, asking: Tensor, answering: Tensor) -> Tensor:
        heads = [
            tokens.reshape(-1, asking.shape[1], self.heads, self.channels // self.heads).transpose(1, 2)
            for tokens in (self.query(asking), self.key(answering), self.value(answering))
        ]
        if self.window:  # the fused kernels are made for long sequences, and are slow on these
            queries, keys, values = heads
            scale = (self.channels // self.heads) ** -0.5
            attended = (queries @ keys.transpose(2, 3) * scale).softmax(3) @ values
        else:
            attended = functional.scaled_dot_product_attention(*heads)
        return self.output(attended.transpose(1, 2).flatten(2))

    def _to_tokens(self, features: Tensor) -> Tensor:
        tokens = features.permute(0, 2, 3, 1)
        if not self.window:
            return tokens.flatten(1, 2)
        strips = tokens.reshape(
            -1, self.window, features.shape[3] // self.window, self.window * self.channels
        )
        return strips.transpose(1, 2).reshape(-1, self.window**2, self.channels)

    def _to_map(self, tokens: Tensor, like: Tensor) -> Tensor:
        rows, columns = like.shape[2:]
        if self.window:
            strips = tokens.reshape(-1, columns // self.window, self.window, self.window * self.channels)
            tokens = strips.transpose(1, 2)
        return tokens.reshape(-1, rows, columns, self.channels).permute(0, 3, 1, 2)
