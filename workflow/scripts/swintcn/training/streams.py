"""Examples that are read from disk when asked for: volumes, or an encoder's cached tokens."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import torch

from swintcn.cohort.roles import Subject
from swintcn.models.tensor_files import load_tensor
from swintcn.training.augment import augment
from swintcn.training.examples import Examples
from swintcn.training.recipe import Augmentation
from swintcn.training.slices import read_stored, upright

LOADERS = 4  # threads that keep up with an H100


@dataclass(frozen=True)
class StreamedVolumes:
    """A loader only unzips. The rest is left to the device."""

    paths: Sequence[Path]
    augmentation: Augmentation | None

    def __getitem__(self, rows: torch.Tensor) -> torch.Tensor:
        return torch.stack([read_stored(self.paths[row])[0] for row in rows.tolist()])

    @cached_property
    def _slope(self) -> float:
        """A study's volumes are all stored alike."""
        return read_stored(self.paths[0])[1]

    def finish(self, stored: torch.Tensor) -> torch.Tensor:
        volumes = upright(stored, self._slope)
        if self.augmentation is None:
            return volumes
        for slices in volumes:
            # From torch's generator, which the trainer seeds.
            seed = int(torch.randint(2**31, ()))
            mirror = self.augmentation.flips and seed % 2 == 1
            slices.copy_(augment(slices, seed, mirror, self.augmentation.axis))
        return volumes


@dataclass(frozen=True)
class StreamedTokens:
    paths: Sequence[Path]

    def __getitem__(self, rows: torch.Tensor) -> torch.Tensor:
        return torch.stack([load_tensor(self.paths[row], "tokens") for row in rows.tolist()])


def streamed_examples(
    subjects: Sequence[Subject],
    augmentation: Augmentation | None = None,
    trunks: Mapping[str, Sequence[Path]] | None = None,
    parts: Mapping[str, int] | None = None,
) -> Examples:
    """Of `trunks`, each scan's cached views, if given; without `augmentation`, the plain one."""
    files = {
        scan.name: trunks[scan.name][: None if augmentation else 1] if trunks else [scan.volume]
        for subject in subjects
        for scan in subject
    }
    rows = [(scan, path) for subject in subjects for scan in subject for path in files[scan.name]]
    paths = [path for _, path in rows]
    volumes = StreamedVolumes(paths, augmentation)
    return Examples(
        StreamedTokens(paths) if trunks else volumes,
        labels=torch.tensor([scan.label for scan, _ in rows]),
        counts=torch.tensor([sum(len(files[scan.name]) for scan in own) for own in subjects]),
        parts=torch.tensor([parts[scan.name] for scan, _ in rows]) if parts else None,
        finish=torch.Tensor.float if trunks else volumes.finish,
    )
