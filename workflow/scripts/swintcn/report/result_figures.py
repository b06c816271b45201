"""Figures of the pooled test predictions."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.metrics import confusion_matrix, precision_recall_curve, roc_curve

from swintcn.evaluation.pooling import as_arrays
from swintcn.report.figures import new_figure
from swintcn.training.scores import balanced_weights

RELIABILITY_BINS = 5
PANELS_IN_A_ROW = 4


def _by_model(predictions: pd.DataFrame) -> tuple[Figure, list[tuple[Any, pd.DataFrame]]]:
    """A titled panel for each model, with its rows."""
    models = predictions.groupby("model", sort=False)
    columns = min(len(models), PANELS_IN_A_ROW)
    rows = -(-len(models) // columns)
    figure = new_figure(3 * columns, 3 * rows + 0.1)
    return figure, [
        (figure.add_subplot(rows, columns, place, title=model), own)
        for place, (model, own) in enumerate(models, start=1)
    ]


def scatter(predictions: pd.DataFrame, classes: Sequence[str]) -> Figure:
    figure, panels = _by_model(predictions)
    values = predictions[["observed", "predicted"]].to_numpy()
    limits = values.min() - np.ptp(values) / 20, values.max() + np.ptp(values) / 20
    for axes, own in panels:
        axes.plot(limits, limits, linestyle=":", color="grey")
        axes.scatter(own["observed"], own["predicted"], 9, alpha=0.6, linewidths=0)
        axes.set(xlabel=f"Observed {classes[0]}", ylabel="Predicted", xlim=limits, ylim=limits)
    return figure


def confusion(predictions: pd.DataFrame, classes: Sequence[str]) -> Figure:
    figure, panels = _by_model(predictions)
    for axes, own in panels:
        counts = confusion_matrix(own["diagnosis"], own["predicted"], labels=classes)
        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
        for (y, x), count in np.ndenumerate(counts):
            colour = "white" if shares[y, x] > 0.6 else "black"
            axes.text(x, y, str(count), ha="center", va="center", color=colour)
        axes.set_xticks(range(len(classes)), classes)
        axes.set_yticks(range(len(classes)), classes)
        axes.set(xlabel="Predicted", ylabel="Diagnosis")
    return figure


def roc(predictions: pd.DataFrame, classes: Sequence[str]) -> Figure:
    def curve(axes: Any, truth: np.ndarray, index: int, score: np.ndarray) -> Any:
        axes.axline((0, 0), (1, 1), linestyle=":", color="grey")
        return axes.plot(*roc_curve(truth == index, score)[:2])

    return _by_class(predictions, classes, curve, "1 - specificity", "Sensitivity")


def precision_recall(predictions: pd.DataFrame, classes: Sequence[str]) -> Figure:
    def curve(axes: Any, truth: np.ndarray, index: int, score: np.ndarray) -> Any:
        axes.axhline(np.mean(truth == index), linestyle=":", color="grey")
        precision, recall, _ = precision_recall_curve(truth == index, score)
        return axes.step(recall, precision, where="post")

    return _by_class(predictions, classes, curve, "Recall", "Precision")


def reliability(predictions: pd.DataFrame, classes: Sequence[str]) -> Figure:
    """The classes weigh equally, as the probabilities assume."""

    def curve(axes: Any, truth: np.ndarray, index: int, score: np.ndarray) -> Any:
        axes.axline((0, 0), (1, 1), linestyle=":", color="grey")
        weights, pairs = balanced_weights(truth), np.c_[score, truth == index]
        bins = np.array_split(np.argsort(score), min(RELIABILITY_BINS, len(score)))
        points = [np.average(pairs[part], axis=0, weights=weights[part]) for part in bins]
        return axes.plot(*np.transpose(points), "o-", markersize=4)

    return _by_class(predictions, classes, curve, "Predicted probability", "Observed share")


def _by_class(
    predictions: pd.DataFrame,
    classes: Sequence[str],
    curve: Callable[[Any, np.ndarray, int, np.ndarray], Any],
    xlabel: str,
    ylabel: str,
) -> Figure:
    figure = new_figure(3 * len(classes), 3.4)
    panels, lines, limits = figure.subplots(1, len(classes)), {}, (-0.02, 1.02)
    for place, (model, rows) in enumerate(predictions.groupby("model", sort=False)):
        truth, probabilities = as_arrays(rows, classes)
        for index, axes in enumerate(panels):
            if 0 < (truth == index).sum() < len(truth):
                (lines[model],) = curve(axes, truth, index, probabilities[:, index])
                lines[model].set_linestyle(["-", "--", "-."][place // 7 % 3])
    for name, axes in zip(classes, panels, strict=True):
        axes.set(title=f"{name} against the rest", xlabel=xlabel, ylabel=ylabel)
        axes.set(xlim=limits, ylim=limits)
    figure.legend(lines.values(), list(lines), loc="outside upper center", ncols=PANELS_IN_A_ROW)
    return figure


FIGURES = {
    "scatter": scatter,
    "confusion": confusion,
    "roc": roc,
    "precision_recall": precision_recall,
    "reliability": reliability,
}
