"""The temporal convolutional network over key slices (the paper's Eq. 1)."""

import math

import torch
from torch import nn
from torch.nn import functional as F


class CausalLayer(nn.Module):
    """A residual, dilated, causal convolution with layer norm, on (batch, steps, width)."""

    lags: torch.Tensor  # a tensor, so that stacked heads can each have their own

    def __init__(self, width: int, kernel: int, dilation: int) -> None:
        super().__init__()
        self.kernel, self.dilation = kernel, dilation
        self.register_buffer("lags", dilation * torch.arange(kernel), persistent=False)
        # Matrix products over shifted copies: at this size, far quicker than Conv1d.
        self.taps = nn.Linear(kernel * width, width)
        self.norm = nn.LayerNorm(width)

    def convolve(self, sequence: torch.Tensor) -> torch.Tensor:
        """Tap by tap, so that the idle taps of a stack add exact zeros."""
        _, steps, width = sequence.shape
        # A tap that reaches back past the first step sees only padding.
        taps = min(self.kernel, math.ceil(steps / self.dilation))
        places = torch.arange(steps, device=sequence.device)
        shifts = (places[:, None] - places == self.lags[1:taps, None, None]).to(sequence.dtype)
        present, *earlier = self.taps.weight.split(width, dim=1)
        total = F.linear(sequence, present, self.taps.bias)
        for shift, weight in zip(shifts, earlier, strict=False):
            total = total + F.linear(shift @ sequence, weight)
        return total

    def forward(self, sequence: torch.Tensor) -> torch.Tensor:
        return self.norm(sequence + F.relu(self.convolve(sequence)))


def build_tcn(width: int, kernel: int, dilation: int) -> nn.Sequential:
    return nn.Sequential(*(CausalLayer(width, kernel, dilation**level) for level in range(3)))
