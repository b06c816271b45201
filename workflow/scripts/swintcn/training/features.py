"""What a linear model reads of a scan: (slabs, features), with NaN for what is not known."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from swintcn.anatomy.regions import COLUMNS, INTRACRANIAL
from swintcn.models.coding import Values
from swintcn.scans import Anatomy
from swintcn.training.ridge import slab_matrix

BLOCK_MM = 4
SMALLEST_ML = 0.05
# Numeric codings (0/1, 1/2) differ on who is 1, but the model needs only two groups.
SEXES = {"F": -1.0, "M": 1.0, "0": -1.0, "1": 1.0, "2": -1.0}


@dataclass(frozen=True)
class Measured:
    volume: Path
    anatomy: Anatomy | None  # None for a model that does not read it
    age: float | None = None
    sex: str = ""
    columns: Values = field(default_factory=dict)


@dataclass(frozen=True)
class Features:
    read: Callable[[Measured], np.ndarray]
    standardised: bool  # whether each is scaled by its own spread, having its own unit


def _voxels(scan: Measured) -> np.ndarray:
    import nibabel as nib

    data = nib.Nifti1Image.from_filename(scan.volume).get_fdata(dtype=np.float32).T
    side = data.shape[1] // BLOCK_MM
    blocks = data.reshape(-1, side, BLOCK_MM, side, BLOCK_MM).mean(axis=(2, 4))
    return slab_matrix(len(data)) @ blocks.reshape(len(data), -1)


def _demographics(scan: Measured) -> np.ndarray:
    return np.array([[scan.age, SEXES.get(scan.sex)]], np.float32)


def _tissue(name: str, scan: Measured) -> np.ndarray:
    assert scan.anatomy
    with np.load(scan.anatomy.coarse) as maps:
        return maps[name].reshape(1, -1)


def _volumes(scan: Measured) -> np.ndarray:
    """As logs over head size."""
    assert scan.anatomy
    ml = scan.anatomy.ml
    sizes = np.array([[ml[name] for name in COLUMNS if name in ml and name != INTRACRANIAL]])
    return np.log((sizes + SMALLEST_ML) / ml[INTRACRANIAL]).astype(np.float32)


FEATURES = {
    "voxels": Features(_voxels, False),
    "demographics": Features(_demographics, True),
    "grey_matter": Features(partial(_tissue, "grey"), False),
    "csf": Features(partial(_tissue, "csf"), False),
    "white_matter": Features(partial(_tissue, "white"), False),
    "volumes": Features(_volumes, True),
}
