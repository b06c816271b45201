"""Class activation maps on the encoder's last tokens, (slices, rows, columns, channels).

Activations count from the training mean, since a brain's tokens are far from zero in everyone.
"""

import torch
from torch.nn import functional as F

from swintcn.explain.target import contrast
from swintcn.models.pooling import pool_tokens
from swintcn.training.classifier import Classifier


def layercam(activation: torch.Tensor, gradient: torch.Tensor) -> torch.Tensor:
    """Jiang et al. 2021: each position has its own channel weights, as it has in our heads."""
    return (gradient.relu() * activation).sum(dim=-1).relu()


def gradcam_pp(activation: torch.Tensor, gradient: torch.Tensor) -> torch.Tensor:
    """Chattopadhay et al. 2018: a slice has one weight for each channel."""
    # g^2 / (2 g^2 + sum(A) g^3). Centred activations can be negative, hence the floor.
    alpha = 1 / (2 + activation.sum(dim=(1, 2), keepdim=True) * gradient).clamp(min=1)
    weights = (alpha * gradient.relu()).sum(dim=(1, 2), keepdim=True)
    return (weights * activation).sum(dim=-1).relu()


CAMS = {"layercam": layercam, "gradcam++": gradcam_pp}


def activation_map(
    classifier: Classifier, tokens: torch.Tensor, typical: torch.Tensor, cam: str
) -> torch.Tensor:
    """The map of a volume's `tokens`, interpolated to its voxels."""
    tokens = tokens.detach().requires_grad_()
    score = contrast(classifier.model(pool_tokens(tokens)[None]))
    token_map = CAMS[cam](tokens.detach() - typical, torch.autograd.grad(score.sum(), tokens)[0])
    return F.interpolate(token_map[None, None], classifier.shape, mode="trilinear")[0, 0]
