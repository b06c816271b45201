"""A scan on its way from the user's files to the encoder's output.

`name` is safe in a file name, and distinct for distinct scans.
"""

from dataclasses import dataclass
from pathlib import Path

from swintcn.settings import Spacing, State

Matrix = list[list[float]]


@dataclass(frozen=True)
class Source:
    name: str
    paths: tuple[Path, ...]  # a volume's file(s), a DICOM series, or pictures in slice order
    # For files that state none.
    orientation: str | None = None
    spacing: Spacing | None = None
    named_file: str = ""  # among DICOM files, the one whose series is meant
    state: State = "raw"


@dataclass(frozen=True)
class StoredGrid:
    shape: tuple[int, ...]
    affine: Matrix


@dataclass(frozen=True)
class Match:
    """How well a brain fits the template."""

    dice: float
    correlation: float
    coverage: float
    contrast: float  # how much brighter white matter is than grey, as a share of it


@dataclass(frozen=True)
class Placement:
    """Where a brain lies in the template."""

    matrix: Matrix  # template points to scan points
    match: Match
    warp: Path | None = None
    inverse_warp: Path | None = None


@dataclass(frozen=True)
class Brain:
    name: str
    path: Path
    ml: float  # within the mask, CSF and all
    grid: StoredGrid  # of the user's own file
    placement: Placement | None = None  # None until registered, and for aligned data
    noise: float | None = None
    # These two are None unless the scan was a raw head.
    motion: float | None = None
    mask: Path | None = None  # a picture of it on the head


@dataclass(frozen=True)
class Volume:
    name: str
    brain: Brain
    path: Path
    grid: StoredGrid
    tile: Path
    fingerprint: Path


@dataclass(frozen=True)
class TissueFiles:
    csf: Path
    grey: Path
    white: Path


@dataclass(frozen=True)
class Anatomy:
    name: str
    ml: dict[str, float]  # by column of anatomy.tsv
    tissues: TissueFiles
    # These two are None for aligned data, which has no template.
    modulated: TissueFiles | None
    labels: Path | None
    coarse: Path  # the maps that models read, by tissue
    picture: Path


@dataclass(frozen=True)
class ScanFile:
    """One file of a scan, for a step that must not depend on the rest."""

    name: str
    path: Path


@dataclass(frozen=True)
class Failure:
    name: str
    reason: str
    brain: Brain | None  # as far as the scan got


Preprocessed = Volume | Failure
