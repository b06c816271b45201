"""Outlined sections to look at: of the volume, and of the mask on the head that it was cut from."""

from pathlib import Path

import nibabel as nib
import numpy as np
import PIL.Image
import SimpleITK as sitk

from swintcn.atomic import atomic
from swintcn.imaging.fingerprint import centred
from swintcn.imaging.geometry import Grid, Image, resample

TILE = 112  # pixels of 2 mm
HEAD_TILE = 220  # pixels of 1 mm
# The axis across each section of a head, and its distance in mm from the brain's centre.
HEAD_SECTIONS = ((2, -25), (2, 35), (1, -45), (1, 15), (0, -25), (0, 25))
MASK_COLOUR, TEMPLATE_COLOUR = (255, 176, 0), (0, 190, 255)


def draw_volume(volume: Image, template: Image | None, path: Path) -> None:
    volume, sections = volume.canonical(), []
    for axis in 2, 1, 0:
        grid = _plane(volume.grid, axis, TILE, 2.0)
        grey = _section(volume, grid)
        outlines = {MASK_COLOUR: grey > 0.03}
        outlines |= {TEMPLATE_COLOUR: _section(template, grid) > 0} if template else {}
        sections.append(_outlined(grey, outlines))
    _save(sections, path)


def draw_mask(head: Image, brain: Image, path: Path) -> None:
    """`brain` is cropped. The picture shows a face, so it never leaves the outdir in a page."""
    low = np.percentile(head.data[::4, ::4, ::4], 2)
    sections = []
    for axis, offset in HEAD_SECTIONS:
        grid = _plane(brain.grid, axis, HEAD_TILE, 1.0, offset)
        seen = resample(head, grid).data.squeeze().T[::-1] - low
        sections.append((seen, _section(brain, grid) > 0))
    inside = np.concatenate([seen[mask] for seen, mask in sections])
    white = 1.2 * np.percentile(inside, 98) if inside.size else head.data.max() - low
    _save([_outlined(seen / white, {MASK_COLOUR: mask}) for seen, mask in sections], path)


def draw_head(head: Image, path: Path) -> None:
    """Its middle axial and coronal sections, which show no profile."""
    low, high = np.percentile(head.data, [1, 99.5])
    sections = (_section(head, _plane(head.grid, axis, HEAD_TILE, 1.0)) for axis in (2, 1))
    _save([_outlined((one - low) / max(high - low, 1e-9), {}) for one in sections], path)


def _plane(space: Grid, axis: int, pixels: int, size: float, offset: float = 0) -> Grid:
    shape = tuple(1 if along == axis else pixels for along in range(3))
    grid = centred(space, shape, np.full(3, size))
    shift = nib.affines.from_matvec(np.eye(3), np.eye(3)[axis] * offset / size)
    return Grid(shape, grid.affine @ shift)


def _section(image: Image, grid: Grid) -> np.ndarray:
    return resample(image, grid, nearest=True).data.squeeze().T[::-1]


def _outlined(grey: np.ndarray, masks: dict[tuple[int, int, int], np.ndarray]) -> np.ndarray:
    picture = np.repeat((255 * grey.clip(0, 1)).astype(np.uint8)[..., None], 3, axis=2)
    for colour, mask in masks.items():
        filled = sitk.BinaryFillhole(sitk.GetImageFromArray(mask.astype(np.uint8)))
        picture[sitk.GetArrayFromImage(sitk.BinaryContour(filled)) > 0] = colour
    return picture


def _save(sections: list[np.ndarray], path: Path) -> None:
    with atomic(path) as partial:
        PIL.Image.fromarray(np.hstack(sections)).save(partial, compress_level=3)
