"""Taking one new scan through the steps that a bundle's study used."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from swintcn.anatomy.measure import measure_anatomy
from swintcn.cohort.folders import NOT_A_SCAN, known_orientation, scan_paths
from swintcn.errors import BadScanError
from swintcn.imaging.read import read_scan
from swintcn.imaging.register import register_brain
from swintcn.imaging.strip import extract_brain
from swintcn.imaging.thumbnails import draw_head
from swintcn.imaging.volume import make_volume
from swintcn.prediction.bundle import Bundle
from swintcn.scan_cache import attempt
from swintcn.scans import Anatomy, Failure, Preprocessed, Source, Volume
from swintcn.settings import Registration, Slicing, Spacing, State


@contextmanager
def _quiet() -> Iterator[None]:
    """ITK prints each failed attempt from C++, though the scan's reason says what matters."""
    sys.stdout.flush()
    sys.stderr.flush()
    console = {stream: os.dup(stream) for stream in (1, 2)}
    try:
        with open(os.devnull, "w") as nowhere:
            for stream in console:
                os.dup2(nowhere.fileno(), stream)
        yield
    finally:
        for stream, saved in console.items():
            os.dup2(saved, stream)
            os.close(saved)


@dataclass(frozen=True)
class Preprocessor:
    bundle: Bundle
    stripped: bool
    orientation: str | None
    spacing: Spacing | None

    @_quiet()
    def __call__(self, path: Path, name: str, folder: Path) -> Preprocessed:
        settings, template = self.bundle.preprocessing, self.bundle.template
        source = self._source(path, name)
        if not source.paths:
            return Failure(name, NOT_A_SCAN, None)
        is_aligned = settings.state == "aligned"
        state: State = "aligned" if is_aligned else "stripped" if self.stripped else "raw"
        brain = attempt(partial(extract_brain, state=state), source, folder / "brain")
        if not is_aligned:
            fit, is_early = (
                Registration(settings.transform, template),
                settings.scaling == "brightest",
            )
            register = partial(register_brain, settings=fit, by_n4_alone=is_early)
            brain = attempt(register, brain, folder / "registered")
        slicing = Slicing(settings.axis, settings.slices)
        step = partial(make_volume, slicing=slicing, template=template, scaling=settings.scaling)
        return attempt(step, brain, folder)

    @_quiet()
    def anatomy(self, scan: Volume, folder: Path) -> Anatomy | Failure | None:
        settings = self.bundle.preprocessing.measuring
        if settings is None:
            return None
        return attempt(partial(measure_anatomy, settings=settings), scan.brain, folder / "anatomy")

    def glimpse(self, path: Path, folder: Path) -> Path | None:
        """A picture of a scan that got no volume, if it can be read at all."""
        source = self._source(path, "")
        with suppress(BadScanError):
            if source.paths:
                draw_head(read_scan(source)[0], picture := folder / "head.png")
                return picture
        return None

    def _source(self, path: Path, name: str) -> Source:
        paths, study = tuple(map(Path, scan_paths(path))), self.bundle.preprocessing
        if known := known_orientation(path):
            return Source(name, paths, known)
        named = path.name if path.is_file() else ""
        # Only a grid that the study fixed says how a new file is laid out.
        if study.state == "aligned":
            orientation = self.orientation or study.orientation
            return Source(name, paths, orientation, self.spacing or study.spacing, named, "aligned")
        return Source(name, paths, self.orientation, self.spacing, named)
