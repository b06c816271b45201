"""Hybrid attention (the paper's Eq. 2) and the choice of key slices."""

import math
from typing import NamedTuple

import torch
from torch import nn

REDUCTION = 4
SALIENCE = 0.25


class KeySlices(NamedTuple):
    slices: torch.Tensor  # batch, most: in anatomical order, with the unused places last
    used: torch.Tensor


def choose_key_slices(attention: torch.Tensor, share: float, fewest: int, most: int) -> KeySlices:
    """The fewest slices that hold `share` of the attention, within bounds."""
    slices = attention.shape[1]
    # Even attention needs the most, and the TCN need not read places that no scan can use.
    most = min(most, max(fewest, math.ceil(share * slices)))
    # Stable, so that identical slices are ranked the same way on every device.
    weight, index = attention.detach().sort(dim=1, descending=True, stable=True)
    weight, index = weight[:, :most], index[:, :most]
    rank = torch.arange(weight.shape[1], device=weight.device)
    used = (weight.cumsum(dim=1) - weight < share) | (rank < fewest)
    ordered = torch.where(used, index, index + slices).sort(dim=1).values
    return KeySlices(ordered % slices, ordered < slices)


def even_slices(attention: torch.Tensor, count: int) -> KeySlices:
    """The middles of `count` equal slabs, for a head that does not choose."""
    batch, slices = attention.shape
    count = min(count, slices)
    middles = (2 * torch.arange(count, device=attention.device) + 1) * slices // (2 * count)
    return KeySlices(middles.expand(batch, -1), middles.expand(batch, -1) >= 0)


class HybridAttention(nn.Module):
    """alpha * (squeeze-excitation over channels) + beta * (soft attention over slices).

    An ablated half passes its input through unweighted.
    """

    def __init__(
        self, slices: int, width: int, over_channels: bool, over_slices: bool, patterns: int = 0
    ) -> None:
        super().__init__()
        hidden = width // REDUCTION
        self.over_channels, self.over_slices = over_channels, over_slices
        if over_channels:
            self.excite = nn.Sequential(
                nn.Linear(width, hidden), nn.ReLU(), nn.Linear(hidden, width), nn.Sigmoid()
            )
        if over_slices:
            self.score = nn.Sequential(
                nn.Linear(width, hidden), nn.Tanh(), nn.Linear(hidden, 1, bias=False)
            )
            # Embeddings are centred slice by slice, so they do not say which slice they are.
            self.slice_prior = nn.Parameter(torch.zeros(slices))
        # It starts out drawn to focal patterns: a few dozen labels would not lead it to one slice.
        has_salience = over_slices and patterns
        self.salience = nn.Parameter(torch.full((patterns,), SALIENCE)) if has_salience else None
        self.alpha = nn.Parameter(torch.tensor(0.5))
        self.beta = nn.Parameter(torch.tensor(0.5))

    def slice_attention(self, sequence: torch.Tensor) -> torch.Tensor:
        if not self.over_slices:
            return sequence.new_full(sequence.shape[:2], 1 / sequence.shape[1])
        scores = self.score(sequence).squeeze(-1) + self.slice_prior
        if self.salience is not None:
            scores = scores + (sequence[..., -len(self.salience) :] * self.salience).amax(dim=-1)
        return scores.softmax(dim=1)

    def forward(
        self, sequence: torch.Tensor, attention: torch.Tensor, keys: KeySlices
    ) -> torch.Tensor:
        """The fused features of the key slices; the others are never needed."""
        channel_gate = self.excite(sequence.mean(dim=1, keepdim=True)) if self.over_channels else 1
        slice_gate = attention.gather(1, keys.slices)[..., None] * sequence.shape[1]
        chosen = sequence.gather(1, keys.slices[..., None].expand(-1, -1, sequence.shape[2]))
        return chosen * (self.alpha * channel_gate + self.beta * slice_gate)
