"""The anatomy of one scan: its maps, volumes and picture, and coarse maps for the models."""

from functools import cache
from pathlib import Path

import numpy as np

from swintcn.anatomy import territories
from swintcn.anatomy.bias import flattened
from swintcn.anatomy.fit import TemplateFit
from swintcn.anatomy.picture import draw_labels, draw_tissues
from swintcn.anatomy.regions import INTRACRANIAL, SIDED, TISSUE_COLUMNS
from swintcn.anatomy.tissue import Tissues, tissue_shares
from swintcn.atomic import atomic
from swintcn.imaging.geometry import Grid, Image, load, resample, save
from swintcn.imaging.intensity import white_level
from swintcn.imaging.register import affine_to_mni
from swintcn.imaging.volume import AXES, plane_grid
from swintcn.scans import Anatomy, Brain, TissueFiles
from swintcn.settings import Measuring

# Of white matter's brightness. Below it lies JPEG's noise around an aligned brain, not CSF.
DARKEST = 0.04
NOISE_MM = 0.6
# The grid of a model's map. A slab can afford a finer one than a whole brain.
FINEST_MM, MOST_VOXELS = 2, 150_000
TEMPLATE_MM, TEMPLATE_BLUR_MM = 4, 3
TYPICAL_ML = 1500


def measure_anatomy(scan: Brain, prefix: Path, settings: Measuring) -> Anatomy:
    brain, picture = load(scan.path), Path(f"{prefix}.png")
    ml, labels, modulated, coarse = {INTRACRANIAL: scan.ml}, None, None, {}
    if scan.placement:
        matrix = np.array(scan.placement.matrix) if settings.is_in_mni else affine_to_mni(brain)
        tissues = tissue_shares(_denoised(even := flattened(brain)))
        whole, fine = (
            TemplateFit(own, even, tissues, matrix)
            for own in (territories.whole_brain(), territories.medial_temporal())
        )
        sizes = (whole.millilitres() + fine.millilitres()).tolist()
        ml |= {f"{name}_ml": size for (name, _), size in zip(SIDED, sizes, strict=True)}
        numbers = brain.like(np.where(near := fine.labels(), near, whole.labels()))
        save(numbers, labels := Path(f"{prefix}.labels.nii.gz"))
        draw_labels(even, numbers, matrix, picture)
        modulated = _save_maps(whole.modulated, f"{prefix}.modulated_", np.uint16, 1000)
        maps = {"csf": symmetric(load(modulated.csf)), "white": symmetric(load(modulated.white))}
        coarse = {name: _on_template(own) * (TYPICAL_ML / scan.ml) for name, own in maps.items()}
        grey = _on_template(whole.modulated.grey) * (TYPICAL_ML / scan.ml)
    else:
        assert settings.axis
        planes = plane_grid(brain.grid, np.zeros(3), np.array(brain.data.shape) - 1, settings.axis)
        even = flattened(_stacked(brain, settings.axis), by_slice=True)
        tissues = tissue_shares(even)
        draw_tissues(even, tissues, picture)
        spacing = max(FINEST_MM, np.cbrt(np.prod(planes.spacing * planes.shape) / MOST_VOXELS))
        grey = resample(_blurred(tissues.grey, spacing / 2), planes.with_spacing(spacing)).data
    voxel_ml = np.prod(brain.grid.spacing) / 1000
    for column, tissue in zip(TISSUE_COLUMNS, tissues, strict=True):
        ml[column] = float(tissue.data.sum(dtype=float) * voxel_ml)
    with atomic(features := Path(f"{prefix}.npz")) as partial:
        np.savez(partial, allow_pickle=False, grey=grey.astype(np.float16), **coarse)
    own = _save_maps(tissues, f"{prefix}.", np.uint8, 255)
    rounded = {column: round(size, 3) for column, size in ml.items()}
    return Anatomy(scan.name, rounded, own, modulated, labels, features, picture)


def _denoised(brain: Image) -> Image:
    """Within its mask, so that the edge does not darken."""
    inside = brain.data > 0
    total, weight = (_blurred(brain.like(a), NOISE_MM).data for a in (brain.data, inside))
    return brain.like(np.divide(total, weight, out=np.zeros_like(total), where=inside))


def _stacked(brain: Image, axis: str) -> Image:
    """With its slices along the last axis, and nothing outside the brain."""
    order = AXES[axis]
    data = brain.data.transpose(order)
    return Image(data * (data > DARKEST * white_level(data)), brain.affine[:, [*order, 3]])


def symmetric(modulated: Image) -> Image:
    """The mean of both sides, which halves the noise. Grey matter and volumes keep them apart."""
    mirrored = Image(modulated.data, np.diag([-1, 1, 1, 1]) @ modulated.affine)
    return modulated.like((modulated.data + resample(mirrored, modulated.grid).data) / 2)


def _on_template(modulated: Image) -> np.ndarray:
    grid, inside = _coarse_template()
    return resample(_blurred(modulated, TEMPLATE_BLUR_MM), grid).data[inside]


@cache
def _coarse_template() -> tuple[Grid, np.ndarray]:
    template = territories.whole_brain().template
    grid = template.grid.with_spacing(TEMPLATE_MM)
    return grid, resample(template, grid).data > 1


def _blurred(image: Image, millimetres: float) -> Image:
    """Not ITK's filter, which refuses a slab of under four slices."""
    from scipy.ndimage import gaussian_filter

    return image.like(gaussian_filter(image.data, millimetres / image.grid.spacing, output="f4"))


def _save_maps(tissues: Tissues, start: str, kind: type[np.integer], steps: int) -> TissueFiles:
    files = [Path(f"{start}{name}.nii.gz") for name in Tissues._fields]
    for tissue, path in zip(tissues, files, strict=True):
        stored = np.round(tissue.data * steps).clip(0, np.iinfo(kind).max).astype(kind)
        save(tissue.like(stored).canonical(), path, slope=1 / steps)
    return TissueFiles(*files)
