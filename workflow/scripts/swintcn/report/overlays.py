"""A volume under its maps, as coloured pictures on a scale that a whole figure shares."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import nibabel as nib
import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from scipy.ndimage import gaussian_filter

from swintcn.explain.class_means import BRAIN, unit_of
from swintcn.explain.listing import METHODS, MapEntry, MapFiles
from swintcn.imaging.geometry import Image, load
from swintcn.report.viewer import Layer, Scene, packed

SCALE_LABEL = "Multiples of the brains' mean"
OPPOSITE = {"R": "L", "A": "P"}
# Voxel by voxel, Integrated Gradients is speckle; the files keep it unsmoothed.
DISPLAY_BLUR_MM = 1.5
WELL_FILLED = 0.4  # of the fullest section


@dataclass(frozen=True)
class Explained:
    title: str
    volume: Image
    maps: dict[str, np.ndarray]

    @classmethod
    def load(cls, title: str, scan: Path, files: Mapping[str, MapFiles]) -> Explained:
        """`files` are by method."""
        volume, maps = load(scan), {method: load(own.map).data for method, own in files.items()}
        if "ig" in maps:
            maps["ig"] = gaussian_filter(maps["ig"], DISPLAY_BLUR_MM, axes=(0, 1))
        return cls(title, volume, maps)

    def canonical(self) -> Explained:
        maps = {name: self.volume.like(one).canonical().data for name, one in self.maps.items()}
        return replace(self, volume=self.volume.canonical(), maps=maps)

    def peak(self) -> tuple[int, ...]:
        """Where the CAM is strongest, among the voxels whose sections all cut through the brain."""
        allowed = brain = self.volume.data > BRAIN
        for others in (0, 1), (0, 2), (1, 2):
            areas = brain.sum(axis=others, keepdims=True)
            allowed = allowed & (areas >= WELL_FILLED * areas.max())
        inside = np.where(allowed, self.maps["gradcam"], -1)
        return tuple(map(int, np.unravel_index(inside.argmax(), inside.shape)))

    def spread_slices(self, most: int) -> list[int]:
        areas = (self.volume.data > BRAIN).sum(axis=(0, 1))
        filled = np.flatnonzero(areas >= WELL_FILLED * areas.max())
        return sorted({int(filled[int((n + 0.5) * len(filled) / most)]) for n in range(most)})

    def sides(self, axis: int) -> tuple[str, str]:
        """What lies at the left and the right of a section across `axis`."""
        right = nib.orientations.aff2axcodes(self.volume.affine)[1 if axis == 0 else 0]
        return OPPOSITE[right], right

    def picture(self, axis: int, index: int, method: str | None, scales: Scales) -> np.ndarray:
        """An upright RGB section, plain where `method` is None."""
        grey = self.volume.data.take(index, axis).T[::-1, :, None].clip(0, 1).repeat(3, axis=2)
        if method is None:
            return grey
        values, scale = self.maps[method].take(index, axis).T[::-1], scales[method]
        strength = np.abs(values / scale.get_clim()[1])[..., None]
        opacity = np.minimum(6 * strength**2 if method == "ig" else 1.5 * strength, 0.8)
        return (1 - opacity) * grey + opacity * scale.to_rgba(values)[..., :3]


Scales = dict[str, ScalarMappable]


def shared_scales(examples: Sequence[Explained]) -> Scales:
    scales = {}
    for method in examples[0].maps:
        inside = (np.abs(one.maps[method][one.volume.data > BRAIN]) for one in examples)
        top = max(float(np.percentile(values, 99.9)) for values in inside) or 1.0
        bottom, colours = (-top, "RdBu_r") if method == "ig" else (0, "inferno")
        scales[method] = ScalarMappable(Normalize(bottom, top), colours)
    return scales


def in_one_unit(examples: Sequence[Explained]) -> list[Explained]:
    volumes = [one.volume.data for one in examples]
    units = {m: unit_of([one.maps[m] for one in examples], volumes) for m in examples[0].maps}
    return [replace(one, maps={m: one.maps[m] / units[m] for m in units}) for one in examples]


def scenes_of(examples: Sequence[Explained]) -> list[Scene]:
    tops = {method: scale.get_clim()[1] for method, scale in shared_scales(examples).items()}
    return [
        Scene(
            one.title.replace("\n", ": "),
            packed(one.volume),
            [
                Layer.of(METHODS[m], one.volume.like(one.maps[m]), m == "ig", top=tops[m])
                for m in tops
            ],
        )
        for one in examples
    ]


def load_example(entries: Sequence[MapEntry]) -> Explained:
    scan, files = entries[0].scan, {entry.method: entry.files for entry in entries}
    called = f", predicted {entries[0].predicted}" if entries[0].predicted else ""
    title = f"{scan.subject[:24]}\n{scan.group}{called}"
    return Explained.load(title, scan.volume, files)
