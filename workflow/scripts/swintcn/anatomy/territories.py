"""Where each region lies in the template, on the grids of the two fits."""

from dataclasses import dataclass
from functools import cache

import nibabel as nib
import numpy as np

from swintcn.anatomy.regions import SIDED
from swintcn.imaging.desikan import filled, grown, packaged_labels
from swintcn.imaging.geometry import Grid, Image, resample, smoothed
from swintcn.imaging.template import load_template

WHOLE_MM = 2
MEDIAL_TEMPORAL = Grid((80, 60, 52), nib.affines.from_matvec(np.eye(3) * 1.25, [-49.375, -55, -50]))
# Cerebral white matter, its lesions and the corpus callosum.
WHITE_MATTER = (2, 41, 77, 251, 252, 253, 254, 255)


@dataclass(frozen=True)
class Territories:
    template: Image
    iterations: str  # of the fit
    # Places in `regions.SIDED`, from 1: where each voxel's tissue counts, and where its CSF does.
    of_tissue: np.ndarray
    of_csf: np.ndarray


@cache
def whole_brain() -> Territories:
    template = load_template()
    grid = template.cropped(margin=6).grid.with_spacing(WHOLE_MM)
    return Territories(resample(smoothed(template, 0.7), grid), "40x30x5", *_numbered(grid, False))


@cache
def medial_temporal() -> Territories:
    template = resample(load_template(), MEDIAL_TEMPORAL)
    return Territories(template, "40x30x10", *_numbered(MEDIAL_TEMPORAL, True))


def _numbered(grid: Grid, is_medial_temporal: bool) -> list[np.ndarray]:
    atlas, layers = filled(packaged_labels(grid)), []
    for is_csf in False, True:
        numbers, reach = np.zeros(grid.shape, np.uint8), np.zeros(len(SIDED) + 1)
        for number, (_, region) in enumerate(SIDED, start=1):
            if (region.counts == "csf", region.medial_temporal) == (is_csf, is_medial_temporal):
                numbers[np.isin(atlas.data, region.labels[(number - 1) % 2])] = number
                reach[number] = region.reach_mm
        if reach.any():
            white = np.isin(atlas.data, WHITE_MATTER)
            numbers = grown(atlas.like(numbers), reach[numbers] > 0, white, reach.max()).data
        layers.append(numbers)
    return layers
