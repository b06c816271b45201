"""Arrays with affines, and resampling between their grids.

ITK is given RAS coordinates throughout. It attaches no meaning to the axes.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import nibabel as nib
import numpy as np
import SimpleITK as sitk

from swintcn.atomic import PathLike, atomic
from swintcn.scans import StoredGrid

# ITK ignores OMP_NUM_THREADS and would take every core in every job.
sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
sitk.ProcessObject.SetGlobalWarningDisplay(False)


@dataclass(frozen=True)
class Grid:
    shape: tuple[int, ...]
    affine: np.ndarray

    @property
    def spacing(self) -> np.ndarray:
        return np.linalg.norm(self.affine[:3, :3], axis=0)

    @property
    def direction(self) -> np.ndarray:
        """The nearest orthonormal axes: ITK refuses the rounding that real headers carry."""
        left, _, right = np.linalg.svd(self.affine[:3, :3] / self.spacing)
        return left @ right

    def stored(self) -> StoredGrid:
        return StoredGrid(tuple(map(int, self.shape)), self.affine.tolist())

    @classmethod
    def of(cls, stored: StoredGrid) -> Grid:
        return cls(stored.shape, np.array(stored.affine))

    def with_spacing(self, millimetres: float) -> Grid:
        """A grid of cubic voxels about the same centre."""
        zoom = millimetres / self.spacing
        shape = np.maximum(np.ceil(self.shape / zoom), 1).astype(int)
        offset = (np.array(self.shape) - 1 - (shape - 1) * zoom) / 2
        return Grid(tuple(shape), self.affine @ nib.affines.from_matvec(np.diag(zoom), offset))


@dataclass(frozen=True)
class Image:
    data: np.ndarray
    affine: np.ndarray

    @property
    def grid(self) -> Grid:
        return Grid(self.data.shape, self.affine)

    def like(self, data: np.ndarray) -> Image:
        return Image(data, self.affine)

    def canonical(self) -> Image:
        """The same voxels with their axes as near to right, anterior, superior as flips allow."""
        turn = nib.orientations.io_orientation(self.affine)
        affine = self.affine @ nib.orientations.inv_ornt_aff(turn, self.data.shape)
        return Image(np.asfortranarray(nib.orientations.apply_orientation(self.data, turn)), affine)

    def cropped(self, margin: int) -> Image:
        """The box around the voxels above zero."""
        first, last = bounding_box(self.data > 0)
        start = np.maximum(first - margin, 0)
        box = tuple(map(slice, start, last + margin + 1, strict=False))
        return Image(self.data[box], self.affine @ nib.affines.from_matvec(np.eye(3), start))


def bounding_box(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first and last index along each axis at which `mask` is set."""
    found = [np.flatnonzero(mask.any(axis=others)) for others in ((1, 2), (0, 2), (0, 1))]
    return np.array([at[0] for at in found]), np.array([at[-1] for at in found])


def load(path: PathLike) -> Image:
    """Read a NIfTI file that this workflow wrote; users' files go through `imaging.read`."""
    image = nib.Nifti1Image.from_filename(path)
    return Image(image.get_fdata(dtype=np.float32), np.asarray(image.affine))


def save(image: Image, path: PathLike, slope: float = 1.0) -> None:
    nifti = nib.Nifti1Image(image.data, image.affine)
    nifti.header.set_slope_inter(slope, 0)
    nifti.header.set_xyzt_units("mm")
    with atomic(path) as partial:
        nifti.to_filename(partial)


def to_itk(image: Image) -> sitk.Image:
    itk = sitk.GetImageFromArray(np.asfortranarray(image.data, np.float32).T)
    itk.SetOrigin(image.affine[:3, 3].tolist())
    itk.SetSpacing(image.grid.spacing.tolist())
    itk.SetDirection(image.grid.direction.ravel().tolist())
    return itk


def affine_transform(matrix: np.ndarray | Sequence[Sequence[float]]) -> sitk.Transform:
    rows = np.asarray(matrix)
    return sitk.AffineTransform(rows[:3, :3].ravel().tolist(), rows[:3, 3].tolist())


def resample(
    image: Image, grid: Grid, transform: sitk.Transform | None = None, nearest: bool = False
) -> Image:
    """Sample `image` on `grid`; `transform` takes the grid's points to the image's."""
    itk = sitk.Resample(
        to_itk(image),
        [int(size) for size in grid.shape],
        transform or sitk.Transform(),
        sitk.sitkNearestNeighbor if nearest else sitk.sitkLinear,
        grid.affine[:3, 3].tolist(),
        grid.spacing.tolist(),
        grid.direction.ravel().tolist(),
    )
    return Image(sitk.GetArrayFromImage(itk).T, grid.affine)


def smoothed(image: Image, millimetres: float) -> Image:
    blurred = sitk.SmoothingRecursiveGaussian(to_itk(image), millimetres)
    return image.like(sitk.GetArrayFromImage(blurred).T)


def correlation(first: np.ndarray, second: np.ndarray) -> float:
    """Pearson's r, or 0 where either side is constant."""
    if not first.size:
        return 0.0
    first, second = first - first.mean(dtype=float), second - second.mean(dtype=float)
    spread = np.sqrt(np.square(first).sum() * np.square(second).sum())
    return float((first * second).sum() / spread) if spread else 0.0
