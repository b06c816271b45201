"""Flaws of acquisition: those that can be mended before stripping, and scores of the others."""

import numpy as np
from scipy import ndimage

from swintcn.imaging.geometry import Image, resample

# No tissue is this many times brighter than the brightest thousandth of a scan.
SPIKE = 2.0
# Air whose noise spans this share of the scan's range comes from a ratio image, such as MP2RAGE's.
NOISY_AIR = 0.15
AIR_DIMMING = 0.08
GHOST_VOXEL_MM = 3
SCALP_MM = 21  # from the brain
FEWEST_AIR_VOXELS = 100
BLANKED = 0.85  # of all beyond the scalp; the rest may be the neck
_CORNERS = np.ix_(*[np.r_[:4, -4:0]] * 3)


def without_spikes(image: Image) -> Image:
    """A hot voxel would otherwise set the scale of every later step."""
    sample = image.data[::2, ::2, ::2]
    if sample.min() == sample.max():
        return image
    low, top = np.percentile(sample, 1), np.percentile(sample[sample > sample.min()], 99.9)
    hot = np.nonzero(image.data - low > SPIKE * (top - low))
    if not hot[0].size:
        return image
    steps = np.concatenate([np.eye(3, dtype=int), -np.eye(3, dtype=int)])
    around = (np.transpose(hot) + steps[:, None]).clip(0, np.array(image.data.shape) - 1)
    data = image.data.copy(order="K")
    data[hot] = np.median(data[tuple(around.T)], axis=1)
    return image.like(data)


def has_bright_air(head: Image) -> bool:
    low, high = np.percentile(head.data[::3, ::3, ::3], [1, 99])
    return np.median(np.abs(np.diff(head.data[_CORNERS], axis=0))) > NOISY_AIR * (high - low)


def with_dark_air(head: Image) -> Image:
    """Dim whatever is as rough as the corners."""
    data = head.data - np.float32(np.percentile(head.data[::3, ::3, ::3], 1))
    # An edge is rough across itself only, and noise in every direction.
    steps = (np.abs(ndimage.correlate1d(data, [-1, 2, -1], axis)) for axis in range(3))
    rough = np.min([ndimage.uniform_filter(step, 5) for step in steps], axis=0)
    return head.like(np.where(rough > np.median(rough[_CORNERS]) / 2, AIR_DIMMING * data, data))


def motion_score(head: Image, brain: Image) -> float | None:
    """Ghosts, as a share of the brain's brightness. Movement smears a head along the direction of
    phase encoding, which brightens the air on both sides of it; a neck or a face is on one side.
    None where the air was blanked or cropped away."""
    grid = head.grid.with_spacing(GHOST_VOXEL_MM)
    signal = resample(head, grid, nearest=True).data
    inside = resample(brain, grid, nearest=True).data > 0
    far = ndimage.distance_transform_edt(~inside, sampling=GHOST_VOXEL_MM) > SCALP_MM
    if far.sum() < FEWEST_AIR_VOXELS:
        return None
    air = brightest = np.percentile(signal[far], 25)
    for axis in range(3):
        passed = np.logical_or.accumulate(inside, axis)
        sides = far & passed, far & ~passed & inside.any(axis, keepdims=True)
        if min(side.sum() for side in sides) >= FEWEST_AIR_VOXELS:
            brightest = max(brightest, min(np.median(signal[side]) for side in sides))
    if brightest == air and np.mean(signal[far] == air) > BLANKED:
        return None
    return float((brightest - air) / max(np.median(signal[inside]) - air, 1e-9))


def noise_score(brain: Image) -> float:
    """The noise's standard deviation in the brighter tissue, as a share of its brightness."""
    data = brain.data
    # In each 2 x 2 x 2 block, this alternating sum cancels any edge along an axis.
    detail = np.diff(np.diff(np.diff(data, axis=0), axis=1), axis=2)[::2, ::2, ::2] / np.sqrt(8)
    level = ndimage.minimum_filter(data, 2)[1::2, 1::2, 1::2]
    if not level.any():
        return 0.0
    bright = level >= np.median(level[level > 0])
    return float(1.4826 * np.median(np.abs(detail[bright]) / level[bright]))
