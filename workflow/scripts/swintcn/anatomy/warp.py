"""Deformable registration of the template to a brain, with greedy."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk

from swintcn.imaging.geometry import Grid, Image, affine_transform, resample, to_itk

# greedy adds noise to the images, so it repeats itself only on one thread with a seed.
OPTIONS = "-m NCC 2x2x2 -s 2vox 0.7vox -e 0.5 -wp 0 -threads 1 -seed 1 -V 0"


@dataclass(frozen=True)
class Warp:
    grid: Grid  # in the template
    matrix: np.ndarray  # the affine fit: template points to scan points
    field: sitk.Image  # the displacement that comes before it

    def pull(self, image: Image) -> np.ndarray:
        """A scan's image on the template's grid."""
        # A composite applies its last transform first.
        steps = [affine_transform(self.matrix), _transform(self.field)]
        return resample(image, self.grid, sitk.CompositeTransform(steps)).data

    def push(self, labels: Image, grid: Grid) -> np.ndarray:
        """The template's labels on a scan's grid."""
        inverse = sitk.InvertDisplacementField(self.field, enforceBoundaryCondition=False)
        steps = [_transform(inverse), affine_transform(np.linalg.inv(self.matrix))]
        return resample(labels, grid, sitk.CompositeTransform(steps), nearest=True).data

    def jacobian(self) -> np.ndarray:
        """The scan's volume that a unit of the template's stands for, voxel by voxel."""
        local = sitk.GetArrayFromImage(sitk.DisplacementFieldJacobianDeterminant(self.field)).T
        return np.maximum(local, 0) * np.linalg.det(self.matrix)


def fit_warp(template: Image, brain: Image, matrix: np.ndarray, iterations: str) -> Warp:
    """`template` is on a grid along the axes, and `iterations` is greedy's, coarse to fine."""
    from picsl_greedy import GreedyFloat3D

    placed = resample(brain, template.grid, affine_transform(matrix))
    greedy = GreedyFloat3D()
    greedy.execute(
        f"-i fixed moving -n {iterations} {OPTIONS} -o field",
        fixed=to_itk(template),
        moving=to_itk(placed),
        field=None,
    )
    return Warp(template.grid, matrix, sitk.Cast(greedy["field"], sitk.sitkVectorFloat64))


def _transform(field: sitk.Image) -> sitk.Transform:
    # The transform empties the image that it is given.
    return sitk.DisplacementFieldTransform(sitk.Image(field))
