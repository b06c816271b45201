"""Synthetic whole heads: the MNI template with graded atrophy, a skull, a pose, bias and noise."""

from functools import cache

import nibabel as nib
import numpy as np
from scipy import ndimage

from swintcn.imaging.geometry import Grid, Image, resample
from swintcn.imaging.template import load_template

VOXEL_MM = 1.5
CSF = 0.25  # on a scale where white matter is near 1
HIPPOCAMPI_MNI = [(-27, -21, -15), (27, -21, -15)]
# Layers around the brain: outer distance in mm, and intensity.
COVERINGS = [(2.5, CSF * 0.7), (8.0, 0.08), (13.0, 0.95)]


def draw_head(seed: int, atrophy: float) -> Image:
    """A head whose ventricles grow and hippocampi shrink as `atrophy` goes from 0 to 1."""
    rng = np.random.default_rng(seed)
    head, from_ventricles, hippocampal = healthy_anatomy()
    severity = max(atrophy + rng.normal(0, 0.06), 0)
    widened = np.clip((8 * severity - from_ventricles) / VOXEL_MM, 0, 1)
    shrunk = np.clip((hippocampal - 1 + 0.6 * severity) * 6, 0, 1) * (hippocampal < 1)
    lost = np.maximum(widened, shrunk)
    data = head.data * (1 - lost) + CSF * lost

    shape = data.shape
    rotation = nib.eulerangles.euler2mat(*np.radians(rng.uniform(-8, 8, 3)))
    pose = (rotation * rng.uniform(1.03, 1.12, 3)).astype(np.float32)
    centre = (np.array(shape, np.float32)[:, None] - 1) / 2
    points = pose @ (np.indices(shape, np.float32).reshape(3, -1) - centre) + centre
    points += rng.uniform(-3, 3, (3, 1))
    # Everyone's anatomy differs a little, by a smooth warp of about 1 mm.
    points += np.stack([_smooth_field(rng, shape, knots=9).ravel() for _ in range(3)]) / VOXEL_MM
    data = ndimage.map_coordinates(data, points, order=1).reshape(shape)

    data = data * np.exp(0.08 * _smooth_field(rng, shape, knots=3))
    noise = 0.02 * rng.standard_normal((2, *shape), np.float32)
    magnitude = np.hypot(data + noise[0], noise[1]) * rng.uniform(400, 900)
    return head.like(magnitude.astype(np.int16))


def _smooth_field(rng: np.random.Generator, shape: tuple[int, ...], knots: int) -> np.ndarray:
    field = rng.standard_normal((knots,) * 3, np.float32)
    for size in shape:
        weights = np.maximum(1 - np.abs(np.linspace(0, knots - 1, size) - np.c_[:knots]), 0)
        field = np.tensordot(field, weights.astype(np.float32), (0, 0))
    return field


@cache
def healthy_anatomy() -> tuple[Image, np.ndarray, np.ndarray]:
    """The healthy head; mm from its ventricles; the radius in its hippocampi, 1 at their edge."""
    grid = Grid((132, 156, 132), nib.affines.from_matvec(np.eye(3) * VOXEL_MM, [-98, -134, -90]))
    brain = resample(load_template(), grid, nearest=True).data
    brain = brain / np.percentile(brain[brain > 0], 98)
    inside = ndimage.binary_fill_holes(brain > 0)
    outside_mm = ndimage.distance_transform_edt(~inside, sampling=VOXEL_MM)
    layers = [outside_mm <= distance for distance, _ in COVERINGS]
    head = np.where(inside, brain, np.select(layers, [value for _, value in COVERINGS]))

    points = nib.affines.apply_affine(grid.affine, np.moveaxis(np.indices(grid.shape), 0, -1))
    central = np.linalg.norm((points - (0, -12, 16)) / (32, 48, 16), axis=-1) < 1
    ventricles = central & (brain < 0.45) & (np.abs(points[..., 0]) > 3)
    from_ventricles = ndimage.distance_transform_edt(~ventricles, sampling=VOXEL_MM)
    radii = [np.linalg.norm((points - at) / (11, 20, 10), axis=-1) for at in HIPPOCAMPI_MNI]
    return Image(head.astype(np.float32), grid.affine), from_ventricles, np.minimum(*radii)
