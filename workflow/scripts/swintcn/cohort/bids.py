"""The scans of a BIDS dataset, and their acquisition times."""

import re
from dataclasses import replace
from pathlib import Path

from swintcn.cohort.conventions import recognise
from swintcn.cohort.dates import parse_plain_date
from swintcn.cohort.scan import Scan, with_named
from swintcn.cohort.series import is_localiser, is_named_t1
from swintcn.cohort.tables import NoHeaderError, NoRowsError, read_table
from swintcn.cohort.visits import When
from swintcn.formats import is_volume, volume_stem

_SCANS_FILE_ALIASES = {"filename": ["filename"], "date": ["acqtime"]}


def is_bids(root: Path) -> bool:
    return root.is_dir() and (any(root.glob("sub-*/anat")) or any(root.glob("sub-*/ses-*/anat")))


def find_bids_scans(root: Path) -> list[Scan]:
    """Return a scan for each T1w or UNIT1 file below `root`."""
    scans = []
    for pattern in "sub-*/anat/sub-*T1*.nii*", "sub-*/ses-*/anat/sub-*T1*.nii*":
        for path in filter(is_volume, root.glob(pattern)):
            if not volume_stem(path.name).endswith(("_T1w", "_UNIT1")):
                continue
            subject, session = path.relative_to(root).parts[:2]
            session = "" if session == "anat" else session
            scan = Scan(subject, session, (str(path),), run=path.name)
            scan = with_acquisition_date(with_named(scan, recognise(f"{subject}/{session}")), path)
            # The subject's and session's own names are no description.
            series = re.sub(r"(sub|sess?)-[A-Za-z0-9]+_", "", path.name)
            # The suffix states the contrast. These labels are free text, as in acq-pet_T1w.
            unlabelled = re.sub(r"(acq|rec|task)-[A-Za-z0-9+]+_", "", series)
            is_t1 = is_named_t1(unlabelled) and not is_localiser(series)
            scans.append(replace(scan, series=series, is_declared_t1=is_t1))
    return scans


def with_acquisition_date(scan: Scan, path: Path) -> Scan:
    """Return `scan` with the `acq_time` of its file `path`, if a `*_scans.tsv` lists one."""
    # An absent annexed file dates nothing, as if there were none.
    for table_path in filter(Path.exists, path.parent.parent.glob("sub-*_scans.tsv")):
        try:
            rows = read_table(table_path, _SCANS_FILE_ALIASES, ["filename", "date"])
        except (NoHeaderError, NoRowsError):  # acq_time is optional
            continue
        for row in rows:
            name = row.cells["filename"].replace("\\", "/").rpartition("/")[2]
            date = parse_plain_date(row.known("date"))
            if volume_stem(name) == volume_stem(path.name) and date:
                return replace(scan, when=When(date, scan.when.day))
    return scan
