"""The listings of maps: one entry for each subject and method."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from swintcn.atomic import PathLike
from swintcn.cohort.roles import Case
from swintcn.keys import seed_from
from swintcn.records import read_lists

METHODS = {"gradcam": "CAM", "ig": "Integrated Gradients"}
CAM_NAMES = {"layercam": "LayerCAM", "gradcam++": "Grad-CAM++"}
MAX_COMPLETENESS_ERROR = 0.05


@dataclass(frozen=True)
class MapFiles:
    map: Path  # on the grid of the volume
    native_map: Path  # on that of the user's own file


@dataclass(frozen=True)
class Attention:
    """The mean over a fold's members, and the slices that any of them chose."""

    weights: list[float]
    key_slices: list[int]


@dataclass(frozen=True)
class MapEntry:
    scan: Case
    fold: int
    predicted: str  # the class; "" in regression
    method: str
    files: MapFiles
    attention: Attention | None = None  # where the head has it
    completeness_error: float | None = None  # of Integrated Gradients


def read_listings(paths: Iterable[PathLike]) -> list[MapEntry]:
    """A subject who was tested in several repeats keeps the maps of the first."""
    first: dict[tuple[str, str], MapEntry] = {}
    for entry in read_lists(paths, list[MapEntry]):
        first.setdefault((entry.scan.subject, entry.method), entry)
    return list(first.values())


def gradcams_of(entries: Sequence[MapEntry], diagnosis: str) -> list[MapEntry]:
    return [e for e in entries if e.method == "gradcam" and e.scan.group == diagnosis]


def choose_examples(entries: Sequence[MapEntry], diagnosis: str, count: int) -> list[MapEntry]:
    """At random among the correctly classified, so that no one picks the prettiest map."""
    own = gradcams_of(entries, diagnosis)
    own.sort(key=lambda entry: (entry.predicted != diagnosis, seed_from(entry.scan.subject)))
    return own[:count]


def one_of_each_class(entries: Sequence[MapEntry], classes: Sequence[str]) -> list[list[MapEntry]]:
    """Each example's entries, the CAM first. They are the first who got Integrated Gradients."""
    return [
        [entry for entry in entries if entry.scan == example.scan]
        for diagnosis in classes
        for example in choose_examples(entries, diagnosis, 1)
    ]
