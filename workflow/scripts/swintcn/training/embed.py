"""Running a frozen encoder over volumes."""

from collections.abc import Sequence

import torch
from torch import nn

from swintcn.models.encoders import chunks_of
from swintcn.models.pooling import pool_tokens
from swintcn.models.sparse_swin import convert_to_sparse_swin
from swintcn.training.devices import DTYPES, Compute, autocast


class Embedder:
    """A frozen `encoder` on the device, and in the precision, of `compute`."""

    def __init__(self, encoder: nn.Module, compute: Compute) -> None:
        self.encoder, self.compute = encoder.to(compute.device), compute
        self.sparse = convert_to_sparse_swin(encoder, DTYPES[compute.precision])
        if self.sparse:
            self.sparse.to(compute.device)

    def encode(self, chunk: torch.Tensor) -> torch.Tensor:
        """Return fp32 tokens on the device, with a gradient if `chunk` requires one."""
        if self.sparse:
            return self.sparse(chunk).float()
        with autocast(self.compute.device, self.compute.precision):
            return self.encoder(chunk).float()

    def encode_volumes(self, volumes: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        """Return each volume's tokens on the device; shape (steps, rows, columns, channels).

        On a GPU, batches span volumes. On a CPU, a run of identical slices is encoded once.
        """
        device, encode = self.compute.device, torch.no_grad()(self.encode)
        volumes = [slices.to(device, non_blocking=True) for slices in volumes]
        if not self.encoder.per_slice:
            return list(map(encode, volumes))
        slices = torch.cat(volumes)
        if device.type == "cuda":
            tokens = self.compute.map(encode, chunks_of(slices, self.encoder, device))
        else:
            differs = (slices[1:] != slices[:-1]).flatten(1).any(dim=1)
            is_new = torch.cat([differs.new_ones(1), differs])
            chunks = chunks_of(slices[is_new], self.encoder, device)
            tokens = self.compute.map(encode, chunks)[is_new.cumsum(0) - 1]
        return list(tokens.split(list(map(len, volumes))))

    def tokens(self, slices: torch.Tensor) -> torch.Tensor:
        """Return one volume's tokens on the CPU; shape (steps, rows, columns, channels)."""
        return self.encode_volumes([slices])[0].cpu()

    def embed_volumes(self, volumes: Sequence[torch.Tensor]) -> torch.Tensor:
        """Return pooled tokens on the CPU; shape (volumes, steps, cells, channels)."""
        return as_stored(pool_tokens(torch.stack(self.encode_volumes(volumes)))).cpu()


def as_stored(embeddings: torch.Tensor) -> torch.Tensor:
    """Rounded as the cache stores them, so that a new scan meets the same numbers."""
    return embeddings.half().float()
