"""What a page needs to show volumes and their maps in NiiVue, with no other file."""

import base64
import gzip
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import nibabel as nib
import numpy as np

from swintcn.imaging.geometry import Image

LIBRARY = Path(__file__).with_name("niivue") / "niivue-0.69.0.umd.js.gz"
# Pixels of 2 mm, and no more slices than this, keep a report of ten classes small.
STEP, MOST_SLICES = 2, 64


@dataclass(frozen=True)
class Layer:
    title: str
    image: str
    signed: bool
    top: float
    threshold: float

    @classmethod
    def of(
        cls, title: str, image: Image, signed: bool, limit: float | None = None, top: float = 0
    ) -> Layer:
        top = top or (2 * limit if limit else float(np.abs(image.data).max())) or 1.0
        return cls(title, packed(image), signed, top, limit or top / 3)


@dataclass(frozen=True)
class Scene:
    title: str
    image: str
    layers: list[Layer]


@dataclass(frozen=True)
class Regions:
    image: str
    names: list[str]  # of the values from 1


def packed(image: Image, is_labels: bool = False) -> str:
    """A small NIfTI file, as text."""
    data, zoom = image.data, np.ones(3, int)
    if len(data) > 100:
        zoom = np.array([STEP, STEP, -(-data.shape[2] // MOST_SLICES)])
        shape = np.array(data.shape) // zoom
        cut = data[tuple(map(slice, shape * zoom))].reshape(np.c_[shape, zoom].ravel().tolist())
        data = cut[:, 0, :, 0, :, 0] if is_labels else cut.mean(axis=(1, 3, 5))
    affine = image.affine @ nib.affines.from_matvec(np.diag(zoom), (zoom - 1) / 2 * (not is_labels))
    slope = 1.0 if is_labels else float(np.abs(data).max()) / 127 or 1.0
    file = nib.Nifti1Image(np.round(data / slope).astype(np.int16), affine)
    file.header.set_slope_inter(slope, 0)
    return base64.b64encode(gzip.compress(file.to_bytes(), 6, mtime=0)).decode()


def viewer_data(scenes: Sequence[Scene], regions: Regions | None = None) -> dict[str, object]:
    return {
        "library": base64.b64encode(LIBRARY.read_bytes()).decode(),
        "licence": LIBRARY.with_name("LICENSE").read_text("utf-8"),
        "scenes": [asdict(scene) for scene in scenes],
        "regions": regions and asdict(regions),
    }
