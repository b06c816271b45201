"""Stacks of JPEG or PNG slices."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import PIL.Image

from swintcn.errors import BadScanError
from swintcn.imaging.geometry import correlation

# In aligned 1 mm slabs, fine detail correlates above 0.8 between one person's neighbouring slices
# and below 0.55 across people. Thicker slices correlate less, so a break is relative to the stack.
BREAK_SHARE = 0.7
MIN_SLICE_FILL = 0.1
MIN_COARSE_CONTINUITY = 0.5


def stack_shape(paths: Sequence[str]) -> tuple[int, int, int]:
    with PIL.Image.open(paths[0]) as picture:
        return *picture.size, len(paths)


def read_stack(paths: Sequence[str]) -> np.ndarray:
    """The pictures as an array of columns, rows and slices."""
    stack = np.empty(stack_shape(paths), np.float32, order="F")
    for index, path in enumerate(paths):
        with PIL.Image.open(path) as picture:
            if picture.size != stack.shape[:2]:
                raise BadScanError(f"the pictures differ in size: {path}")
            stack[..., index] = np.asarray(picture.convert("F")).T
    _check_continuity(stack, paths)
    return stack


def _check_continuity(stack: np.ndarray, paths: Sequence[str]) -> None:
    from scipy.ndimage import gaussian_filter

    filled = (stack > 0.1 * stack.max()).mean(axis=(0, 1))
    # The first and last slices through a head are nearly empty, and change fast.
    pairs = [
        pair
        for pair in pairwise(range(len(paths)))
        if filled[list(pair)].min() > max(MIN_SLICE_FILL, 0.6 * filled.max())
    ]
    if not pairs:
        return
    detail = stack - gaussian_filter(stack, 3, axes=(0, 1))
    coarse, fine = (
        np.array([correlation(array[..., a], array[..., b]) for a, b in pairs])
        for array in (stack, detail)
    )
    if np.median(coarse) < MIN_COARSE_CONTINUITY:
        raise BadScanError("the pictures are not neighbouring slices of one head")
    if np.median(fine) > BREAK_SHARE and fine.min() < BREAK_SHARE * np.median(fine):
        before, after = pairs[fine.argmin()]
        raise BadScanError(
            f"the stack is not continuous: between {paths[before]} and {paths[after]}, "
            "a slice is missing, out of order or another person's"
        )
