"""From a slice's grid of tokens to its embedding."""

from functools import cache

import torch

# A few cells, not one mean, so that an embedding keeps where in the slice things are.
CELLS = 4


def pool_tokens(tokens: torch.Tensor) -> torch.Tensor:
    """(..., rows, columns, channels) to (..., cells, channels), averaging by area.

    A matrix product, because adaptive pooling has no deterministic gradient on CUDA.
    """
    return _get_pooling_matrix(tokens.shape[-2], tokens.device) @ tokens.float().flatten(-3, -2)


@cache
def _get_pooling_matrix(side: int, device: torch.device) -> torch.Tensor:
    fine = torch.eye(side, device=device).repeat_interleave(CELLS, dim=0)
    fractions = fine.view(CELLS, side, side).mean(dim=1)
    return torch.kron(fractions, fractions)
