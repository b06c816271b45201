"""Writing a study's model as a bundle."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from swintcn import __version__
from swintcn.anatomy.norms import fit_norms
from swintcn.atomic import atomic
from swintcn.cohort.entry import read_scans
from swintcn.cohort.people import in_use, one_scan_each
from swintcn.cohort.quality import usual_grid
from swintcn.cohort.roles import FoldSubjects
from swintcn.facts import BundleFacts
from swintcn.files import read_json
from swintcn.formats import volume_paths, volume_stem
from swintcn.imaging.template import mni_path
from swintcn.keys import file_digest
from swintcn.prediction.likeness import usual_ranges
from swintcn.prediction.manifest import (
    ENCODER,
    FOLD,
    LINEAR,
    MANIFEST,
    TYPICAL,
    Manifest,
    write_manifest,
)
from swintcn.records import read_record, values_of
from swintcn.scan_cache import read_successes
from swintcn.scans import Anatomy, Volume
from swintcn.settings import Limits
from swintcn.training.linear_model import LinearModel

# Aligned data has no template to show that a part is missing, so its amount of brain must.
ALIGNED_MARGIN = 0.25


@dataclass(frozen=True)
class BundleFiles:
    scans: Path
    folds: Path
    # Manifests.
    volumes: list[Path]
    anatomy: list[Path]
    # Of a network.
    precision: Path | None
    weights: Path | None  # of a pretrained encoder
    # For each fold of each such part that the model has.
    models: list[Path]
    typical: list[Path]
    linear: list[Path]
    fusion: list[Path]


def write_bundle(
    folder: Path, facts: BundleFacts, files: BundleFiles, template: Path | None
) -> None:
    scans, volumes = read_scans(files.scans), read_successes(files.volumes, Volume)
    used = [volumes[scan.name] for scan in in_use(scans)]
    copies = {ENCODER: files.weights} if facts.frozen and files.weights else {}
    for name, own in (FOLD, files.models), (TYPICAL, files.typical):
        copies |= dict(zip(map(name.format, facts.folds), own, strict=False))
    preprocessing = replace(facts.preprocessing, grid=usual_grid(used))
    if preprocessing.state == "aligned":
        preprocessing = replace(preprocessing, qc=_size_limits(used))
    else:
        halves = volume_paths(template or mni_path())
        names = ["template" + path.removeprefix(volume_stem(path)) for path in halves]
        copies |= dict(zip(names, map(Path, halves), strict=True))
        preprocessing = replace(preprocessing, template=names[0])
    for name, source in copies.items():
        with atomic(folder / name) as partial:
            shutil.copyfile(source, partial)
    fusion = [read_record(path, list[float]) for path in files.fusion]
    linear = [LINEAR.format(fold) for fold in facts.folds] * facts.linear
    for at, name in enumerate(linear):
        parts = list(map(LinearModel.load, files.linear[at :: len(linear)]))
        LinearModel.joined(parts, fusion[at][-len(parts) :] if fusion else [1]).save(folder / name)
    anatomy, is_regression = read_successes(files.anatomy, Anatomy), len(facts.classes) == 1
    controls = [s for s in one_scan_each(scans) if is_regression or s.diagnosis == facts.classes[0]]
    folds = (FoldSubjects(files.scans, files.folds, fold, facts.classes) for fold in facts.folds)
    has_own_encoder = facts.network and not facts.frozen
    manifest = Manifest(
        **values_of(replace(facts, preprocessing=preprocessing)),
        swintcn=__version__,
        precision=read_json(files.precision)["precision"] if files.precision else "fp32",
        scans=len(used),
        files={name: file_digest(folder / name) for name in [*copies, *linear]},
        fusion=[[weights[0], 1.0] for weights in fusion] if facts.network else [],
        norms=fit_norms([(anatomy[scan.name], scan.age) for scan in controls]),
        scales=[fold.scale for fold in folds] if is_regression else [],
        usual=usual_ranges(in_use(scans)),
        seen=sorted(file_digest(scan.fingerprint) for scan in used) if has_own_encoder else [],
    )
    write_manifest(folder / MANIFEST, manifest)


def _size_limits(used: Sequence[Volume]) -> Limits:
    sizes = [scan.brain.ml for scan in used]
    low, high = min(sizes) * (1 - ALIGNED_MARGIN), max(sizes) * (1 + ALIGNED_MARGIN)
    return Limits(brain_ml=(round(low), round(high)))
