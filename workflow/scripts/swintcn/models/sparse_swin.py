"""A timm Swin that computes only the attention windows that the foreground has reached.

Every token of an all-background window has the same value, so one such window stands for all of
them. Each layer's output is a table of rows, window by window: first the background window, then
the active ones. The cyclic shift, the window partition and the patch merging are each one gather
from the previous table. In fp32 the tokens, and their gradients with respect to the parameters and
the foreground pixels, equal timm's.
"""

import copy
from contextlib import nullcontext
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel

from swintcn.models.last_blocks import Trunk
from swintcn.models.slice_encoders import TimmEncoder, brain_share, within_brain

# CUDA's fused attention copies a bias whose row stride is not a multiple of this.
BIAS_ALIGNMENT = 8


def is_sparse_compatible(encoder: Any) -> bool:
    """Return whether `encoder` is a timm Swin whose windows tile every stage without padding."""
    # Stored bundles without `in_brain` keep the rounding that they were trained with.
    if not (isinstance(encoder, TimmEncoder) and encoder.in_brain):
        return False
    from timm.models.swin_transformer import PatchEmbed, SwinTransformerStage

    stem, *stages = encoder.backbone.children()
    if not (type(stem) is PatchEmbed and {*map(type, stages)} == {SwinTransformerStage}):
        return False
    blocks = [block for stage in stages for block in stage.blocks]
    return not any(block.input_resolution[0] % block.window_size[0] for block in blocks)


def convert_to_sparse_swin(encoder: Any, dtype: torch.dtype) -> nn.Module | None:
    """Return a frozen copy of `encoder` with weights in `dtype`, or None if it is no such Swin."""
    if not is_sparse_compatible(encoder.encoder if isinstance(encoder, Trunk) else encoder):
        return None
    encoder = copy.deepcopy(encoder)
    if isinstance(encoder, Trunk):
        encoder.encoder = SparseSwin(encoder.encoder, dtype)
        return encoder.eval()
    return SparseSwin(encoder, dtype).eval()


class LayerInput(NamedTuple):
    """What one layer needs for one batch of slices."""

    row_index: torch.Tensor | None  # into the previous table; None if the layout is unchanged
    window_index: torch.Tensor  # of each active window within its slice
    path_scales: list[torch.Tensor]  # stochastic depth of each residual branch, (windows, 1, 1)


class WindowGather(nn.Module):
    """Where the tokens of each window of a layer lie in the previous layer's table.

    `positions` and `source_positions` hold flat grid positions; shape (windows, tokens).
    """

    source_window: torch.Tensor
    source_offset: torch.Tensor

    def __init__(self, positions: np.ndarray, source_positions: np.ndarray) -> None:
        super().__init__()
        self.source_area = source_positions.shape[1]
        self.is_identity = np.array_equal(positions, source_positions)
        window, offset = np.divmod(np.argsort(source_positions, None)[positions], self.source_area)
        self.overlaps = (window[..., None] == np.arange(len(source_positions))).any(axis=1)
        self.register_buffer("source_window", torch.from_numpy(window), persistent=False)
        self.register_buffer("source_offset", torch.from_numpy(offset), persistent=False)

    def forward(
        self, source_rank: torch.Tensor, slice_index: torch.Tensor, window_index: torch.Tensor
    ) -> torch.Tensor:
        """`source_rank`, (slices, windows), is each window's index in the previous table."""
        rank = source_rank[slice_index[:, None], self.source_window[window_index]]
        return self.source_offset[window_index].add_(rank, alpha=self.source_area).flatten()


