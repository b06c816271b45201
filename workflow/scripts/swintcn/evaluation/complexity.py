"""A trained network's parameters, and its floating-point operations for one volume."""

import torch
from torch.utils.flop_counter import FlopCounterMode

from swintcn.formats import SIDE
from swintcn.models.encoders import untrained_encoder
from swintcn.models.fold_model import FoldModel
from swintcn.models.pooling import pool_tokens


def measure_complexity(model: FoldModel, slices: int) -> tuple[int, float]:
    """Parameters and GFLOPs, with a multiplication and an addition as two. Only shapes flow."""
    shape = (slices, SIDE, SIDE)
    encoder = untrained_encoder(model.encoder_spec, shape).eval().requires_grad_(False).to("meta")
    with FlopCounterMode(display=False) as counter:
        model.to("meta")(pool_tokens(encoder(torch.empty(shape, device="meta")))[None])
    # A fitted projection is held in buffers.
    weights = [*encoder.parameters(), *model.state_dict().values()]
    return sum(map(torch.numel, weights)), counter.get_total_flops() / 1e9
