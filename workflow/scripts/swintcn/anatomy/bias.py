"""Evening out a brain's white matter. Aligned data meets no N4, and N4 leaves enough of a strong
field for dim white matter to pass as grey."""

from itertools import product

import numpy as np

from swintcn.anatomy.tissue import tissue_shares
from swintcn.errors import BadScanError
from swintcn.imaging.geometry import Image

# A more supple field follows the anatomy, and brightens cortex into white matter.
DEGREE, ROUNDS = 2, 4
SURELY_WHITE = 0.7
# A slice's own gain counts by half when it has this many sampled voxels of white matter.
SLICE_DOUBT = 25


def flattened(brain: Image, by_slice: bool = False) -> Image:
    """Divided by a smooth field; and `by_slice`, by a gain for each slice along the last axis,
    since pictures are often scaled one by one."""
    powers = [np.vander(np.linspace(-1, 1, n), DEGREE + 1, True) for n in brain.data.shape]
    terms = np.array([t for t in product(range(DEGREE + 1), repeat=3) if sum(t) <= DEGREE]).T
    # Every slice, but only a pixel in each 2 mm or so.
    step = max(1, round(2 / brain.grid.spacing[:2].max()))
    sample = brain.like(brain.data[::step, ::step])
    if not sample.data.any():
        raise BadScanError("not a brain: it is a line or a dot")
    sampled = [powers[0][::step], powers[1][::step], powers[2]]
    weights, gains = np.zeros((DEGREE + 1,) * 3), np.zeros(brain.data.shape[2])

    def divided(image: Image, along: list[np.ndarray]) -> Image:
        field = np.einsum("abc,xa,yb,zc->xyz", weights, *along, optimize=True) + gains
        # Far from any white matter a polynomial can run away.
        return image.like((image.data / np.exp(field.clip(-1, 1))).astype(np.float32))

    for _ in range(ROUNDS):
        at = np.nonzero(tissue_shares(divided(sample, sampled)).white.data > SURELY_WHITE)
        design = np.prod([p[i][:, t] for p, i, t in zip(sampled, at, terms, strict=True)], axis=0)
        seen = np.log(sample.data[at] / np.median(sample.data[at]))
        weights[tuple(terms)] = fit = np.linalg.lstsq(design, seen, rcond=1e-6)[0]
        if by_slice:
            sizes = np.bincount(at[2], minlength=len(gains))
            gains = np.bincount(at[2], seen - design @ fit, len(gains)) / (sizes + SLICE_DOUBT)
    return divided(brain, powers)
