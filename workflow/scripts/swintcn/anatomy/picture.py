"""A scan's labels or tissues on the scan itself, in sections that show no face."""

from pathlib import Path

import nibabel as nib
import numpy as np
import PIL.Image
import SimpleITK as sitk

from swintcn.anatomy.regions import SIDED
from swintcn.anatomy.tissue import Tissues
from swintcn.atomic import atomic
from swintcn.imaging.geometry import Grid, Image, affine_transform, resample
from swintcn.imaging.intensity import white_level

SIDE, OPACITY = 200, 0.45  # pixels of 1 mm
# Okabe and Ito's palette. The legend is in report/templates/parts.html.j2.
COLOURS = {
    "hippocampus": (240, 228, 66),
    "amygdala": (213, 94, 0),
    "temporal_horn": (86, 180, 233),
    "lateral_ventricle": (0, 114, 178),
    "entorhinal_cortex": (204, 121, 167),
    "parahippocampal_cortex": (204, 121, 167),
}
OTHERS = (0, 158, 115)
# In MNI space, the axis across each section and its centre: through the hippocampus's body, the
# amygdala and the ventricles.
SECTIONS = ((1, (0, -22, 5)), (1, (0, -5, 5)), (2, (0, -18, 14)))


def draw_labels(brain: Image, labels: Image, matrix: np.ndarray, path: Path) -> None:
    palette = np.array([OTHERS, *(COLOURS.get(region.name, OTHERS) for _, region in SIDED)])
    to_scan, scaled, panels = affine_transform(matrix), _scaled(brain), []
    for axis, centre in SECTIONS:
        grid = _plane(axis, np.array(centre))
        numbers = _section(labels, grid, to_scan, nearest=True).astype(int)
        panels.append(_tinted(_section(scaled, grid, to_scan), palette[numbers], numbers > 0))
    _save(panels, path)


def draw_tissues(brain: Image, tissues: Tissues, path: Path) -> None:
    """The middle slice along the last axis, bare and tinted."""
    middle = np.array(brain.data.shape) // 2
    # Never sagittal, which would show a face that was left on.
    axis = int(np.abs(brain.affine[:3, 2]).argmax()) or 2
    grid = _plane(axis, nib.affines.apply_affine(brain.affine, middle))
    grey = _section(_scaled(brain), grid)
    csf, cortex = (_section(tissue, grid) for tissue in (tissues.csf, tissues.grey))
    tint = np.where((csf > cortex)[..., None], COLOURS["lateral_ventricle"], OTHERS)
    _save([_tinted(grey, tint, 0 * grey), _tinted(grey, tint, csf + cortex)], path)


def _scaled(brain: Image) -> Image:
    return brain.like(np.minimum(220 * brain.data / white_level(brain.data), 255))


def _plane(axis: int, centre: np.ndarray) -> Grid:
    shape = np.where(np.arange(3) == axis, 1, SIDE)
    return Grid(tuple(shape), nib.affines.from_matvec(np.eye(3), centre - shape // 2))


def _section(
    image: Image, grid: Grid, transform: sitk.Transform | None = None, nearest: bool = False
) -> np.ndarray:
    return resample(image, grid, transform, nearest).data.squeeze().T[::-1]


def _tinted(grey: np.ndarray, tint: np.ndarray, strength: np.ndarray) -> np.ndarray:
    share = OPACITY * strength[..., None]
    return (grey[..., None] * (1 - share) + tint * share).astype(np.uint8)


def _save(panels: list[np.ndarray], path: Path) -> None:
    with atomic(path) as partial:
        PIL.Image.fromarray(np.hstack(panels)).save(partial)
