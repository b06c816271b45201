"""anatomy.tsv, and the names of the labels."""

from collections.abc import Mapping, Sequence

from swintcn.anatomy.regions import COLUMNS, SIDED
from swintcn.atomic import PathLike
from swintcn.cohort.entry import ScanRow
from swintcn.cohort.people import in_use
from swintcn.errors import StudyError
from swintcn.files import write_tsv
from swintcn.scans import Anatomy, Failure


def write_anatomy(
    path: PathLike, scans: Sequence[ScanRow], measured: Mapping[str, Anatomy | Failure]
) -> None:
    """Of the scans in use. Aligned data leaves the regions' columns empty."""
    rows = []
    for scan in in_use(scans):
        if isinstance(anatomy := measured[scan.name], Failure):
            raise StudyError(
                f"{scan.source}: its anatomy cannot be measured: {anatomy.reason}. "
                f"Exclude {scan.subject}."
            )
        rows.append(
            {"subject": scan.subject, "session": scan.session, "name": scan.name, **anatomy.ml}
        )
    write_tsv(path, rows, ["subject", "session", *COLUMNS, "name"])


def write_label_names(path: PathLike) -> None:
    rows = ({"index": index, "name": name} for index, (name, _) in enumerate(SIDED, start=1))
    write_tsv(path, rows, ["index", "name"])
