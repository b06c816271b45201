"""Encoders that see one slice at a time: each becomes (rows, columns, channels) of tokens."""

import math
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from typing import Any

import torch
from torch import nn
from torch.nn import functional as F

Shape = Sequence[int]  # of a volume: slices, side, side


# From this brightness a pixel is wholly brain. A ramp, so that gradients account for it.
BRAIN_LEVEL = 0.1


def brain_share(slices: torch.Tensor, side: int) -> torch.Tensor:
    """(slices, side, side, 1): how much of each token's square is brain."""
    squares = _get_averaging_matrix(slices.shape[-1], side, slices.device)
    with torch.autocast(slices.device.type if slices.is_cuda else "cpu", enabled=False):
        return (squares.T @ (slices.float() / BRAIN_LEVEL).clamp(0, 1) @ squares)[..., None]


@cache
def _get_averaging_matrix(pixel_count: int, side: int, device: torch.device) -> torch.Tensor:
    """Return (pixel_count, side), which averages the pixels under each token."""
    squares = F.one_hot(torch.arange(pixel_count) * side // pixel_count, side).float()
    return (squares / squares.sum(dim=0)).to(device)


def within_brain(tokens: torch.Tensor, share: torch.Tensor) -> torch.Tensor:
    """Attention parks a summary of the slice, at a great length, in tokens of empty air. A model
    that read those would be less accurate, and its maps would point at nothing."""
    return F.layer_norm(tokens.float(), tokens.shape[-1:]) * share


class TimmEncoder(nn.Module):
    per_slice = True
    mean: torch.Tensor
    std: torch.Tensor

    def __init__(
        self,
        shape: Shape,
        timm_name: str,
        stage: int,
        colours: int = 1,
        in_brain: bool = False,
        **loading: Any,
    ) -> None:
        """With 3 `colours`, a slice meets pretrained filters exactly as a grey photograph would.
        With `in_brain`, tokens count as far as they lie in the brain."""
        import timm

        super().__init__()
        backbone: Any = timm.create_model(
            timm_name, features_only=True, out_indices=(stage,), in_chans=colours, **loading
        )
        self.backbone = backbone.to(memory_format=torch.channels_last)
        self.in_brain = in_brain
        facts = backbone.pretrained_cfg
        for key in "mean", "std":
            values = torch.tensor(facts[key]).view(colours, -1, 1, 1).mean(dim=1)
            self.register_buffer(key, values, persistent=False)
        self.size = tuple(facts["input_size"][1:] if facts.get("fixed_input_size") else shape[1:])

    def forward(self, slices: torch.Tensor) -> torch.Tensor:
        tokens = self.plain_tokens(slices)
        return (
            within_brain(tokens, brain_share(slices, tokens.shape[1])) if self.in_brain else tokens
        )

    def plain_tokens(self, slices: torch.Tensor) -> torch.Tensor:
        pictures = (slices[:, None] - self.mean) / self.std
        if pictures.shape[2:] != self.size:
            pictures = F.interpolate(pictures, self.size, mode="bilinear")
        (features,) = self.backbone(pictures)
        channels_are_last = getattr(self.backbone, "output_fmt", None) == "NHWC"
        return features if channels_are_last else features.movedim(1, -1)


class PlainCnn(nn.Module):
    per_slice = True

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        # Group norm, so that a volume's result does not depend on its micro-batch.
        self.layers = nn.Sequential(
            *(
                nn.Sequential(nn.Conv2d(narrow, wide, 3, 2, 1), nn.GroupNorm(4, wide), nn.ReLU())
                for narrow, wide in pairwise([1, 16, 32, 64, 128])
            )
        )

    def forward(self, slices: torch.Tensor) -> torch.Tensor:
        return self.layers(slices[:, None]).movedim(1, -1)


class ConvolutionBlock(nn.Module):
    """Standard: norm and a 3 x 3 convolution. Efficient: depthwise 3 x 3, a second norm, 1 x 1."""

    def __init__(self, channels: int, efficient: bool) -> None:
        from timm.layers import LayerNorm2d

        super().__init__()
        spatial = nn.Conv2d(channels, channels, 3, padding=1, groups=channels if efficient else 1)
        mixing = [LayerNorm2d(channels), nn.Conv2d(channels, channels, 1)] if efficient else []
        self.layers = nn.Sequential(LayerNorm2d(channels), spatial, *mixing, nn.GELU())

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return features + self.layers(features)


class HybridEncoder(nn.Module):
    """The backbone of the paper's Tables 8 and 9: two convolution stages, then two Swin stages."""

    per_slice = True

    def __init__(
        self, shape: Shape, efficient_convolution: bool, mlp_ratio: float, stage_channels: list[int]
    ) -> None:
        from timm.models.swin_transformer import SwinTransformerStage

        super().__init__()
        self.convolutions = nn.Sequential()
        for (narrow, wide), stride in zip(pairwise([1, *stage_channels[:2]]), (4, 2), strict=True):
            self.convolutions.append(nn.Conv2d(narrow, wide, stride, stride))
            self.convolutions.extend(ConvolutionBlock(wide, efficient_convolution) for _ in "12")
        self.swin = nn.Sequential()
        for (narrow, wide), depth, stride in zip(
            pairwise(stage_channels[1:]), (6, 2), (8, 16), strict=True
        ):
            grid, heads = (shape[1] // stride, shape[2] // stride), wide // math.gcd(wide, 32)
            self.swin.append(
                SwinTransformerStage(
                    narrow, wide, grid, depth, num_heads=heads, mlp_ratio=mlp_ratio
                )
            )

    def forward(self, slices: torch.Tensor) -> torch.Tensor:
        return self.swin(self.convolutions(slices[:, None]).movedim(1, -1))
