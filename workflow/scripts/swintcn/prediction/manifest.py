"""bundle.json, in every released format.

Users keep bundles. A change to a bundle's files, or to what a fold's file holds, needs a new FORMAT
and a migration here.
"""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from swintcn import paths
from swintcn.anatomy.norms import Norm
from swintcn.cohort.roles import Scale
from swintcn.errors import StudyError
from swintcn.facts import BundleFacts
from swintcn.files import read_json, write_json
from swintcn.keys import digest
from swintcn.prediction.likeness import Ranges
from swintcn.records import typed

FORMAT = 3
MANIFEST = Path(paths.BUNDLE).name
ENCODER = "encoder.safetensors"
# For each fold.
FOLD, TYPICAL, LINEAR = "fold-{}.safetensors", "typical-{}.safetensors", "linear-{}.safetensors"


@dataclass(frozen=True)
class Manifest(BundleFacts):
    swintcn: str  # the version that wrote it
    precision: str
    scans: int
    files: dict[str, str]  # their digests, by name
    fusion: list[list[float]]  # for each fold, the weights of the network and the linear model
    norms: list[Norm]
    scales: list[Scale] = field(default_factory=list)  # of a target, for each fold
    usual: Ranges = field(default_factory=dict)
    seen: list[str] = field(default_factory=list)  # digests of the scans, if they shaped an encoder


def write_manifest(path: Path, manifest: Manifest) -> None:
    stored = {"format": FORMAT} | asdict(manifest)
    write_json(path, stored | {"checksum": digest(stored)})


def read_manifest(path: Path) -> Manifest:
    try:
        stored = read_json(path)
        if stored["format"] not in range(1, FORMAT + 1):
            raise StudyError(
                f"{path}: format {stored['format']}, but this swintcn reads formats up to "
                f"{FORMAT}. Upgrade swintcn."
            )
        manifest = typed(Manifest, _migrated(stored))
        # Format 1 has no checksum.
        is_unchanged = stored["format"] == 1 or stored.pop("checksum") == digest(stored)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise StudyError(
            f"{path.parent} is not a whole model bundle, such as results/models/swin_tcn "
            f"({path.name}: {_cause(error)})."
        ) from None
    if not is_unchanged:
        raise StudyError(
            f"{path} was edited, so it no longer describes its model: the order of the classes, "
            "for one, is fixed by the weights. Copy the bundle again."
        )
    return manifest


def _migrated(stored: dict[str, Any]) -> dict[str, Any]:
    if stored["format"] >= 3:
        return stored
    preprocessing = stored["preprocessing"] | {"scaling": "brightest", "measuring": None}
    network_alone = {"network": True, "linear": False, "fusion": [], "norms": []}
    return stored | network_alone | {"preprocessing": preprocessing}


def _cause(error: Exception) -> str:
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
    return f"{error} is missing" if isinstance(error, KeyError) else str(error)
