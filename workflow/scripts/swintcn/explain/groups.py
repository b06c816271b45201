"""Maps of a whole cohort on a coarse grid: where patients differ from controls, what goes with a
model's output, and whether the folds' maps agree."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations

import nibabel as nib
import numpy as np
from scipy.ndimage import gaussian_filter

from swintcn.imaging.geometry import Grid, Image, correlation

BLOCK, MOST_SLABS, BLUR_MM = 4, 32, 3
PERMUTATIONS, AT_ONCE, ALPHA = 999, 100, 0.05
IN_BRAIN = 0.2  # of the mean volume


def coarse(image: Image) -> Image:
    """Of an image on a volume's grid."""
    depth = -(-image.data.shape[2] // MOST_SLABS)
    side, slabs = image.data.shape[0] // BLOCK, image.data.shape[2] // depth
    blocks = image.data[..., : slabs * depth].reshape(side, BLOCK, side, BLOCK, slabs, depth)
    zoom = np.array([BLOCK, BLOCK, depth])
    affine = image.affine @ nib.affines.from_matvec(np.diag(zoom), (zoom - 1) / 2)
    spacing = Grid((), affine).spacing
    return Image(gaussian_filter(blocks.mean(axis=(1, 3, 5)), BLUR_MM / spacing), affine)


@dataclass(frozen=True)
class Space:
    """The voxels of the cohort's mean brain."""

    mean: Image

    @property
    def inside(self) -> np.ndarray:
        return self.mean.data > IN_BRAIN

    def rows(self, images: Iterable[Image]) -> np.ndarray:
        inside = self.inside
        return np.array([coarse(image).data[inside] for image in images], np.float32)

    def image(self, values: np.ndarray) -> Image:
        data = np.zeros(self.mean.data.shape, np.float32)
        data[self.inside] = values
        return self.mean.like(data)


def t_test(
    rows: np.ndarray, outcome: np.ndarray, covariates: np.ndarray, seed: int
) -> tuple[np.ndarray, float]:
    """Each voxel's t for the `outcome`, beyond the covariates; and the size of t that chance
    passes anywhere in the brain only once in twenty, from permutations of the outcome."""
    design = np.c_[np.ones(len(rows)), covariates]
    fitted = np.linalg.pinv(design, 1e-8)
    freedom = max(len(rows) - np.linalg.matrix_rank(design, 1e-6) - 1, 1)

    def unit(columns: np.ndarray) -> np.ndarray:
        rest = (columns - design @ (fitted @ columns)).astype(np.float32)
        length = np.linalg.norm(rest, axis=0)
        return rest / np.where(length > 1e-5, length, np.inf)

    def t_of(r: np.ndarray) -> np.ndarray:
        return r * np.sqrt(freedom / np.maximum(1 - np.square(r), 1e-6))

    voxels, observed, rng = unit(rows), unit(outcome[:, None]), np.random.default_rng(seed)
    dealt = unit(rng.permuted(np.repeat(observed, PERMUTATIONS, axis=1), axis=0)).T
    pieces = (dealt[start : start + AT_ONCE] for start in range(0, PERMUTATIONS, AT_ONCE))
    largest = np.concatenate([np.abs(piece @ voxels).max(axis=1) for piece in pieces])
    limit = np.sort(largest)[-int(ALPHA * (PERMUTATIONS + 1))]
    return t_of(observed[:, 0] @ voxels), float(t_of(limit))


def pattern(rows: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    """How each voxel changes with a standard deviation of the output (Haufe et al. 2014). A model's
    own weights also cancel noise, so they can be large where nothing changes."""
    return (outputs - outputs.mean()) @ rows / (len(rows) * max(outputs.std(), 1e-12))


def fold_agreement(rows: np.ndarray, folds: Sequence[int]) -> float:
    """The mean correlation between two folds' mean maps."""
    means = [rows[np.equal(folds, fold)].mean(axis=0) for fold in set(folds)]
    pairs = [correlation(*pair) for pair in combinations(means, 2)]
    return float(np.mean(pairs)) if pairs else float("nan")
