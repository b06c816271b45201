"""A fold's model applied to the study's own scans."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from swintcn.cohort.roles import Case
from swintcn.models.fold_model import FoldModel
from swintcn.models.pooling import pool_tokens
from swintcn.models.tensor_files import load_tensor
from swintcn.scan_cache import read_successes
from swintcn.scans import ScanFile
from swintcn.training.classifier import Classifier
from swintcn.training.devices import Compute, read_precision
from swintcn.training.embed import as_stored
from swintcn.training.scores import to_outputs
from swintcn.training.slices import read_slices


@dataclass(frozen=True)
class EncoderFiles:
    precision: Path
    weights: Path | None  # None for an encoder trained from scratch
    embeddings: list[Path]  # manifests of the plain view; none where a fold has its own encoder


class StudyModel(Classifier):
    """Reads a frozen encoder's output from the cache, and runs a fold's own encoder itself."""

    def __init__(
        self, path: Path, files: EncoderFiles, slices: int, device: str, threads: int
    ) -> None:
        compute = Compute(device, read_precision(files.precision), threads)
        super().__init__(FoldModel.load(path), files.weights, slices, compute)
        self._files = files

    @cached_property
    def _cache(self) -> Mapping[str, ScanFile]:
        return read_successes(self._files.embeddings, ScanFile)

    def tokens(self, scan: Case) -> torch.Tensor:
        if self.model.encoder_weights:
            return self.embedder.tokens(read_slices(scan.volume))
        return load_tensor(self._cache[scan.name].path, "tokens")

    def embeddings(self, scan: Case, tokens: torch.Tensor | None = None) -> torch.Tensor:
        """`tokens`, where the caller has them, spare a fold's own encoder a second pass."""
        if self.model.encoder_weights:
            return as_stored(pool_tokens(self.tokens(scan) if tokens is None else tokens))
        return load_tensor(self._cache[scan.name].path, "embeddings")

    def probabilities(self, scans: Sequence[Case]) -> np.ndarray:
        logits = [self.model(self.embeddings(scan)[None], columns=scan.columns) for scan in scans]
        return to_outputs(torch.cat(logits).numpy())
