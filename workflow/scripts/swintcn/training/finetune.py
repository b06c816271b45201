"""End-to-end training: volumes or cached tokens, through the encoder, to a head."""

from dataclasses import replace
from functools import partial

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

from swintcn.models.encoders import chunks_of, untrained_encoder
from swintcn.models.fold_model import Member
from swintcn.models.pooling import pool_tokens
from swintcn.models.projection import LearnedProjection
from swintcn.models.slice_encoders import Shape
from swintcn.models.sparse_swin import SparseSwin, is_sparse_compatible
from swintcn.settings import EncoderSpec, HeadSettings
from swintcn.training.devices import autocast

SLICES_RECOMPUTED = 8


class HeldOutEvidence(nn.Module):
    """Each subject's logits from the linear stage that was fitted without their part. The fold's
    own has seen them all, and would leave the encoder nothing to learn."""

    slabs: torch.Tensor  # slabs, slices
    probes: torch.Tensor  # parts, slabs, features, classes
    bias: torch.Tensor  # parts, classes

    def __init__(self, **tensors: torch.Tensor) -> None:
        super().__init__()
        for name, tensor in tensors.items():
            self.register_buffer(name, tensor, persistent=False)

    def forward(self, centred: torch.Tensor, parts: torch.Tensor) -> torch.Tensor:
        slabs = self.slabs @ centred.flatten(-2)
        return torch.einsum("blf,blfc->bc", slabs, self.probes[parts]) + self.bias[parts]


class EndToEnd(nn.Module):
    """A batch of what the encoder takes, to logits. Only the encoder runs in reduced precision."""

    def __init__(
        self,
        encoder: nn.Module,
        member: Member,
        precision: str,
        held_out: HeldOutEvidence | None = None,
    ) -> None:
        super().__init__()
        # It shares the parameters of `encoder`, which therefore ends up trained.
        self.encoder = SparseSwin(encoder) if is_sparse_compatible(encoder) else encoder
        self.member, self.precision = member, precision
        self.held_out = held_out
        # On the way back, so that only one chunk's activations are held at a time.
        self.recomputes = False
        self.requires_grad_(True)

    def train(self, mode: bool = True) -> "EndToEnd":
        super().train(mode)
        for module in self.encoder.modules():
            # The slices of one person are no sample to take statistics from.
            if isinstance(module, nn.BatchNorm2d):
                module.eval()
        return self

    def forward(self, volumes: torch.Tensor, parts: torch.Tensor | None = None) -> torch.Tensor:
        wholes = [volumes.flatten(0, 1)] if self.encoder.per_slice and volumes.is_cuda else volumes
        chunks = [part for whole in wholes for part in chunks_of(whole, self.encoder, whole.device)]
        embed = self._embed
        if self.recomputes:
            embed = partial(checkpoint, self._embed, use_reentrant=False)
            if self.encoder.per_slice:
                chunks = [part for chunk in chunks for part in chunk.split(SLICES_RECOMPUTED)]
        embeddings = torch.cat(list(map(embed, chunks))).unflatten(0, (len(volumes), -1))
        sequence, head = self.member.projection(embeddings), self.member.head
        if self.held_out is not None:
            unseen = self.held_out(embeddings - self.member.projection.mean, parts)
            votes = unseen[:, None].expand(-1, sequence.shape[1], -1)
            sequence = torch.cat([sequence[..., : head.width], votes], dim=-1)
        return head(sequence)

    def _embed(self, chunk: torch.Tensor) -> torch.Tensor:
        with autocast(chunk.device, self.precision):
            tokens = self.encoder(chunk)
        return pool_tokens(tokens)


def untrained_network(
    spec: EncoderSpec, shape: Shape, classes: int, settings: HeadSettings, precision: str
) -> EndToEnd:
    encoder = untrained_encoder(replace(spec, copies=1), shape)
    with torch.no_grad():
        steps, cells, channels = pool_tokens(encoder(torch.zeros(*shape))).shape
    projection = LearnedProjection(steps, cells * channels, settings.width, classes)
    return EndToEnd(encoder, Member(projection, settings), precision)
