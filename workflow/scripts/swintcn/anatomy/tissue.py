"""The share of CSF, grey matter and white matter in each voxel of a T1 brain."""

from typing import NamedTuple

import numpy as np

from swintcn.imaging.geometry import Image
from swintcn.imaging.intensity import white_level

# As shares of white matter's brightness.
FIRST_CENTRES = (0.3, 0.65, 0.95)
BRIGHTEST = 1.25  # above it lie vessels and fat, which must not draw a centre away
# Where in its cluster each centre lies. A young brain has so little pure CSF that the median would
# climb into grey matter, and take the hippocampus with it.
QUANTILES = (0.25, 0.5, 0.5)
BINS = 256
# Of the step between two centres. Within it a voxel is pure, or noise alone would turn a fifth of
# grey matter into its neighbours.
PURE_WITHIN = 0.25


class Tissues(NamedTuple):
    """They sum to 1 inside the brain's mask, and to 0 outside."""

    csf: Image
    grey: Image
    white: Image


def tissue_shares(brain: Image) -> Tissues:
    """Three centres of brightness by k-medians; a voxel between two is a linear mix of them.

    `brain` is zero outside its mask.
    """
    inside = brain.data > 0
    values = brain.data[inside] / white_level(brain.data)
    centres = _centres(values)
    margins = PURE_WITHIN * np.diff(centres)
    knots = np.c_[centres[:-1] + margins, centres[1:] - margins].ravel()
    shares = np.zeros((3, *brain.data.shape), np.float32)
    for share, pure in zip(shares, np.eye(3)[:, [0, 1, 1, 2]], strict=True):
        share[inside] = np.interp(values, knots, pure)
    return Tissues(*map(brain.like, shares))


def _centres(values: np.ndarray) -> np.ndarray:
    """On the histogram, which is a thousand times smaller than the voxels."""
    counts, edges = np.histogram(values, BINS, (0, BRIGHTEST))
    below, centres = np.r_[0, np.cumsum(counts)], np.array(FIRST_CENTRES)
    for _ in range(100):
        between = np.array([0, *(centres[1:] + centres[:-1]) / 2, BRIGHTEST])
        bounds = np.interp(between, edges, below)
        centres[:] = np.interp(bounds[:-1] + np.diff(bounds) * QUANTILES, below, edges)
    return centres
