"""Fitting heads on a fold's prepared sequences."""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np
import torch

from swintcn.models.fold_model import Member
from swintcn.models.projection import Projection
from swintcn.models.tensor_files import Tensors, below
from swintcn.settings import FitSettings
from swintcn.training.batched_heads import BatchedHeadTrainer, HeadJob, get_group_key
from swintcn.training.burden import undone_unless_better
from swintcn.training.course import Fit
from swintcn.training.examples import Examples
from swintcn.training.resume import SavedState
from swintcn.training.trainer import Trainer


def validation_labels(prepared: Tensors, splits: int) -> np.ndarray:
    return torch.cat([prepared[f"{split}.validation.labels"] for split in range(splits)]).numpy()


def fit_heads(
    prepared: Tensors,
    splits: int,
    group: Sequence[FitSettings],
    seed: int,
    device: torch.device,
    states: Iterator[SavedState],
) -> list[list[tuple[Member, Fit]]]:
    """For each candidate of `group`, a member on each split; none if any diverged."""
    projection, members, jobs = Projection(**below("projection", prepared)), [], []
    examples = [
        [_examples(below(f"{split}.{role}", prepared)) for role in ("train", "validation")]
        for split in range(splits)
    ]
    for settings, (train, validation) in product(group, examples):
        torch.manual_seed(seed)
        members.append(Member(projection, settings))
        jobs.append(HeadJob(members[-1].head, settings, train, validation))
    if get_group_key(group[0], device):
        fits = BatchedHeadTrainer(jobs, len(projection.mean), device).fit(seed, next(states))
    else:
        fits = [
            Trainer(job.head, job.settings, device).fit(
                job.train, job.validation, seed, next(states)
            )
            for job in jobs
        ]
    fitted = []
    for at, settings in enumerate(group):
        own = slice(at * splits, (at + 1) * splits)
        kept = list(filter(None, fits[own])) if all(fits[own]) else []
        if kept and settings.linear_start:
            kept = undone_unless_better(kept, validation_labels(prepared, splits))
        fitted.append(list(zip(members[own], kept, strict=False)))
    return fitted


def _examples(tensors: Tensors) -> Examples:
    return Examples(tensors["inputs"], tensors["labels"], tensors["counts"])
