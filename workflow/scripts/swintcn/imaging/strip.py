"""The first step for every scan: read it, and keep only the brain."""

import warnings
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from swintcn.errors import BadScanError
from swintcn.imaging.artefacts import (
    has_bright_air,
    motion_score,
    noise_score,
    with_dark_air,
    without_spikes,
)
from swintcn.imaging.geometry import Image, correlation, save
from swintcn.imaging.read import read_scan
from swintcn.imaging.thumbnails import draw_mask
from swintcn.scans import Brain, Source
from swintcn.settings import State

# Neighbouring voxels of any anatomy correlate far above this; those of noise do not.
MIN_SMOOTHNESS = 0.2
# Beyond these the scan is not worth registering; quality control applies the finer limits.
BRAIN_ML = (200, 4000)
CROP_MARGIN = 4


def extract_brain(scan: Source, prefix: Path, state: State) -> Brain:
    image, grid = read_scan(scan)
    image, is_ratio = without_spikes(image), state == "raw" and has_bright_air(image)
    image = with_dark_air(image) if is_ratio else image
    middle = image.data[..., image.data.shape[2] // 4 :: 4]
    if correlation(middle[1:], middle[:-1]) < MIN_SMOOTHNESS:
        raise BadScanError("not a brain: the image is noise")
    brain = skull_strip(image) if state == "raw" else _zero_background(image)
    inside = brain.data > 0.02 * np.percentile(brain.data[brain.data > 0], 99)
    if state == "stripped":
        from scipy.ndimage import binary_fill_holes

        # Ventricles that another tool set to zero are not a smaller brain.
        inside = binary_fill_holes(inside)
        brain = _positive_inside(brain, inside)
    brain_ml = float(inside.sum() * np.prod(brain.grid.spacing) / 1000)
    if state != "aligned":
        if not BRAIN_ML[0] <= brain_ml <= BRAIN_ML[1]:
            raise BadScanError(f"not a {state} brain scan: found {brain_ml:.0f} ml of brain")
        brain = brain.cropped(CROP_MARGIN)
    path = Path(f"{prefix}.nii.gz")
    save(brain, path)
    found = Brain(scan.name, path, brain_ml, grid.stored(), noise=noise_score(brain))
    if state != "raw":
        return found
    draw_mask(image, brain, picture := Path(f"{prefix}.png"))
    # A ratio image's air holds no ghosts to measure.
    return replace(found, motion=None if is_ratio else motion_score(image, brain), mask=picture)


def skull_strip(head: Image) -> Image:
    """Mask with deepbet. Its `run_bet` skips files in silence, so its steps are called here."""
    network = _deepbet()
    try:
        mask = network.postprocess(network.run_model(head.data.copy()) > 0.5)
    except AssertionError, ValueError:
        raise BadScanError("not a brain: skull stripping found none") from None
    return _positive_inside(head, mask)


@cache
def _deepbet() -> Any:
    from deepbet.bet import BrainExtraction

    with warnings.catch_warnings(category=FutureWarning, action="ignore"):
        # Always on the CPU, so that the volumes do not depend on the hardware.
        return BrainExtraction(no_gpu=True)


def _zero_background(image: Image) -> Image:
    """Stripped files mostly have a flat background, but not always at zero or at the bottom."""
    background = np.median(image.data[np.ix_(*[[0, -1]] * 3)])
    inside = image.data != background
    if inside.mean() > 0.95:  # the corners are noise or tissue, and say nothing
        background = min(np.percentile(image.data, 1), 0)
    elif (image.data[inside] < background).mean() > 0.1:  # z-scored
        return _positive_inside(image, inside)
    brain = np.maximum(image.data - background, 0)
    if not brain.any():
        raise BadScanError("not a brain: nothing is brighter than the background")
    return image.like(brain)


def _positive_inside(image: Image, mask: np.ndarray) -> Image:
    """Zero outside the mask and above zero inside it, so that the brain carries its own mask."""
    values = image.data[mask]
    if not values.size or values.min() == values.max():
        raise BadScanError("not a brain: skull stripping found no anatomy")
    brain = np.zeros_like(image.data)
    values -= min(float(np.percentile(values, 0.1)), 0)
    brain[mask] = np.maximum(values, 1e-4 * values.max())
    return image.like(brain)
