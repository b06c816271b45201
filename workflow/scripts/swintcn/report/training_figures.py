"""Figures of the search and of the final fits."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from swintcn.report.figures import COLOURS, new_figure
from swintcn.training.history import FitFacts


def convergence(trials: pd.DataFrame) -> Figure:
    figure = new_figure(9, 3)
    axes = figure.subplots()
    for fold, own in trials.groupby("fold"):
        best = own.loc[~own["repeat"], "loss"].astype(float).fillna(np.inf).cummin()
        axes.step(np.arange(len(best)) + 1, best, where="post", label=f"Fold {fold}")
    axes.set(xlabel="Candidates fitted", ylabel="Best validation loss so far")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    if len(trials):
        figure.legend(loc="outside right upper")
    else:
        axes.text(0.5, 0.5, "No search was run", ha="center", transform=axes.transAxes)
    return figure


def learning_curves(fits: Mapping[int, FitFacts]) -> Figure:
    figure = new_figure(9, 3)
    titles = {
        "train_loss": "Training loss",
        "validation_loss": "Validation loss (dot: epoch kept)",
        "validation_balanced_accuracy": "Validation balanced accuracy",
    }
    if any(fit.balanced_accuracy is None for fit in fits.values()):
        del titles["validation_balanced_accuracy"]
    for axes, (key, title) in zip(figure.subplots(1, len(titles)), titles.items(), strict=True):
        for index, (fold, fit) in enumerate(fits.items()):
            for split, curve in enumerate(fit.curves):
                axes.plot(
                    [row.epoch for row in curve],
                    np.array([getattr(row, key) for row in curve], float),
                    color=COLOURS[index % len(COLOURS)],
                    marker="o",
                    markersize=4,
                    markevery=[fit.kept[split]],
                    label=f"Fold {fold}" if key == "train_loss" and not split else None,
                )
        axes.set(xlabel="Epoch", title=title)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    figure.legend(loc="outside right upper")
    return figure
