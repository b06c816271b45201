"""The bodies of heads: (batch, steps, width) to (batch, width)."""

import math
from collections.abc import Callable

import torch
from torch import nn

from swintcn.models.attention import HybridAttention, KeySlices, choose_key_slices, even_slices
from swintcn.models.dropout import Dropout
from swintcn.models.tcn import build_tcn
from swintcn.settings import HeadSettings


class AttentionTcn(nn.Module):
    """The paper's: hybrid attention, key slices and a TCN. Each can be ablated."""

    def __init__(self, steps: int, settings: HeadSettings) -> None:
        super().__init__()
        self.settings, width = settings, settings.width
        halves = settings.channel_attention, settings.slice_attention
        self.attention = HybridAttention(steps, width, *halves, settings.patterns)
        shape = settings.kernel, settings.dilation
        self.tcn = build_tcn(width, *shape) if settings.tcn else nn.Identity()
        self.dropout = Dropout(settings.dropout)

    def _choose(self, attention: torch.Tensor) -> KeySlices:
        settings = self.settings
        if not settings.key_slices:
            return even_slices(attention, attention.shape[1])
        if not settings.slice_attention:
            return even_slices(attention, settings.max_key_slices)
        bounds = settings.min_key_slices, settings.max_key_slices
        return choose_key_slices(attention, settings.key_slice_share, *bounds)

    def attend(self, sequence: torch.Tensor) -> tuple[torch.Tensor, KeySlices]:
        attention = self.attention.slice_attention(sequence)
        return attention, self._choose(attention)

    def forward(self, sequence: torch.Tensor, keys: KeySlices | None = None) -> torch.Tensor:
        attention = self.attention.slice_attention(sequence)
        keys = keys or self._choose(attention)
        # Causal, so the unused places at the end cannot reach the used ones.
        steps = self.tcn(self.dropout(self.attention(sequence, attention, keys)))
        weight = attention.gather(1, keys.slices) * keys.used
        return (steps * weight[..., None]).sum(dim=1) / weight.sum(dim=1, keepdim=True)


class MeanBody(nn.Module):
    def __init__(self, steps: int, settings: HeadSettings) -> None:
        super().__init__()
        self.dense = nn.Linear(settings.width, settings.width)

    def forward(self, sequence: torch.Tensor) -> torch.Tensor:
        return self.dense(sequence).relu().mean(dim=1)


class RecurrentBody(nn.Module):
    def __init__(
        self, cell: Callable[..., nn.Module], directions: int, steps: int, settings: HeadSettings
    ) -> None:
        super().__init__()
        self.directions, width = directions, settings.width
        self.recurrent = cell(width, width, batch_first=True, bidirectional=directions == 2)

    def forward(self, sequence: torch.Tensor) -> torch.Tensor:
        # cuDNN gives no gradient outside training, which the explanations need.
        with torch.backends.cudnn.flags(enabled=False):
            states = self.recurrent(sequence)[0]
        return states.unflatten(2, (self.directions, -1)).mean(dim=(1, 2))


class TransformerBody(nn.Module):
    def __init__(self, steps: int, settings: HeadSettings) -> None:
        super().__init__()
        width = settings.width
        self.position = nn.Parameter(0.02 * torch.randn(steps, width))
        self.layer = nn.TransformerEncoderLayer(
            width, math.gcd(width, 4), 2 * width, settings.dropout, batch_first=True
        )

    def forward(self, sequence: torch.Tensor) -> torch.Tensor:
        return self.layer(sequence + self.position).mean(dim=1)
