"""Means of volumes and maps, and the unit in which maps are shown."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from swintcn.imaging.geometry import Image, load

BRAIN = 0.05  # the least brightness of one, also in a mean of many


def unit_of(maps: Sequence[np.ndarray], volumes: Sequence[np.ndarray]) -> float:
    """The mean magnitude in the brains. Maps that are shown together share it, so that a control's
    faint one stays faint."""
    means = [np.abs(one[volume > BRAIN]).mean() for one, volume in zip(maps, volumes, strict=True)]
    return float(np.mean(means)) or 1.0


def mean_of(paths: Sequence[Path]) -> Image:
    first = load(paths[0])
    return first.like(sum((load(path).data for path in paths[1:]), first.data) / len(paths))
