"""What every fit in a fold shares: the projection with its linear stage, SMOTE, and the narrow
sequences."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch

from swintcn.atomic import PathLike
from swintcn.cohort.roles import InnerSplit, Subject
from swintcn.models.coding import Coding
from swintcn.models.projection import Projection
from swintcn.models.tensor_files import Tensors, load_tensor, prefixed, save_tensors
from swintcn.training.components import focal_patterns, principal_basis
from swintcn.training.recipe import Preparation
from swintcn.training.ridge import RANK_TOLERANCE, Ridge, Rows, fit_ridge, slab_matrix
from swintcn.training.smote import synthetic_subjects

MAX_SAMPLED_SLICES = 8192

# By scan name, the file of each view, the plain one first.
Views = Mapping[str, Sequence[Path]]


def prepare_fold(
    parts: Sequence[Sequence[Subject]],
    splits: Sequence[InnerSplit],
    views: Views,
    path: PathLike,
    seed: int,
    classes: int,
    settings: Preparation,
) -> None:
    """`parts` hold every subject but the test subjects. The linear stage is fitted on them all, and
    a head sees only its held-out evidence: a fit is far too sure of its own subjects, and a head
    trained on that would learn nothing."""
    torch.manual_seed(seed)
    scans = [scan for part in parts for subject in part for scan in subject]
    files = [file for scan in scans for file in views[scan.name]]
    rows = Rows.of(parts, each := len(files) // len(scans))
    start = {scan.name: each * index for index, scan in enumerate(scans)}

    def read(row: int) -> torch.Tensor:
        return load_tensor(files[row], "embeddings")

    adjusting = Coding.of(settings.adjust_for, values := [scan.columns for scan in scans])
    covariates = np.repeat(adjusting.encode(values), each, axis=0)
    projection, ridge, tensors = _fit_projection(read, rows, classes, settings, covariates)
    sequences = torch.empty(len(files), len(projection.mean), settings.width + classes)
    for row, sequence in enumerate(sequences):
        sequence[:] = projection(read(row)[None])[0]
    slopes = torch.from_numpy(np.linalg.pinv(covariates, RANK_TOLERANCE)).float()
    tensors["offsets"] = offsets = torch.tensordot(slopes, sequences, 1)
    sequences -= torch.tensordot(torch.from_numpy(covariates).float(), offsets, 1)
    offsets[..., settings.width :] = torch.from_numpy(ridge.offsets)[:, None]
    sequences[..., settings.width :] = torch.from_numpy(ridge.held_out)[:, None]
    labels = torch.tensor(rows.labels.tolist())
    for index, split in enumerate(splits):
        own = [
            [start[s.name] + view for s in subject for view in range(each)]
            for subject in split.train
        ]
        taken = [row for subject in own for row in subject]
        inputs, truth, counts = sequences[taken], labels[taken], list(map(len, own))
        if settings.smote and classes > 1:
            first = torch.tensor([subject[:each] for subject in own])
            extra, added = synthetic_subjects(sequences[first], labels[first[:, 0]], seed)
            inputs = torch.cat([inputs, extra.flatten(0, 1)])
            truth = torch.cat([truth, added.repeat_interleave(each)])
            counts += [each] * len(extra)
        tensors |= prefixed(f"{index}.train", _examples(inputs, truth, counts))
        plain = [start[scan.name] for scan in split.validation]
        unseen = _examples(sequences[plain], labels[plain], [1] * len(plain))
        tensors |= prefixed(f"{index}.validation", unseen)
    facts = {
        "adjusting": asdict(adjusting),
        "validation": [[scan.name for scan in split.validation] for split in splits],
        "parts": {name: int(rows.part[row]) for name, row in start.items()},
    }
    save_tensors(path, tensors | prefixed("projection", projection.state_dict()), facts)


def _fit_projection(
    read: Callable[[int], torch.Tensor],
    rows: Rows,
    classes: int,
    settings: Preparation,
    covariates: np.ndarray,
) -> tuple[Projection, Ridge, Tensors]:
    """With its linear stage, and the probes that gave the held-out logits. Streams the rows."""
    count, shape = len(rows.labels), read(0).shape
    mean = sum(map(read, range(count)), torch.zeros(shape)) / count
    sampled = torch.randperm(count)[: max(1, MAX_SAMPLED_SLICES // len(mean))].tolist()
    # Filled in place: small tensors kept between large ones fragment the heap by gigabytes.
    sample = torch.empty(len(sampled), *shape)
    for scan, row in zip(sample, sampled, strict=True):
        scan[:] = read(row) - mean
    spread = sample.flatten(0, 2).std(dim=0).clamp(min=1e-6)
    basis = principal_basis(sample, spread, settings.width - settings.patterns)
    scale, patterns = focal_patterns(sample, settings.patterns)
    del sample

    slabs = torch.from_numpy(slab_matrix(len(mean)))
    stack = np.empty((count, len(slabs), len(basis)), np.float16)
    for row in range(count):
        stack[row] = slabs @ ((read(row) - mean) / spread).flatten(1)
    ridge = fit_ridge(stack, rows, classes, covariates)
    probes = torch.from_numpy(ridge.weights) / spread.repeat(shape[1])[:, None]
    probe, biases = torch.einsum("ls,lfc->sfc", slabs, probes[0]), torch.from_numpy(ridge.bias)
    projection = Projection(
        mean=mean, basis=basis, scale=scale, patterns=patterns, probe=probe, bias=biases[0].clone()
    )
    without_parts = prefixed("held_out", {"slabs": slabs, "probes": probes[1:], "bias": biases[1:]})
    return projection, ridge, without_parts


def _examples(sequences: torch.Tensor, labels: torch.Tensor, counts: list[int]) -> Tensors:
    return {"inputs": sequences, "labels": labels, "counts": torch.tensor(counts)}
