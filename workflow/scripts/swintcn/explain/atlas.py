"""The atlas of regions: Desikan-Killiany, or the user's own."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from swintcn.cohort.tables import read_table
from swintcn.errors import BadScanError, StudyError, name_some
from swintcn.imaging.desikan import atlas_files, filled, packaged_labels
from swintcn.imaging.geometry import Grid, resample
from swintcn.imaging.read import read_reference
from swintcn.settings import AtlasChoice

ALIASES = {"index": ["index", "id", "value"], "name": ["name", "region", "label"]}


@dataclass(frozen=True)
class Atlas:
    names: list[str]
    region: np.ndarray  # of each voxel: an index into `names`, or len(names) for none
    in_target: np.ndarray  # of each name


def load_atlas(choice: AtlasChoice, grid: Grid) -> Atlas:
    """On `grid`. A region is a target if its name holds any of the `target_regions`."""
    image, labels = choice.image, choice.labels
    if image and labels:
        try:
            voxels = resample(read_reference(image), grid, nearest=True)
        except BadScanError as error:
            raise StudyError(f"explain.atlas, {image}: {error}") from None
    else:
        (image, labels), voxels = atlas_files(), filled(packaged_labels(grid))
    indices = _read_labels(labels)
    values, inverse = np.unique(voxels.data, return_inverse=True)
    if unnamed := [f"{value:g}" for value in values if value and value not in indices]:
        raise StudyError(f"{labels} gives no name to {name_some(unnamed)}, which {image} holds.")
    names = list(dict.fromkeys(indices[value] for value in values if value))
    if not names:
        raise StudyError(f"explain.atlas, {image}: no region lies within the volumes.")
    region = np.array([names.index(indices[value]) if value else len(names) for value in values])
    in_target = [
        any(part.casefold() in name.casefold() for part in choice.target_regions) for name in names
    ]
    return Atlas(names, region[inverse].reshape(grid.shape), np.array(in_target))


def _read_labels(path: Path) -> dict[float, str]:
    names: dict[float, str] = {}
    for row in read_table(path, ALIASES, required=["index", "name"]):
        index, name = row.number("index"), row.required("name")
        if index is None or names.setdefault(index, name) != name:
            raise StudyError(f"{row.place}: the index is empty, or has another name above.")
    return names
