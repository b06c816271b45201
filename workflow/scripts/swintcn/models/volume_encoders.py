"""Encoders that see a whole volume: (slices, side, side) to (steps, rows, columns, channels)."""

from itertools import pairwise
from typing import Any

import torch
from torch import nn
from torch.nn import functional as F

from swintcn.models.slice_encoders import Shape

# Not batch norm: a micro-batch may be one volume.
GROUP_NORM = ("group", {"num_groups": 4})


class VolumeEncoder(nn.Module):
    """Stretches the slices to a multiple of `stride`, so that each step covers an equal slab."""

    per_slice = False
    layers: nn.Module

    def __init__(self, shape: Shape, stride: int) -> None:
        super().__init__()
        self.size = (stride * max(round(shape[0] / stride), 1), *shape[1:])

    def forward(self, slices: torch.Tensor) -> torch.Tensor:
        volume = slices[None, None]
        if slices.shape != self.size:
            volume = F.interpolate(volume, self.size, mode="trilinear")
        if not self.training:
            return self.tokens(volume)
        # On a CPU, torch's bf16 weight gradient of a shallow 3D convolution can be garbage.
        with torch.autocast("cpu", enabled=False):
            return self.tokens(volume)

    def tokens(self, volume: torch.Tensor) -> torch.Tensor:
        return self.layers(volume)[0].movedim(0, -1)


class PlainCnn3d(VolumeEncoder):
    def __init__(self, shape: Shape) -> None:
        from monai.networks.blocks import Convolution

        super().__init__(shape, stride=16)
        style: dict[str, Any] = {"norm": GROUP_NORM, "act": "relu"}
        self.layers = nn.Sequential(Convolution(3, 1, 16, 4, 4, padding=0, **style))
        for (narrow, wide), stride in zip(pairwise([16, 32, 64, 128]), (2, 2, 1), strict=True):
            self.layers.append(Convolution(3, narrow, wide, (stride, 2, 2), **style))


class Swin3d(VolumeEncoder):
    def __init__(
        self,
        shape: Shape,
        patch: int,
        channels: int,
        window: int,
        depths: list[int],
        residual_blocks: int = 0,
    ) -> None:
        from monai.networks.blocks import ResBlock
        from monai.networks.nets.swin_unetr import BasicLayer, PatchMergingV2

        super().__init__(shape, stride=patch * 2 ** (len(depths) - 1))
        self.layers = nn.Sequential(nn.Conv3d(1, channels, patch, patch))
        self.layers.extend(ResBlock(3, channels, GROUP_NORM) for _ in range(residual_blocks))
        for stage, depth in enumerate(depths):
            merging: Any = PatchMergingV2 if stage < len(depths) - 1 else None
            self.layers.append(
                BasicLayer(
                    dim=channels * 2**stage,
                    depth=depth,
                    num_heads=3 * 2**stage,
                    window_size=(window,) * 3,
                    drop_path=[0.0] * depth,
                    qkv_bias=True,
                    downsample=merging,
                )
            )


class UnetrEncoder(VolumeEncoder):
    PATCH = 16

    def __init__(self, shape: Shape) -> None:
        from monai.networks.nets import ViT

        super().__init__(shape, stride=self.PATCH)
        self.layers = ViT(1, self.size, self.PATCH)

    def tokens(self, volume: torch.Tensor) -> torch.Tensor:
        return self.layers(volume)[0][0].unflatten(0, [side // self.PATCH for side in self.size])


class DenseNet3d(VolumeEncoder):
    def __init__(self, shape: Shape) -> None:
        from monai.networks.nets import DenseNet121

        super().__init__(shape, stride=32)
        self.layers = nn.Sequential(DenseNet121(3, 1, 1, norm=GROUP_NORM).features, nn.ReLU())
