"""Seeded flips, rotations and contrast changes, the same for every slice of a volume."""

import math
import random

import torch
from torch.nn import functional as F

MAX_DEGREES = 7
GAMMA = (0.8, 1.25)


def augment(slices: torch.Tensor, seed: int, mirror: bool, axis: str) -> torch.Tensor:
    """On the device of `slices`, and without waiting for it, as MONAI's transforms would."""
    if mirror:
        # Left and right swap, and in a sagittal stack they are the order of the slices.
        slices = slices.flip(0 if axis == "sagittal" else 2)
    rng = random.Random(seed)
    angle, gamma = math.radians(rng.uniform(-MAX_DEGREES, MAX_DEGREES)), rng.uniform(*GAMMA)
    cos, sin = math.cos(angle), math.sin(angle)
    turn = torch.tensor([[[cos, -sin, 0], [sin, cos, 0]]]).to(slices.device, non_blocking=True)
    # The slices are the channels of one picture.
    grid = F.affine_grid(turn, [1, *slices.shape], align_corners=False)
    return F.grid_sample(slices[None], grid, align_corners=False)[0].clamp_(min=0).pow_(gamma)
