"""What is compared between scans: the pattern of a brain's folds, and its outline."""

import nibabel as nib
import numpy as np
import SimpleITK as sitk

from swintcn.imaging.geometry import Grid, Image, resample, smoothed

SHAPE, MOST_MM = (36, 44, 12), (144, 176, 96)
GYRUS_MM = 4
INSIDE = 0.85  # the share of a voxel's surroundings that must be brain


def fingerprint(brain: Image, space: Grid, transform: sitk.Transform | None = None) -> np.ndarray:
    """Two coarse pictures at the centre of `space`, whose axes are canonical: detail at the scale
    of gyri, which differs between people and survives a new scan; and plain brightness."""
    extent = np.minimum(space.spacing * space.shape, MOST_MM)
    fine = tuple(2 * size for size in SHAPE)
    box = resample(brain, centred(space, fine, extent / fine), transform)
    tissue = box.data > box.data.mean() / 10
    around = smoothed(box.like(tissue), GYRUS_MM).data
    # The brain's edge and the ventricles' are strong and much the same in everyone.
    detail = box.data - smoothed(box, GYRUS_MM).data / np.maximum(around, 0.1)
    detail *= tissue & (around > INSIDE)
    strength = smoothed(box.like(np.abs(detail)), 2 * GYRUS_MM).data
    detail /= strength + 0.1 * np.abs(detail).mean() + 1e-12
    coarse = centred(space, SHAPE, extent / SHAPE)
    plain = box.data / max(box.data.max(), 1e-12)
    return np.stack([resample(box.like(data), coarse).data for data in (detail, plain)])


def centred(space: Grid, shape: tuple[int, ...], spacing: np.ndarray) -> Grid:
    centre = nib.affines.apply_affine(space.affine, (np.array(space.shape) - 1) / 2)
    axes = space.direction * spacing
    return Grid(shape, nib.affines.from_matvec(axes, centre - axes @ (np.array(shape) - 1) / 2))
