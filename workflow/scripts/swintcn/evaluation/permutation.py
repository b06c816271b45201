"""A permutation test of the linear stage, which is quick enough to refit a thousand times."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from scipy.stats import rankdata

from swintcn.cohort.roles import Case, Split
from swintcn.evaluation.embeddings import read_embedding
from swintcn.models.coding import Coding
from swintcn.scans import ScanFile
from swintcn.training.features import Measured
from swintcn.training.linear_model import features_of, standardised
from swintcn.training.recipe import Permuting
from swintcn.training.ridge import Rows, inner_products, slab_matrix, solve, targets_of, without


def subjects_gram(
    scans: Sequence[Case],
    permuting: Permuting,
    embeddings: Mapping[str, ScanFile],
    measured: Callable[[Case], Measured],
) -> np.ndarray:
    """The subjects' inner products, with each input weighing the same. No label enters them."""
    coding, inputs = (
        Coding.of(permuting.columns, [s.columns for s in scans]),
        list(map(measured, scans)),
    )
    stacks = (standardised(features_of(kind, coding), inputs)[0] for kind in permuting.kinds)
    grams = [inner_products(stack)[1] for stack in stacks]
    if permuting.encoder:
        grams.append(inner_products(_slabs([embeddings[scan.name] for scan in scans]))[1])
    return np.sum([gram / max(np.trace(gram), 1e-12) for gram in grams], axis=0)


def _slabs(files: Sequence[ScanFile]) -> np.ndarray:
    """Centred, and scaled by channel."""
    shape = read_embedding(files[0]).shape
    matrix = slab_matrix(shape[0])
    stack = np.empty((len(files), len(matrix), *shape[1:]), np.float16)
    for row, file in zip(stack, files, strict=True):
        row[:] = np.tensordot(matrix, read_embedding(file).astype(np.float32), 1)
    mean = stack.mean(axis=0, dtype=np.float32)
    spread = np.sqrt(np.mean([np.square(row - mean).mean(axis=(0, 1)) for row in stack], axis=0))
    for row in stack:
        row[:] = (row - mean) / np.maximum(spread, 1e-6)
    return stack.reshape(len(files), len(matrix), -1)


def permuted_scores(
    gram: np.ndarray,
    scans: Sequence[Case],
    split: Split,
    classes: int,
    permuting: Permuting,
    seed: int,
) -> np.ndarray:
    """The true labels' score, then each permutation's: the AUC of the controls against the rest, or
    the correlation with the target. Labels move within the test folds of the first repeat."""
    fold_of = {
        s: fold for fold in reversed(split) for s, role in split[fold].items() if role == "test"
    }
    folds = np.array([fold_of.get(scan.subject, -1) for scan in scans])
    values = [scan.columns for scan in scans]
    design = Coding.of(permuting.adjust_for, values).encode(values)
    gram, rng, tested = without(design, gram), np.random.default_rng(seed), folds >= 0
    labels, results = np.array([scan.label for scan in scans]), []
    for _ in range(permuting.times + 1):
        rows, scores = Rows(labels, np.ones(len(labels), int), folds), np.zeros(len(labels))
        for fold in np.unique(folds[tested]):
            own = folds == fold
            dual = solve(gram, rows, ~own, targets_of(labels, classes)[:, :1], design)[0]
            # Centred, because a fold's mean says only who is missing from its training set.
            scores[own] = (part := gram[own] @ dual[:, 0]) - part.mean()
        results.append(_agreement(scores[tested], labels[tested], classes))
        labels = labels.copy()
        for fold in np.unique(folds):
            labels[folds == fold] = rng.permutation(labels[folds == fold])
    return np.array(results)


def _agreement(scores: np.ndarray, labels: np.ndarray, classes: int) -> float:
    if classes == 1:
        return float(np.corrcoef(scores, labels)[0, 1])
    severity = targets_of(np.arange(classes), classes)[:, 0]
    ranks, ill = rankdata(scores * np.sign(severity[-1])), labels > 0
    return float((ranks[ill].mean() - (ill.sum() + 1) / 2) / (~ill).sum())
