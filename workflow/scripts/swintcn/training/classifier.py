"""A fold's model with its encoder: slices to tokens, embeddings and logits."""

import json
from dataclasses import replace
from functools import cached_property, lru_cache

import torch
from torch import nn

from swintcn.atomic import PathLike
from swintcn.formats import SIDE
from swintcn.models.coding import Values
from swintcn.models.encoders import build_encoder
from swintcn.models.fold_model import FoldModel
from swintcn.models.tensor_files import load_tensors
from swintcn.records import values_of
from swintcn.settings import EncoderSpec
from swintcn.training.devices import Compute
from swintcn.training.embed import Embedder


class Classifier:
    """`pretrained` is the file of the frozen encoder, for a fold that has none of its own."""

    def __init__(
        self, model: FoldModel, pretrained: PathLike | None, slices: int, compute: Compute
    ) -> None:
        self.model, self.compute = model, compute
        self.shape = (slices, SIDE, SIDE)
        self._pretrained = pretrained

    @cached_property
    def encoder(self) -> nn.Module:
        spec, own = self.model.encoder_spec, self.model.encoder_weights
        if own:
            return build_encoder(spec, self.shape, own)
        return _frozen_encoder(json.dumps(values_of(spec)), self.shape, str(self._pretrained))

    @cached_property
    def embedder(self) -> Embedder:
        return Embedder(self.encoder, self.compute)

    @cached_property
    def exact_embedder(self) -> Embedder:
        if self.compute.precision == "fp32":
            return self.embedder
        return Embedder(self.encoder, replace(self.compute, precision="fp32"))

    def logits(self, slices: torch.Tensor, columns: Values | None = None) -> torch.Tensor:
        return self.model(self.embedder.embed_volumes([slices]), columns=columns)


@lru_cache(maxsize=1)
def _frozen_encoder(spec: str, shape: tuple[int, ...], path: str) -> nn.Module:
    """One for all folds."""
    return build_encoder(EncoderSpec(**json.loads(spec)), shape, load_tensors(path)[0])
