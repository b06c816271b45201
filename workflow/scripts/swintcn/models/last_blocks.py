"""Cutting a Swin encoder before its last blocks, so that those can train from cached tokens."""

from typing import Any

import torch
from torch import nn

from swintcn.errors import StudyError
from swintcn.models.slice_encoders import brain_share, within_brain


class LastBlocks(nn.Module):
    """Takes the place of the encoder, whose weights it shares, for the tokens of a `Trunk`."""

    per_slice = True

    def __init__(self, encoder: nn.Module, count: int) -> None:
        super().__init__()
        self.blocks = _last_stage(encoder, count).blocks[-count:]

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        return within_brain(self.blocks(tokens[..., :-1]), tokens[..., -1:])


class Trunk(nn.Module):
    """The encoder, which loses those blocks. A token's last channel is its share of brain."""

    per_slice = True

    def __init__(self, encoder: Any, count: int) -> None:
        super().__init__()
        self.encoder, stage = encoder, _last_stage(encoder, count)
        stage.blocks = stage.blocks[:-count]

    def forward(self, slices: torch.Tensor) -> torch.Tensor:
        tokens = self.encoder.plain_tokens(slices)
        return torch.cat([tokens.float(), brain_share(slices, tokens.shape[1])], dim=-1)


def _last_stage(encoder: Any, count: int) -> Any:
    *_, stage = encoder.backbone.children()
    if count > len(stage.blocks):
        raise StudyError(f"finetune.blocks: the encoder's last stage has only {len(stage.blocks)}.")
    return stage
