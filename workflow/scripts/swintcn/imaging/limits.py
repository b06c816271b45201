"""What counts as one 3D scan. Checked from headers, before any voxel is read."""

import math
from collections.abc import Sequence

import numpy as np

from swintcn.errors import BadScanError

MAX_VOXELS = 512**3
MAX_EXTENT_MM = 600
MIN_SLICES = 4


def checked_shape(shape: Sequence[int]) -> tuple[int, ...]:
    """The three spatial sizes; trailing axes of length 1 are dropped."""
    shape = [int(size) for size in shape]
    sizes = " x ".join(map(str, shape))
    if math.prod(shape[3:]) > 1:
        raise BadScanError(f"a 4D series ({sizes}), not one volume")
    if len(shape) < 3 or min(shape[:3]) < MIN_SLICES:
        raise BadScanError(f"not a volume: {sizes} has fewer than {MIN_SLICES} slices")
    if math.prod(shape) > MAX_VOXELS:
        raise BadScanError(f"too large: {sizes} voxels, and the limit is 512 x 512 x 512 in all")
    return tuple(shape[:3])


def check_affine(affine: np.ndarray, shape: Sequence[int]) -> None:
    if not np.isfinite(affine).all() or abs(np.linalg.det(affine[:3, :3])) < 1e-9:
        raise BadScanError("the header's geometry is degenerate")
    extent = (np.linalg.norm(affine[:3, :3], axis=0) * shape).max()
    if extent > MAX_EXTENT_MM:
        raise BadScanError(
            f"too large: {extent:.0f} mm across, and the limit is {MAX_EXTENT_MM} mm"
        )
