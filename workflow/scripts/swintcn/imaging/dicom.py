"""DICOM series. dcm2niix converts them; we choose the series, and check that it is whole, which
dcm2niix does not. Only voxels and geometry are kept, so no identifier reaches the results."""

import subprocess
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import nibabel as nib
import numpy as np

from swintcn.cohort.series import Kind, rank_series
from swintcn.errors import BadScanError
from swintcn.imaging.limits import checked_shape

MAX_SLICE_OFFSET = 0.1  # of a slice step
# Its exit codes for a folder that it cannot read or write; and that of a process that was killed.
MACHINE_FAULTS = {5, 6, 7, -9}

Series = list[Any]  # pydicom's headers, one for each file


def read_series(paths: Sequence[Path], named_file: str = "") -> nib.Nifti1Image:
    """The series of `named_file`, or else the T1 among `paths`."""
    with warnings.catch_warnings(action="ignore"):  # of values that break the standard
        named_first = sorted(paths, key=lambda path: path.name != named_file)  # before its copies
        series = _chosen(list(_headers(named_first)), named_file)
        _check_whole(series)
        return _converted(series)


def _headers(paths: Sequence[Path]) -> Iterator[Any]:
    import pydicom

    seen = set()
    for path in paths:
        header = pydicom.dcmread(path, stop_before_pixels=True, force=True)
        if "Rows" not in header:  # a report or an index
            continue
        # A file that was downloaded twice. Some anonymisers give every image one UID.
        identity = [header.get(tag) for tag in ("SOPInstanceUID", "SeriesInstanceUID", "EchoTime")]
        key = str([*identity, header.get("ImageType"), _positions(header)])
        if key not in seen or not identity[0]:
            seen.add(key)
            yield header


def _chosen(headers: Series, named_file: str) -> Series:
    found: defaultdict[tuple[Any, ...], Series] = defaultdict(list)
    for header in headers:
        is_phase = bool({"P", "PHASE"} & set(header.get("ImageType") or ()))
        echo = header.get("EchoTime") or 0
        found[header.get("SeriesInstanceUID"), is_phase, echo].append(header)
    if named_file:
        for own in found.values():
            if any(Path(header.filename).name == named_file for header in own):
                return own
        found.clear()
    if not found:
        raise BadScanError("no readable DICOM series")
    # Of each series, the magnitude of the first echo.
    best_last = sorted(found, key=lambda key: key[1:], reverse=True)
    series = list({key[0]: found[key] for key in best_last}.values())
    if len(series) == 1:
        return series[0]
    if len({(own[0].get("PatientID"), own[0].get("StudyInstanceUID")) for own in series}) > 1:
        raise BadScanError(
            "the DICOM is of several people or visits; give each a folder of its own"
        )
    descriptions = [str(own[0].get("SeriesDescription", "")) for own in series]
    ranks = list(map(rank_series, descriptions))
    ranked = [rank for rank in ranks if rank[0] in (Kind.T1, Kind.ENHANCED)]
    if (count := ranks.count(min(ranked)) if ranked else 0) != 1:
        raise BadScanError(
            f"{len(series)} DICOM series share the folder and {count} are described as T1; give "
            "the one to use a folder of its own"
        )
    return series[ranks.index(min(ranked))]


def _positions(header: Any) -> list[Any]:
    if frames := header.get("PerFrameFunctionalGroupsSequence"):
        planes = (frame.get("PlanePositionSequence") for frame in frames)
        return [plane and plane[0].get("ImagePositionPatient") for plane in planes]
    return [header.get("ImagePositionPatient")]


def _check_whole(series: Series) -> None:
    positions = [position for header in series for position in _positions(header)]
    if not all(positions):
        raise BadScanError("the DICOM images do not say where they lie")
    frames = sum(int(header.get("NumberOfFrames") or 1) for header in series)
    checked_shape((series[0].Columns, series[0].Rows, frames))
    points = np.array(positions, float)
    if len(np.unique(points.round(2), axis=0)) < len(points):
        raise BadScanError(
            "a 4D DICOM series: several images share a position, as those of two echoes do"
        )
    if len(points) > 1:
        points = points[np.argsort(points[:, np.ptp(points, axis=0).argmax()])]
        step = (points[-1] - points[0]) / (len(points) - 1)
        if np.abs(np.diff(points, axis=0) - step).max() > MAX_SLICE_OFFSET * np.linalg.norm(step):
            raise BadScanError("the DICOM slices are unevenly spaced: one is missing or damaged")


def _gather(series: Series, folder: Path) -> None:
    """In a folder of their own, because dcm2niix reads every file beside the ones it is given."""
    import pydicom
    from pydicom import uid

    study = {tag: series[0].get(tag) for tag in ("StudyInstanceUID", "StudyDate", "StudyTime")}
    for index, header in enumerate(series):
        is_deflated = (
            header.file_meta.get("TransferSyntaxUID") == uid.DeflatedExplicitVRLittleEndian
        )
        if not is_deflated and all(header.get(tag) == value for tag, value in study.items()):
            (folder / f"{index}.dcm").symlink_to(Path(header.filename).resolve())
        else:
            # dcm2niix neither inflates, nor stacks files that an exporter stamped as new studies.
            whole = pydicom.dcmread(header.filename, force=True)
            for tag, value in study.items():
                setattr(whole, tag, value)
            if is_deflated:
                whole.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
            whole.save_as(folder / f"{index}.dcm")


def _converted(series: Series) -> nib.Nifti1Image:
    import dcm2niix

    with TemporaryDirectory() as name:
        _gather(series, Path(name))
        # -g i ignores the user's own defaults, and -x i keeps the voxels as they were acquired.
        options = ["-g", "i", "-b", "n", "-m", "y", "-x", "i", "-z", "n", "-f", "scan", "-o", name]
        done = subprocess.run([dcm2niix.bin, *options, name], capture_output=True)
        if done.returncode in MACHINE_FAULTS:
            raise RuntimeError(f"dcm2niix failed on {series[0].filename} with {done.returncode}.")
        # On a full disk it exits with 1, as for a bad file, or truncates. This write then raises.
        pixel_count = series[0].Rows * series[0].Columns * sum(len(_positions(h)) for h in series)
        Path(name, "space").write_bytes(bytes(4 * pixel_count if done.returncode else 2**20))
        made = sorted(Path(name).glob("*.nii"))
        if done.returncode or len(made) != 1:
            raise BadScanError(f"unreadable or truncated: dcm2niix made {len(made)} volumes of it")
        return nib.Nifti1Image.from_bytes(made[0].read_bytes())
