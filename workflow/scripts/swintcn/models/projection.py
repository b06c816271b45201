"""The first layer of a head: embeddings to a narrow sequence."""

import torch
from torch import nn

# In standard deviations: what the best of a slice's cells reaches by chance.
ORDINARY_RESPONSE = 3
FOCAL_GAIN = 4


class Projection(nn.Module):
    """Principal components, focal patterns, then the linear stage's class evidence.

    A slice's embedding has thousands of numbers and a cohort a few hundred people. Narrowing it
    once, outside the search, is what keeps the head from overfitting and makes a fit take a second.
    """

    mean: torch.Tensor  # slices, cells, channels
    basis: torch.Tensor  # cells * channels, components
    scale: torch.Tensor  # slices, cells
    patterns: torch.Tensor  # channels, patterns
    probe: torch.Tensor  # slices, cells * channels, classes
    bias: torch.Tensor  # classes

    def __init__(self, **tensors: torch.Tensor) -> None:
        super().__init__()
        for name in "mean", "basis", "scale", "patterns", "probe", "bias":
            self.register_buffer(name, tensors[name])

    def forward(self, embeddings: torch.Tensor) -> torch.Tensor:
        centred = embeddings - self.mean
        response = (centred @ self.patterns * self.scale[..., None]).amax(dim=-2)
        focal = FOCAL_GAIN * (response - ORDINARY_RESPONSE).relu().log1p()
        flat = centred.flatten(-2)
        return torch.cat([flat @ self.basis, focal, evidence(flat, self.probe, self.bias)], dim=-1)


class LearnedProjection(nn.Module):
    """For an encoder trained from scratch, whose first embeddings have nothing to fit."""

    def __init__(self, steps: int, features: int, width: int, classes: int) -> None:
        super().__init__()
        self.narrow = nn.Sequential(
            nn.LayerNorm(features), nn.Linear(features, width), nn.LayerNorm(width)
        )
        self.probe = nn.Parameter(torch.zeros(steps, width, classes))
        self.bias = nn.Parameter(torch.zeros(classes))

    def forward(self, embeddings: torch.Tensor) -> torch.Tensor:
        components = self.narrow(embeddings.flatten(-2))
        return torch.cat([components, evidence(components, self.probe, self.bias)], dim=-1)


def evidence(components: torch.Tensor, probe: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
    """Each slice's vote; their mean over slices is the linear model's logits."""
    return torch.einsum("bsw,swc->bsc", components, probe) * len(probe) + bias
