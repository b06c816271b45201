"""The model's input: 224 x 224 slices at 1 mm, each the average of a slab, scaled to 0..1."""

from pathlib import Path

import nibabel as nib
import numpy as np
import SimpleITK as sitk

from swintcn.atomic import atomic
from swintcn.errors import BadScanError
from swintcn.formats import SIDE
from swintcn.imaging.fingerprint import fingerprint
from swintcn.imaging.geometry import (
    Grid,
    Image,
    affine_transform,
    bounding_box,
    load,
    resample,
    save,
)
from swintcn.imaging.intensity import white_level
from swintcn.imaging.template import load_template
from swintcn.imaging.thumbnails import draw_volume
from swintcn.imaging.transforms import template_to_scan
from swintcn.scans import Brain, Volume
from swintcn.settings import Scaling, Slicing

WHITE_MATTER_VALUE = 0.8
MAX_SHARE_CUT_OFF = 0.02
# Of the right, anterior and superior axes: a slice's columns, its rows, and the slice axis.
AXES = {"axial": [0, 1, 2], "coronal": [0, 2, 1], "sagittal": [1, 2, 0]}


def make_volume(
    scan: Brain,
    prefix: Path,
    slicing: Slicing,
    template: Path | None,
    scaling: Scaling = "white_matter",
) -> Volume:
    brain = load(scan.path)
    target = load_template(template) if scan.placement else None
    if target:
        planes = plane_grid(target.grid, *bounding_box(target.data > 0), slicing.axis)
    else:
        planes = plane_grid(brain.grid, np.zeros(3), np.array(brain.data.shape) - 1, slicing.axis)
        _check_fits(brain, slicing.axis)
    volume = slab_volume(brain, planes, slicing.slices, template_to_scan(scan.placement))
    path = Path(f"{prefix}.nii.gz")
    save(volume.like(_to_bytes(volume.data, scaling)), path, slope=1 / 255)
    draw_volume(load(path), target, tile := Path(f"{prefix}.png"))
    # Before any warp, which would bend one person's folds towards everyone's.
    affine = affine_transform(scan.placement.matrix) if scan.placement else None
    marks = fingerprint(brain, (target.cropped(0) if target else brain).grid, affine)
    with atomic(stored := Path(f"{prefix}.npy")) as partial:
        np.save(partial, marks.astype(np.float16))
    return Volume(scan.name, scan, path, volume.grid.stored(), tile, stored)


def plane_grid(grid: Grid, first: np.ndarray, last: np.ndarray, axis: str) -> Grid:
    """The planes of `grid` from index `first` to `last`, each 224 mm square at 1 mm."""
    order = AXES[axis]
    steps = 1 / grid.spacing
    # Rounded, so that 1 mm data is copied and not blurred by half a voxel.
    start = np.round((first + last - (SIDE - 1) * steps) / 2)
    start[order[2]], steps[order[2]] = first[order[2]], 1
    affine = grid.affine @ nib.affines.from_matvec(np.diag(steps)[:, order], start)
    return Grid((SIDE, SIDE, int(last[order[2]] - first[order[2]]) + 1), affine)


def slab_volume(
    brain: Image, planes: Grid, slices: int, transform: sitk.Transform | None = None
) -> Image:
    """Interpolate once onto the planes, then average them into equal slabs."""
    count = planes.shape[2]
    edges = np.arange(slices + 1) * count / slices
    plane = np.arange(count)[:, None]
    overlap = np.clip(np.minimum(plane + 1, edges[1:]) - np.maximum(plane, edges[:-1]), 0, None)
    weights = (overlap / overlap.sum(axis=0)).astype(np.float32)
    data = np.tensordot(weights, resample(brain, planes, transform).data.T, (0, 0)).T
    thickness = count / slices
    to_slabs = nib.affines.from_matvec(np.diag([1, 1, thickness]), [0, 0, (thickness - 1) / 2])
    return Image(data, planes.affine @ to_slabs)


def _check_fits(brain: Image, axis: str) -> None:
    tissue = brain.data > brain.data.mean()
    for along in AXES[axis][:2]:
        profile = tissue.sum(axis=tuple({0, 1, 2} - {along}))
        offset = (np.arange(len(profile)) - (len(profile) - 1) / 2) * brain.grid.spacing[along]
        if profile[np.abs(offset) > SIDE / 2].sum() > MAX_SHARE_CUT_OFF * profile.sum():
            raise BadScanError(f"the brain does not fit the {SIDE} mm at the centre of its grid")


def _to_bytes(data: np.ndarray, scaling: Scaling) -> np.ndarray:
    if not data.any():
        raise BadScanError("registration left no brain inside the volume")
    if scaling == "brightest":
        white = float(np.percentile(data[data > data.mean()], 99.5))
    else:
        white = white_level(data) / WHITE_MATTER_VALUE
    return np.round(np.clip(data / white, 0, 1) * 255).astype(np.uint8)