class SparseSwin(nn.Module):
    """Replaces `encoder`, whose parameters it shares. The stages are cast to `dtype` in place; to
    train, leave them in fp32 and call it under autocast."""

    per_slice = True

    def __init__(self, encoder: Any, dtype: torch.dtype = torch.float32) -> None:
        super().__init__()
        self.encoder, self.dtype = encoder, dtype
        # The stem stays in fp32: on smooth tissue, rounded pixels would pass for texture.
        _, *stages = encoder.backbone.children()
        self.layers: list[Any] = []
        positions = _get_window_positions(stages[0].blocks[0])
        self.window_side, gathers = stages[0].blocks[0].window_size[0], []
        for stage in stages:
            stage.to(dtype)
            self.output_side = side = stage.output_resolution[0]
            if not isinstance(stage.downsample, nn.Identity):
                merged = _partition_grid(side, min(side, self.window_side))
                gathers.append(WindowGather(_get_merged_positions(merged, side), positions))
                self.layers.append(stage.downsample)
                positions = merged
            for block in stage.blocks:
                gathers.append(WindowGather(_get_window_positions(block), positions))
                self.layers.append(block)
                positions = _get_window_positions(block)
        self.gathers: Any = nn.ModuleList(gathers)
        self.to_grid = WindowGather(np.arange(side * side)[None], positions)
        self._compiled_layers: Any = None

    def enable_compilation(self) -> None:
        """Run the layers through `torch.compile`, for any number of active windows.

        Only benchmarks/gpu.py calls this: it shows how many volumes would repay the compilation.
        """
        self._compiled_layers = torch.compile(SparseSwin._apply_layers)

    def forward(self, slices: torch.Tensor) -> torch.Tensor:
        tokens = self.plain_tokens(slices)
        return within_brain(tokens, brain_share(slices, self.output_side))

    def plain_tokens(self, slices: torch.Tensor) -> torch.Tensor:
        """Map (slices, height, width) to (slices, rows, columns, channels)."""
        patches = self._split_into_windows(slices)
        # The batch's only host synchronisation: the numbers of active windows are tensor sizes.
        is_active = patches.flatten(2).any(dim=2).cpu().numpy()
        (rank, slice_index, window_index), *selections = self._select_windows(is_active)
        patches, inputs = patches[slice_index, window_index], []
        for layer, gather, (next_rank, *indices) in zip(
            self.layers, self.gathers, selections, strict=True
        ):
            row_index = None if gather.is_identity else gather(rank, *indices)
            scales = self._draw_path_scales(layer, len(rank), indices[0])
            inputs.append(LayerInput(row_index, indices[1], scales))
            rank = next_rank
        # cuDNN's attention builds a new kernel for every number of windows.
        backends = [SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
        with sdpa_kernel(backends) if slices.is_cuda else nullcontext():
            table = self._run_layers(patches, inputs)
        slice_index = torch.arange(1, len(rank), device=slices.device)
        rows = self.to_grid(rank, slice_index, torch.zeros_like(slice_index))
        shape = len(slices), self.output_side, self.output_side, -1
        return table.flatten(0, 1).index_select(0, rows).view(shape)

    def _split_into_windows(self, slices: torch.Tensor) -> torch.Tensor:
        """Return (1 + slices, windows, tokens, pixels of a patch); slice 0 is background."""
        if slices.shape[1:] != self.encoder.size:
            slices = F.interpolate(slices[:, None], self.encoder.size, mode="bilinear")[:, 0]
        side, patch = self.window_side, self.encoder.backbone.patch_embed.patch_size[0]
        count = slices.shape[1] // (side * patch)
        padded = F.pad(slices, (0, 0, 0, 0, 1, 0)).view(-1, count, side, patch, count, side, patch)
        return padded.permute(0, 1, 4, 2, 5, 3, 6).reshape(-1, count**2, side**2, patch**2)

    def _select_windows(self, is_active: np.ndarray) -> list[list[torch.Tensor]]:
        """For the stem and each layer: the table's ranks, and its slice and window indices."""
        masks = [is_active]
        for gather in self.gathers:
            masks.append(masks[-1].astype(np.float32) @ gather.overlaps.T.astype(np.float32) > 0)
        arrays = []
        for mask in masks:
            mask[0, 0] = True  # the background window, whose rank is 0
            arrays += [(mask.cumsum().reshape(mask.shape) - 1) * mask, *mask.nonzero()]
        packed = torch.from_numpy(np.concatenate(arrays, axis=None))
        parts = packed.to(self.to_grid.source_window.device).split([a.size for a in arrays])
        tensors = [part.view(array.shape) for part, array in zip(parts, arrays, strict=True)]
        return [tensors[start : start + 3] for start in range(0, len(tensors), 3)]

    def _draw_path_scales(
        self, layer: Any, slice_count: int, slice_index: torch.Tensor
    ) -> list[torch.Tensor]:
        """One draw for each slice, as in timm. The shared background window is never dropped."""
        if not (self.training and hasattr(getattr(layer, "drop_path1", None), "drop_prob")):
            return []
        ones = torch.ones(slice_count - 1, 1, 1, device=slice_index.device)
        draws = layer.drop_path1(ones), layer.drop_path2(ones)
        return [F.pad(draw, (0, 0, 0, 0, 1, 0), value=1)[slice_index] for draw in draws]

    def _run_layers(self, patches: torch.Tensor, inputs: list[LayerInput]) -> torch.Tensor:
        # A model that trains runs its few validation batches without a second compilation.
        is_validating = not self.training and any(p.requires_grad for p in self.parameters())
        if self._compiled_layers is None or is_validating:
            return self._apply_layers(patches, inputs)
        for tensor in patches, *(t for r, w, s in inputs for t in (r, w, *s) if t is not None):
            torch._dynamo.maybe_mark_dynamic(tensor, 0)
        return self._compiled_layers(self, patches, inputs)

    def _apply_layers(self, patches: torch.Tensor, inputs: list[LayerInput]) -> torch.Tensor:
        stem, mean, std = self.encoder.backbone.patch_embed, self.encoder.mean, self.encoder.std
        with torch.autocast(patches.device.type, enabled=False):
            pixels = ((patches[:, :, None] - mean[..., 0]) / std[..., 0]).flatten(2)
            table = stem.norm(F.linear(pixels, stem.proj.weight.flatten(1), stem.proj.bias))
        table = table.to(self.dtype)
        for layer, (row_index, window_index, scales) in zip(self.layers, inputs, strict=True):
            is_block = hasattr(layer, "attn")
            if row_index is not None:
                rows = table.flatten(0, 1).index_select(0, row_index)
                table = rows.view(len(window_index), -1, table.shape[2] * (1 if is_block else 4))
            if is_block:
                table = _apply_block(layer, table, window_index, scales)
            else:
                table = _apply_linear(layer.reduction, layer.norm(table)).to(self.dtype)
        return table


def _apply_block(
    block: Any, tokens: torch.Tensor, window_index: torch.Tensor, scales: list[torch.Tensor]
) -> torch.Tensor:
    """Apply a timm Swin block to (windows, tokens, channels)."""
    attention, mlp, area = block.attn, block.mlp, block.window_area
    projected = _apply_linear(attention.qkv, block.norm1(tokens))
    # On a CPU, attention in windows this small is faster in fp32.
    dtype = projected.dtype if tokens.is_cuda else torch.float32
    query, key, value = projected.to(dtype).unflatten(2, (3, attention.num_heads, -1)).unbind(2)
    index = attention.relative_position_index.flatten()
    bias = attention.relative_position_bias_table.index_select(0, index).T.view(1, -1, area, area)
    if block.attn_mask is not None:
        bias = bias + block.attn_mask[:, None]
    bias = F.pad(bias, (0, -area % BIAS_ALIGNMENT)).to(dtype).contiguous()
    if block.attn_mask is not None:
        bias = bias.index_select(0, window_index)
    with torch.autocast(tokens.device.type, enabled=False):
        attended = F.scaled_dot_product_attention(
            query.transpose(1, 2), key.transpose(1, 2), value.transpose(1, 2), bias[..., :area]
        )
    attended = attended.transpose(1, 2).flatten(2).to(projected.dtype)
    update = _apply_linear(attention.proj, attended)
    tokens = tokens.addcmul(update, scales[0]) if scales else tokens + update
    update = _apply_linear(mlp.fc2, mlp.act(_apply_linear(mlp.fc1, block.norm2(tokens))))
    return tokens.addcmul(update, scales[1]) if scales else tokens + update


def _apply_linear(layer: Any, tokens: torch.Tensor) -> torch.Tensor:
    """On a CPU, a frozen layer runs as a 1 x 1 convolution, which the dilation sends to oneDNN.
    `F.linear` goes to MKL, which leaves the widest vectors of other vendors' CPUs unused."""
    if tokens.is_cuda or layer.weight.requires_grad:
        return F.linear(tokens, layer.weight, layer.bias)
    image = tokens.flatten(0, 1)[None, :, None].permute(0, 3, 1, 2)
    output = F.conv2d(image, layer.weight[..., None, None], layer.bias, dilation=2)
    return output.permute(0, 2, 3, 1).reshape(*tokens.shape[:2], -1)


def _partition_grid(side: int, window_side: int, shift: int = 0) -> np.ndarray:
    """Return the flat grid positions of each window; shape (windows, tokens)."""
    grid = np.roll(np.arange(side**2).reshape(side, side), -shift, (0, 1))
    windows = grid.reshape(side // window_side, window_side, -1, window_side).swapaxes(1, 2)
    return windows.reshape(-1, window_side**2)


def _get_window_positions(block: Any) -> np.ndarray:
    return _partition_grid(block.input_resolution[0], block.window_size[0], block.shift_size[0])


def _get_merged_positions(positions: np.ndarray, side: int) -> np.ndarray:
    """Return the four positions on the finer grid under each of `positions`, in timm's order."""
    row, column = np.divmod(positions[..., None], side)
    finer = (2 * row + [0, 1, 0, 1]) * 2 * side + 2 * column + [0, 0, 1, 1]
    return finer.reshape(len(positions), -1)
