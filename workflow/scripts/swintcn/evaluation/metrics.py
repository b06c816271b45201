"""The paper's metrics with bootstrap intervals over subjects.

Each is computed for all resamples at once from their weights; thousands of calls to scikit-learn
would take minutes. The tests hold the two to the same values.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from swintcn.evaluation.names import auc_versus, pairs_of
from swintcn.training.scores import is_numeric

Scores = dict[str, np.ndarray]


def resampling_weights(truth: np.ndarray, resamples: int, seed: int) -> np.ndarray:
    """How often each subject is drawn, within their class. Row 0 is the sample itself."""
    rng = np.random.default_rng(seed)
    truth = np.zeros(len(truth)) if is_numeric(truth) else truth
    weights = np.ones((resamples + 1, len(truth)), np.float32)
    for label in np.unique(truth):
        size = int((truth == label).sum())
        weights[1:, truth == label] = rng.multinomial(size, np.full(size, 1 / size), resamples)
    return weights


def weighted_auc(positive: np.ndarray, score: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The chance that a positive outranks a negative, ties counting half."""
    order = np.argsort(score[~positive])
    negatives = score[~positive][order]
    below = np.pad(weights[:, ~positive][:, order].cumsum(axis=1, dtype=float), ((0, 0), (1, 0)))
    beaten = sum(
        below[:, np.searchsorted(negatives, score[positive], side)] for side in ("left", "right")
    )
    wins = (weights[:, positive] * beaten / 2).sum(axis=1)
    return ratio(wins, weights[:, positive].sum(axis=1) * below[:, -1])


def class_scores(truth: np.ndarray, probabilities: np.ndarray, weights: np.ndarray) -> Scores:
    """Each class against the rest: arrays of (resamples, classes). NaN where a class is absent."""
    confusion = _confusion(truth, probabilities, weights)
    hits, actual, called = np.einsum("bcc->bc", confusion), confusion.sum(2), confusion.sum(1)
    others = actual.sum(axis=1, keepdims=True) - actual
    aucs = [weighted_auc(truth == c, column, weights) for c, column in enumerate(probabilities.T)]
    return {
        "precision": np.where(actual + called > 0, np.nan_to_num(ratio(hits, called)), np.nan),
        "sensitivity": ratio(hits, actual),
        "specificity": ratio(others - (called - hits), others),
        "f1": ratio(2 * hits, actual + called),
        "auc": np.stack(aucs, axis=1),
    }


def overall_scores(
    truth: np.ndarray, probabilities: np.ndarray, weights: np.ndarray, classes: Sequence[str]
) -> Scores:
    """Precision, sensitivity, specificity, F1 and AUC are means over the classes; of two classes,
    they are the second's."""
    if len(classes) == 1:
        return regression_scores(truth, probabilities[:, 0], weights)
    control = classes[0]
    confusion = _confusion(truth, probabilities, weights)
    by_class = class_scores(truth, probabilities, weights)
    macro = {
        name: ratio(np.nansum(values, axis=1), np.isfinite(values).sum(axis=1))
        for name, values in by_class.items()
    }
    total, hits = confusion.sum(axis=(1, 2)), np.einsum("bcc->b", confusion)
    actual, called = confusion.sum(2), confusion.sum(1)
    spread = (total**2 - np.square(actual).sum(1)) * (total**2 - np.square(called).sum(1))
    index = np.arange(probabilities.shape[1])
    error = np.abs(index[:, None] - index)
    mse = (confusion * error**2).sum(axis=(1, 2)) / total
    squared = np.square(probabilities - np.eye(len(index))[truth]).sum(axis=1)
    balanced = weights / np.bincount(truth)[truth]
    one_against_rest = (by_class["sensitivity"] + by_class["specificity"]) / 2
    return {
        "accuracy": hits / total,
        "balanced_accuracy": np.where(np.ptp(truth) > 0, macro["sensitivity"], np.nan),
        **(macro if classes[2:] else {name: values[:, 1] for name, values in by_class.items()}),
        "mcc": np.nan_to_num(ratio(hits * total - (actual * called).sum(1), np.sqrt(spread))),
        "mse": mse,
        "rmse": np.sqrt(mse),
        "mae": (confusion * error).sum(axis=(1, 2)) / total,
        "brier": weights @ squared / total,
        "balanced_brier": balanced @ squared / balanced.sum(axis=1),
        auc_versus(control): by_class["auc"][:, 0],
        f"balanced_accuracy_{control.lower()}_vs_rest": one_against_rest[:, 0],
    } | _pair_scores(truth, probabilities, weights, classes)


def _pair_scores(
    truth: np.ndarray, probabilities: np.ndarray, weights: np.ndarray, classes: Sequence[str]
) -> Scores:
    """Each class against the controls, among the subjects of those two and by their two outputs."""
    scores = {}
    for label, name in pairs_of(classes).items():
        own = np.isin(truth, (0, label))
        ill, drawn = truth[own] > 0, weights[:, own]
        # As one expression, these three lines take mypy minutes to check.
        columns: np.ndarray = probabilities[own].T
        control: np.ndarray = np.maximum(columns[0], 1e-300)
        odds: np.ndarray = columns[label] / control
        right = [ratio(drawn @ (((odds > 1) == ill) & one), drawn @ one) for one in (ill, ~ill)]
        scores[f"auc_{name}"] = weighted_auc(ill, odds, drawn)
        scores[f"balanced_accuracy_{name}"] = np.mean(right, axis=0)
    return scores


def regression_scores(truth: np.ndarray, estimate: np.ndarray, weights: np.ndarray) -> Scores:
    share = weights / weights.sum(axis=1, keepdims=True, dtype=float)
    x, y = estimate - estimate.mean(), truth - truth.mean()
    xx, xy, yy = (share @ (a * b) - (share @ a) * (share @ b) for a, b in ((x, x), (x, y), (y, y)))
    xx, yy = (np.where(spread > 1e-12, spread, 0) for spread in (xx, yy))
    mse = share @ np.square(estimate - truth)
    return {
        "mae": share @ np.abs(estimate - truth),
        "rmse": np.sqrt(mse),
        "r2": 1 - ratio(mse, yy),
        "r": ratio(xy, np.sqrt(xx * yy)),
        "bias": share @ (estimate - truth),
        "calibration_slope": ratio(xy, xx),
    }


def with_intervals(scores: Scores) -> pd.DataFrame:
    """A row for each metric: its value and the 95% percentile interval."""
    values = np.array(list(scores.values()))
    low, high = np.percentile(values[:, 1:], [2.5, 97.5], axis=1)
    return pd.DataFrame(
        {"metric": list(scores), "value": values[:, 0], "ci_low": low, "ci_high": high}
    )


def _confusion(truth: np.ndarray, probabilities: np.ndarray, weights: np.ndarray) -> np.ndarray:
    classes = probabilities.shape[1]
    cells = np.eye(classes**2)[truth * classes + probabilities.argmax(axis=1)]
    return (weights @ cells).reshape(-1, classes, classes)


def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return np.divide(top, bottom, out=np.full(np.shape(top), np.nan), where=bottom > 0)
