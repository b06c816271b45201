"""Reading a user's scan, in any supported format, with its true geometry."""

import struct
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
import PIL.Image

from swintcn.atomic import PathLike
from swintcn.errors import BadScanError
from swintcn.formats import is_picture, is_volume, other_half, volume_paths
from swintcn.imaging import dicom, pictures
from swintcn.imaging.geometry import Grid, Image
from swintcn.imaging.headers import get_header_affine, load_volume
from swintcn.imaging.limits import check_affine, checked_shape
from swintcn.scans import Source

MAX_SHEAR = 2e-3

_DAMAGE = (
    nib.filebasedimages.ImageFileError,
    nib.spatialimages.HeaderDataError,
    nib.wrapstruct.WrapStructError,
    nib.freesurfer.mghformat.MGHError,
    PIL.Image.DecompressionBombError,
    struct.error,
    zlib.error,
    EOFError,
    KeyError,
    NotImplementedError,
    OSError,
    TypeError,
    ValueError,
)


Opened = tuple[Grid, Callable[[], Any]]  # and a function that reads the voxels


def read_grid(source: Source) -> Grid:
    """Check a scan's headers alone."""
    with _damage_excludes():
        return _open(source)[0]


def read_scan(source: Source) -> tuple[Image, Grid]:
    """The scan as finite float32 voxels on canonical, orthogonal axes, and the file's own grid."""
    return _read(source, _open)


def read_reference(path: PathLike) -> Image:
    """A template or an atlas, which is always a volume file."""
    source = Source("", tuple(map(Path, volume_paths(path))), state="aligned")
    return _read(source, _open_volume)[0]


def _read(source: Source, open_files: Callable[[Source], Opened]) -> tuple[Image, Grid]:
    with _damage_excludes():
        grid, read_voxels = open_files(source)
        data = np.array(read_voxels(), np.float32).reshape(grid.shape)
    np.nan_to_num(data, copy=False, nan=0, posinf=0, neginf=0)
    if data.min() == data.max():
        raise BadScanError("empty: every voxel has the same value")
    image = Image(data, grid.affine).canonical()
    if np.abs(grid.direction - grid.affine[:3, :3] / grid.spacing).max() > MAX_SHEAR:
        image = _without_shear(image)
    return image, grid


@contextmanager
def _damage_excludes() -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        # An errno comes from the system (a lost mount, a full disk) and says nothing of the scan.
        if getattr(error, "errno", None):
            raise
        raise BadScanError(f"unreadable or truncated: {' '.join(str(error).split())}") from None


def _open(source: Source) -> Opened:
    paths = list(map(str, source.paths))
    if is_volume(paths[0]):
        return _open_volume(source)
    if is_picture(paths[0]):
        grid = _checked(pictures.stack_shape(paths), _stated_affine(source, (1, 1, 1)))
        return grid, lambda: pictures.read_stack(paths)
    return _opened(dicom.read_series(source.paths, source.named_file), source)


def _open_volume(source: Source) -> Opened:
    if (other := other_half(str(source.paths[0]))) and Path(other) not in source.paths:
        raise BadScanError(f"half of the pair of files is missing: {other}")
    return _opened(load_volume(source.paths[0]), source)


def _opened(file: Any, source: Source) -> Opened:
    shape = checked_shape(file.shape)
    if file.get_data_dtype().kind not in "uif":
        raise BadScanError(f"its voxels are {file.get_data_dtype()}, not intensities")
    own = get_header_affine(file, source.state == "aligned")
    affine = _stated_affine(source, file.header.get_zooms()[:3]) if own is None else own
    return _checked(shape, affine), lambda: file.get_fdata(dtype=np.float32, caching="unchanged")


def _checked(shape: tuple[int, ...], affine: np.ndarray) -> Grid:
    grid = Grid(checked_shape(shape), affine)
    check_affine(grid.affine, grid.shape)
    return grid


def _stated_affine(source: Source, file_spacing: tuple[float, ...]) -> np.ndarray:
    if not source.orientation:
        raise BadScanError("the file does not say which side is left: set data.orientation")
    affine = np.diag([0.0, 0.0, 0.0, 1.0])
    axes = nib.orientations.axcodes2ornt(tuple(source.orientation))
    for column, step in enumerate(source.spacing or file_spacing):
        affine[int(axes[column, 0]), column] = axes[column, 1] * step
    return affine


def _without_shear(image: Image) -> Image:
    from nibabel.processing import resample_to_output

    upright = resample_to_output(
        nib.Nifti1Image(image.data, image.affine), image.grid.spacing, order=1
    )
    return Image(np.asarray(upright.dataobj, np.float32), upright.affine)
