"""Figures of maps on the brain."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from swintcn.explain.listing import METHODS
from swintcn.imaging.geometry import Image, resample
from swintcn.report.figures import new_figure
from swintcn.report.group_maps import GroupMap
from swintcn.report.overlays import SCALE_LABEL, Explained, Scales

MONTAGE_SIDE, GROUP_SLICES = 4, 5
VIEWS = {"Axial": 2, "Coronal": 1, "Sagittal": 0}


def class_by_method(examples: Sequence[Explained], scales: Scales) -> Figure:
    """The paper's panel, at the slice where each example's CAM peaks."""
    figure, grid = _grid(len(examples), 1 + len(scales), 2.4)
    for row, example in zip(grid, examples, strict=True):
        index = example.peak()[2]
        for axes, method in zip(row, [None, *scales], strict=True):
            _draw(axes, example, 2, index, method, scales)
        row[0].set_ylabel(f"{example.title}, slice {index + 1}")
    for axes, title in zip(grid[0], ["MRI", *map(METHODS.get, scales)], strict=True):
        axes.set_title(title)
    for column, scale in enumerate(scales.values(), start=1):
        below = grid[-1, column].inset_axes((0.03, -0.09, 0.94, 0.05))
        figure.colorbar(scale, cax=below, orientation="horizontal", label=SCALE_LABEL)
    return figure


def montage(example: Explained, scales: Scales) -> Figure:
    """The CAM on slices spread evenly through the volume."""
    indices = example.spread_slices(MONTAGE_SIDE**2)
    figure, grid = _grid(-(-len(indices) // MONTAGE_SIDE), MONTAGE_SIDE, 1.7)
    for axes, index in zip(grid.flat, indices, strict=False):
        _draw(axes, example, 2, index, "gradcam", scales)
        axes.text(0.04, 0.9, str(index + 1), color="white", transform=axes.transAxes)
    for axes in grid.flat[len(indices) :]:
        axes.set_axis_off()
    figure.suptitle(example.title.replace("\n", ": "))
    _add_scale(figure, grid, "gradcam", scales)
    return figure


def three_views(examples: Sequence[Explained], scales: Scales) -> Figure:
    """A row for each example and a block for each method, through the peak of the CAM."""
    figure, grid = _grid(len(examples), len(VIEWS) * len(scales), 2.4 if len(scales) == 1 else 1.8)
    for row, example in zip(grid, (one.canonical() for one in examples), strict=True):
        peak = example.peak()
        panels = ((method, view) for method in scales for view in VIEWS)
        for axes, (method, view) in zip(row, panels, strict=True):
            _draw(axes, example, VIEWS[view], peak[VIEWS[view]], method, scales)
        row[0].set_ylabel(example.title)
    for axes, view in zip(grid[0], [*VIEWS] * len(scales), strict=True):
        axes.set_title(view)
    for block, method in zip(np.split(grid, len(scales), axis=1), scales, strict=True):
        _add_scale(figure, block, method, scales)
    return figure


def group_panels(background: Image, maps: Sequence[GroupMap]) -> Figure:
    """A row for each map. A t shows only where it is significant."""
    indices = Explained("", background, {}).spread_slices(GROUP_SLICES)
    figure, grid = _grid(len(maps), len(indices), 1.6)
    figure.set_figwidth(figure.get_figwidth() + 1.2)
    for row, one in zip(grid, maps, strict=True):
        values = resample(one.values, background.grid).data
        top = 2 * one.limit if one.limit else float(np.abs(one.values.data).max()) or 1.0
        scales = {"ig": ScalarMappable(Normalize(-top, top), "RdBu_r")}
        shown = Explained("", background, {"ig": values * (np.abs(values) > (one.limit or 0))})
        for axes, index in zip(row, indices, strict=True):
            _draw(axes, shown, 2, index, "ig", scales)
        row[0].set_ylabel(one.title.replace(": ", "\n"), fontsize=8)
        figure.colorbar(scales["ig"], ax=row, pad=0.01, aspect=12)
    return figure


def _grid(rows: int, columns: int, inches: float) -> tuple[Figure, np.ndarray]:
    figure = new_figure(inches * columns + 0.4, inches * rows + 1.1)
    return figure, figure.subplots(rows, columns, squeeze=False)


def _add_scale(figure: Figure, below: np.ndarray, method: str, scales: Scales) -> None:
    label = f"{METHODS[method]}, in {SCALE_LABEL.lower()}"
    figure.colorbar(
        scales[method], ax=below, location="bottom", label=label, shrink=0.7, aspect=40, pad=0.01
    )


def _draw(
    axes: Any, example: Explained, axis: int, index: int, method: str | None, scales: Scales
) -> None:
    extent = np.delete(example.volume.grid.spacing * example.volume.data.shape, axis) / 2
    picture = example.picture(axis, index, method, scales)
    axes.imshow(picture, extent=(-extent[0], extent[0], -extent[1], extent[1]))
    limits = -extent.max(), extent.max()
    axes.set(xticks=[], yticks=[], xlim=limits, ylim=limits, facecolor="black")
    for x, side in zip((0.04, 0.96), example.sides(axis), strict=True):
        axes.text(x, 0.5, side, color="white", ha="center", transform=axes.transAxes)
