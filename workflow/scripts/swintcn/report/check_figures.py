"""Plots of what a model attends to, and of the deletion check."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from swintcn.explain.listing import METHODS, MapEntry, choose_examples, gradcams_of
from swintcn.report.figures import new_figure


def slice_attention(maps: Sequence[MapEntry], classes: Sequence[str]) -> Figure:
    """Of those who have attention: a fold whose heads stayed at their linear start gives none."""
    figure = new_figure(9, 3)
    left, right = figure.subplots(1, 2)
    everyone = [entry for entry in maps if entry.attention]
    examples = [entry for name in classes for entry in choose_examples(everyone, name, 1)]
    for example in examples:
        scan, attention = example.scan, example.attention
        assert attention
        numbers, label = (
            np.arange(len(attention.weights)) + 1,
            f"{scan.subject[:24]} ({scan.group})",
        )
        left.plot(numbers, attention.weights, "o-", markevery=attention.key_slices, label=label)
        own = gradcams_of(everyone, scan.group)
        chosen = np.concatenate([entry.attention.key_slices for entry in own if entry.attention])
        right.step(numbers, np.bincount(chosen, minlength=len(numbers)) / len(own), where="mid")
    left.set(xlabel="Slice", ylabel="Attention", title="Examples (dots: key slices)")
    right.set(xlabel="Slice", ylabel="Chosen as a key slice", title="Test subjects, by class")
    right.yaxis.set_major_formatter(PercentFormatter(1))
    for axes in left, right:
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    figure.legend(loc="outside upper center", ncols=min(len(examples), 4))
    return figure


def deletion(curves: pd.DataFrame) -> Figure:
    methods = curves.groupby("method")
    figure = new_figure(4.2 * len(methods), 3)
    panels = figure.subplots(1, len(methods), squeeze=False)[0]
    for axes, (method, own) in zip(panels, methods, strict=True):
        margins = own.pivot_table("margin", "deleted", "order")
        for order, label in ("map", "Strongest first"), ("random", "At random"):
            axes.plot(margins[order], "o-", label=label)
        axes.set(title=METHODS[method], xlabel="Brain replaced", ylabel="Contrast")
        axes.set_xticks(margins.index, [f"{share:.0%}" for share in margins.index])
    panels[0].legend()
    return figure
