"""The regions that are measured, and the columns of anatomy.tsv. Light enough for planning."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

SIDES = ("left", "right")
INTRACRANIAL = "intracranial_ml"
TISSUE_COLUMNS = ("csf_ml", "grey_matter_ml", "white_matter_ml")


@dataclass(frozen=True)
class Region:
    name: str
    counts: Literal["tissue", "grey", "csf"]  # what is summed within it
    labels: tuple[tuple[int, ...], tuple[int, ...]]  # FreeSurfer's, on the left and the right
    # How far it reaches into the white matter around it: no warp follows every fold and horn.
    reach_mm: float = 0
    medial_temporal: bool = False  # measured on the finer fit


def _cortex(name: str, *parcels: int, medial_temporal: bool = False) -> Region:
    left, right = (tuple(first + parcel for parcel in parcels) for first in (1000, 2000))
    return Region(
        f"{name}_cortex", "grey", (left, right), 0 if medial_temporal else 4, medial_temporal
    )


# In atrophy the hippocampus's label swallows the temporal horn, so the two share their voxels:
# the tissue there is the one, and the CSF the other.
REGIONS = (
    Region("hippocampus", "tissue", ((17,), (53,)), medial_temporal=True),
    Region("amygdala", "tissue", ((18,), (54,)), medial_temporal=True),
    Region("temporal_horn", "csf", ((5, 17, 18), (44, 53, 54)), 2, medial_temporal=True),
    _cortex("entorhinal", 6, medial_temporal=True),
    _cortex("parahippocampal", 16, medial_temporal=True),
    Region("lateral_ventricle", "csf", ((4, 31, 11), (43, 63, 50)), 8),
    Region("thalamus", "tissue", ((10,), (49,))),
    Region("putamen", "tissue", ((12,), (51,))),
    Region("cerebellum", "tissue", ((7, 8), (46, 47))),
    _cortex("temporal", 1, 7, 9, 15, 30, 33, 34),
    _cortex("parietal", 8, 22, 25, 29, 31),
    _cortex("frontal", 3, 12, 14, 17, 18, 19, 20, 24, 27, 28, 32),
    _cortex("occipital", 5, 11, 13, 21),
    _cortex("cingulate", 2, 10, 23, 26),
    _cortex("insular", 35),
)
# What reports show, as a title and the columns that add up to it.
MAIN = {
    "Hippocampi": ("left_hippocampus_ml", "right_hippocampus_ml"),
    "Amygdalae": ("left_amygdala_ml", "right_amygdala_ml"),
    "Temporal horns": ("left_temporal_horn_ml", "right_temporal_horn_ml"),
    "Lateral ventricles": ("left_lateral_ventricle_ml", "right_lateral_ventricle_ml"),
    "Grey matter": ("grey_matter_ml",),
    "White matter": ("white_matter_ml",),
    "CSF": ("csf_ml",),
}
# In a file of labels, each has its place in this list, counting from 1.
SIDED = [(f"{side}_{region.name}", region) for region in REGIONS for side in SIDES]
COLUMNS = (INTRACRANIAL, *TISSUE_COLUMNS[1:], TISSUE_COLUMNS[0], *(f"{n}_ml" for n, _ in SIDED))


def main_volumes(ml: Mapping[str, float]) -> dict[str, float]:
    """Those of MAIN that were measured."""
    return {
        title: sum(ml[c] for c in columns) for title, columns in MAIN.items() if columns[0] in ml
    }
