"""What both methods count from: the mean of a fold's training subjects."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch

from swintcn.atomic import PathLike
from swintcn.cohort.roles import Case
from swintcn.keys import seed_from
from swintcn.models.tensor_files import load_tensor, save_tensors
from swintcn.training.slices import read_slices

SUBJECTS = 32


@dataclass(frozen=True)
class Typical:
    tokens: torch.Tensor
    slices: torch.Tensor

    @classmethod
    def of(cls, training: Sequence[Case], tokens: Callable[[Case], torch.Tensor]) -> "Typical":
        """Rounded as its file stores it."""
        sample = sorted(training, key=lambda scan: seed_from(scan.name))[:SUBJECTS]
        measures = tokens, lambda scan: read_slices(scan.volume)
        sums = (sum(map(measure, sample), torch.tensor(0.0)) for measure in measures)
        return cls(*((total / len(sample)).half().float() for total in sums))

    def save(self, path: PathLike) -> None:
        save_tensors(path, {"tokens": self.tokens.half(), "slices": self.slices.half()})

    @classmethod
    def load(cls, path: PathLike) -> "Typical":
        return cls(load_tensor(path, "tokens"), load_tensor(path, "slices"))
