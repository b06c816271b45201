"""Dropout whose rate is a tensor, so that stacked heads can each have their own."""

import torch
from torch import nn


class Dropout(nn.Module):
    rate: torch.Tensor

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.register_buffer("rate", torch.tensor(float(rate)), persistent=False)

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        if not self.training:
            return values
        noise = torch.rand(values.shape, device=values.device)
        return values * ((noise - self.rate).sign_().relu_() / (1 - self.rate))
