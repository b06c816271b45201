"""Weighing several models' logits by what held-out training subjects bear out."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from swintcn.atomic import PathLike
from swintcn.evaluation.predictions import Prediction
from swintcn.explain.target import contrast
from swintcn.records import read_record
from swintcn.training.history import HeldOut
from swintcn.training.scores import negative_log_likelihood, to_logits, to_outputs

# The spread of a prior around equal shares. A few dozen subjects cannot rank two good inputs, but
# do show up one that is no good.
PRIOR_SPREAD = 0.3


def fusion_weights(
    logits: np.ndarray, labels: np.ndarray, shares: Sequence[float] = ()
) -> np.ndarray:
    """For (inputs, subjects, classes) of calibrated logits. No weight is negative. `shares` are the
    prior's, and equal by default."""
    from scipy.optimize import minimize

    usual = np.array(shares or [1 / len(logits)] * len(logits))

    def cost(weights: np.ndarray) -> float:
        prior = np.square((weights - usual) / PRIOR_SPREAD).sum() / 2
        return negative_log_likelihood(np.tensordot(weights, logits, 1), labels) + prior

    return minimize(cost, usual, bounds=[(0, None)] * len(logits)).x


def weigh_models(
    models: Sequence[Sequence[HeldOut]], shares: Sequence[float] = ()
) -> tuple[list[float], list[HeldOut]]:
    """On the subjects that every model has held out; and what the fusion says of them."""
    by_name = [{scan.name: scan for scan in model} for model in models]
    shared = [scan for scan in models[0] if all(scan.name in own for own in by_name)]
    logits = np.array([[own[scan.name].logits for scan in shared] for own in by_name])
    weights = fusion_weights(logits, np.array([scan.label for scan in shared]), shares)
    pairs = zip(shared, np.tensordot(weights, logits, 1).tolist(), strict=True)
    return weights.tolist(), [replace(scan, logits=own) for scan, own in pairs]


def fused(weights: Sequence[float], outputs: Sequence[np.ndarray]) -> np.ndarray:
    return to_outputs(np.tensordot(weights, to_logits(np.array(outputs)), 1))


def fuse_predictions(
    model: str, weights: Sequence[float], part_paths: Sequence[PathLike]
) -> list[Prediction]:
    """Return `model`'s predictions in one fold, from the file of each part's."""
    parts = [read_record(path, list[Prediction]) for path in part_paths]
    outputs = [np.array([scan.probabilities for scan in part]) for part in parts]
    terms = (contrast(to_logits(np.array(outputs))).T * weights).tolist()
    names = [part[0].model for part in parts]
    return [
        replace(scan, model=model, probabilities=row, parts=dict(zip(names, added, strict=True)))
        for scan, row, added in zip(parts[0], fused(weights, outputs).tolist(), terms, strict=True)
    ]
