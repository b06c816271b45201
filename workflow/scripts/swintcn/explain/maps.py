"""Writing a scan's map as NIfTI, on its volume's grid and on its own."""

from pathlib import Path

import numpy as np
import SimpleITK as sitk
import torch

from swintcn.explain.listing import MapFiles
from swintcn.imaging.geometry import Grid, Image, affine_transform, resample, save
from swintcn.imaging.transforms import scan_to_template
from swintcn.scans import Brain, Volume
from swintcn.training.slices import to_volume_order


def write_map(slices: torch.Tensor, volume: Volume, folder: Path, method: str) -> MapFiles:
    image = Image(to_volume_order(slices), np.array(volume.grid.affine))
    stem = folder / f"{volume.name}_{method}"
    files = MapFiles(Path(f"{stem}.nii.gz"), Path(f"{stem}_native.nii.gz"))
    _save_compactly(image, files.map)
    _save_compactly(in_scan_space(image, volume.brain), files.native_map)
    return files


def in_scan_space(image: Image, brain: Brain) -> Image:
    """On the voxels of the user's own file, whose affine may be sheared."""
    grid, to_template = Grid.of(brain.grid), scan_to_template(brain.placement)
    from_voxels = sitk.CompositeTransform([to_template, affine_transform(grid.affine)])
    return Image(resample(image, Grid(grid.shape, np.eye(4)), from_voxels).data, grid.affine)


def _save_compactly(image: Image, path: Path) -> None:
    # 16 bits with a scale: a third of the size of floats, and finer than the maps are accurate.
    slope = float(np.abs(image.data).max()) / np.iinfo(np.int16).max or 1.0
    save(image.like(np.round(image.data / slope).astype(np.int16)), path, slope)
