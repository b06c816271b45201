"""A stand-in volume for benchmarks that are given no real ones."""

import torch


def create_noise_brain(slice_count: int, scale: float = 1) -> torch.Tensor:
    """Return an ellipsoid of noise, 144 x 180 mm, that reaches the first and last slice."""
    height = (2 * torch.arange(slice_count)[:, None, None] + 1) / slice_count - 1
    offset = (torch.arange(224) - 111.5) / scale
    inside = height**2 + (offset[:, None] / 90) ** 2 + (offset / 72) ** 2 < 1
    return inside * (0.3 + 0.5 * torch.rand(inside.shape))
