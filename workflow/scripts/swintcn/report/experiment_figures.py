"""Figures that set models side by side."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from swintcn.evaluation.names import headlines
from swintcn.report.figures import COLOURS, new_figure


def scores_by_row(rows: pd.DataFrame, classes: Sequence[str]) -> Figure:
    """`rows` are those of an experiment's table."""
    figure = new_figure(8.5, 1.1 + 0.26 * len(rows))
    panels = figure.subplots(1, 2, sharey=True)
    for axes, (metric, headline) in zip(panels, headlines(classes).items(), strict=True):
        for place, row in enumerate(rows.to_dict("records")):
            axes.plot(_interval(row, metric), [place] * 2, color=COLOURS[0])
            axes.plot(row[metric], place, "o", color=COLOURS[0])
        if headline.chance is not None:
            axes.axvline(headline.chance, linestyle=":", color="grey")
        axes.set_xlabel(headline.title)
    panels[0].set_yticks(range(len(rows)), rows["label"])
    panels[0].set_ylim(len(rows) - 0.5, -0.5)
    return figure


def accuracy_by_size(rows: pd.DataFrame, classes: Sequence[str]) -> Figure:
    """The paper's Figure 8. `rows` are networks, each with its size and scores."""
    metric, headline = next(iter(headlines(classes).items()))
    figure = new_figure(10, max(3.4, 0.19 * len(rows)))
    panels = figure.subplots(1, 2, sharey=True)
    sizes = {"parameters": "Parameters", "gflops": "GFLOPs for one volume"}
    for axes, (size, title) in zip(panels, sizes.items(), strict=True):
        for place, row in enumerate(rows.to_dict("records")):
            x, colour = float(row[size]), COLOURS[place % len(COLOURS)]
            axes.plot([x, x], _interval(row, metric), color=colour, alpha=0.4)
            marker, label = "osD^v<>"[place // len(COLOURS) % 7], row["model"]
            axes.plot(x, row[metric], marker, color=colour, label=label)
        axes.set(xscale="log", xlabel=title)
        axes.xaxis.set_major_formatter(lambda value, _: f"{value:,g}".replace("e+0", "e"))
        axes.xaxis.set_minor_formatter("")
        low, high = axes.get_xlim()
        axes.set_xlim(min(low, high / 12), high * 1.5)
    panels[0].set_ylabel(headline.title)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right upper", fontsize=8)
    return figure


def _interval(row: Mapping[str, Any], metric: str) -> list[float]:
    return [row[f"{metric}_{end}"] for end in ("ci_low", "ci_high")]
