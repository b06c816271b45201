"""Scans in XNAT's layout: `[<project>/][<subject>/]<experiment>/scans/<series>/resources/...`."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from swintcn.formats import is_picture, is_volume


@dataclass(frozen=True)
class XnatPath:
    subject: str  # the experiment, if the path has no subject directory
    experiment: str  # "" if it stands for the subject
    series: str  # the directory's name, such as 2-MPRAGE


def parse_xnat_path(parts: Sequence[str], root_name: str) -> XnatPath | None:
    """Parse the `parts` of a path below the directory `root_name`; None for another layout."""
    for index in range(len(parts) - 2):
        is_download = parts[index] == "scans" and parts[index + 2] == "resources"
        is_archive = parts[index] == "SCANS" and parts[index + 2] in ("DICOM", "NIFTI")
        if is_download or is_archive:
            subject, *experiment = parts[max(index - 2, 0) : index] or [root_name]
            return XnatPath(subject, "".join(experiment), parts[index + 1])
    return None


def read_series_description(path: Path) -> str:
    """Return the SeriesDescription of the DICOM file `path`, or "" if it has none."""
    if is_volume(path) or is_picture(path):
        return ""
    import pydicom

    try:
        with warnings.catch_warnings(action="ignore"):  # of values that break the standard
            header = pydicom.dcmread(path, stop_before_pixels=True, force=True)
            return str(header.get("SeriesDescription", ""))
    except Exception:  # preprocessing reads the file again, and reports the fault for that scan
        return ""
