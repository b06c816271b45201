"""The brightness of white matter: the one level that T1 scans share, however they were stripped."""

import numpy as np

# Of the brain's inner half, which is mostly white matter, and holds no scalp that a mask left on.
WHITE_PERCENTILE = 85
DEPTH_PIXELS = 31


def white_level(data: np.ndarray) -> float:
    """`data` is a stack of slices along its last axis, zero or nearly so outside the brain."""
    return float(np.percentile(data[inner_half(data)], WHITE_PERCENTILE))


def inner_half(data: np.ndarray) -> np.ndarray:
    """The tissue that has most tissue around it within its slice, so that a slab has one too."""
    from scipy.ndimage import uniform_filter

    # The mean of a mostly empty picture lies below every tissue, and above JPEG's noise.
    tissue = data > data.mean() / 2
    depth = uniform_filter(tissue.astype(np.float32), (DEPTH_PIXELS, DEPTH_PIXELS, 1))
    return tissue & (depth >= np.median(depth[tissue]) - 1e-4)
