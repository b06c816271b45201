"""`predict`: a model bundle applied to new scans. For research, not diagnosis."""

import logging
import os
import re
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from swintcn import paths as names
from swintcn.anatomy.regions import COLUMNS as VOLUMES
from swintcn.atomic import PathLike
from swintcn.cohort.entry import SCORES
from swintcn.errors import StudyError
from swintcn.files import write_text, write_tsv
from swintcn.formats import is_dicom, volume_stem
from swintcn.planning.config import load_config
from swintcn.prediction.bundle import Bundle
from swintcn.prediction.columns import Given, scan_values
from swintcn.prediction.preprocess import Preprocessor
from swintcn.prediction.scan_page import Row, ScanReporter
from swintcn.report.markup import render
from swintcn.rounding import number, probability

# Names that many scans have.
_COMMON = re.compile(
    r"orig|nu|raw(avg)?|mri?|anat\d*|nifti|dicom|scans?|image|head|brain|t1w?|mp-?rage|files",
    re.IGNORECASE,
)


def predict(
    model: PathLike,
    scans: Sequence[PathLike] | PathLike,
    out: PathLike,
    *,
    age: Sequence[float] | float | None = None,
    columns: Given = None,
    explain: bool = False,
    stripped: bool = False,
    orientation: str | None = None,
    spacing: Sequence[float] | None = None,
    device: str = "auto",
) -> list[Row]:
    """Write predictions.tsv, report.html and a page for each scan to `out`; return the rows.

    A scan is a volume, or a folder of DICOM files or pictures. One that cannot be used gets a
    `reason` and no probabilities. A wrong path, option or bundle raises `StudyError`.
    `age`, one for each scan, is for comparing its volumes with the study's controls. `columns`
    gives what a model with features or adjustment needs: a table, or by name a value for each scan.
    """
    given = [scans] if isinstance(scans, PathLike) else scans
    paths = [Path(os.path.expanduser(path)) for path in given]
    geometry = {"orientation": orientation, "spacing": spacing and list(spacing)}
    data = load_config({"device": device, "data": geometry}).data  # checks them as a study's
    out, bundle = Path(os.path.expanduser(out)), Bundle(os.path.expanduser(model), device)
    _check_paths(paths, out)
    if explain and not bundle.facts.network:
        raise StudyError(f"{bundle.folder}: the maps explain a network, and this model has none.")
    labels = {path: _label(Path(os.path.abspath(path))) for path in paths}
    if len(labels) < len(paths) and (columns or age is not None):
        raise StudyError("A scan is given twice, so it is unclear which values are whose.")
    values = scan_values(columns, age, labels, bundle)
    preprocess = Preprocessor(bundle, stripped, data.orientation, data.spacing)
    reporter, rows, votes = ScanReporter(preprocess, out, explain), [], []
    for (path, label), own_values in zip(labels.items(), values, strict=True):
        with TemporaryDirectory() as folder:
            row, own = reporter.report(path, label, own_values, Path(folder))
        rows.append(row | {"source": str(path)})
        votes += [vote | {"scan": label, "source": str(path)} for vote in own]
        logging.getLogger(__name__).info("%s: %s", path, row["reason"] or _outcome(row, reporter))
    classes = reporter.columns
    header = [*dict.fromkeys(["scan", "status", "reason", "predicted", *classes]), "disagreement"]
    header += [*SCORES[:4], "page", "source", "trained_on", *VOLUMES, *SCORES[4:], "unlike"]
    write_tsv(out / "predictions.tsv", rows, header)
    write_tsv(out / names.VOTES, votes, ["scan", "fold", *classes, "source"])
    write_text(
        out / "report.html",
        render("prediction.index", bundle=bundle.facts, rows=rows, outputs=classes),
    )
    return rows


def _outcome(row: Row, reporter: ScanReporter) -> str:
    classes = reporter.bundle.facts.classes
    text = (
        f"{classes[0]} {number(row['predicted'])}"
        if not classes[1:]
        else "{} ({})".format(
            row["predicted"],
            ", ".join(f"{name} {probability(row[f'p_{name}'])}" for name in classes),
        )
    )
    return text + f"; unlike the study's scans: {row['unlike']}" * bool(row["unlike"])


def _label(path: Path) -> str:
    """The file's name or, where that says nothing, the nearest folder's that does."""
    # A DICOM file is often named by its UID, which no page should show.
    path = path.parent if path.is_file() and is_dicom(path) else path
    names = [volume_stem(path.name), *(folder.name for folder in path.parents[:3])]
    telling = (name for name in names if name and not _COMMON.fullmatch(name))
    return next(telling, names[0])


def _check_paths(scans: Sequence[Path], out: Path) -> None:
    for path in scans:
        if not os.access(path, os.R_OK):
            raise StudyError(f"{path}: no such file or folder, or not readable.")
        if path.is_dir() and out.resolve().is_relative_to(path.resolve()):
            raise StudyError(f"{out} lies within the scan {path}. Choose another output folder.")
    if out.exists() and not out.is_dir():
        raise StudyError(f"{out} is a file. Choose an output folder.")
    taken = [path for name in ("predictions.tsv", "report.html") if (path := out / name).exists()]
    if (taken or (out / names.SCANS).exists()) and not (out / names.VOTES).exists():
        raise StudyError(f"{out} holds other results, which would be overwritten. Choose another.")
