"""Finding the scans in a folder: BIDS, a cohort's download, or folders of classes or subjects."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from swintcn.cohort import kaggle
from swintcn.cohort.archives import find_unread_archives, is_archive, is_dicom_name
from swintcn.cohort.bids import find_bids_scans, is_bids
from swintcn.cohort.classes import Classes
from swintcn.cohort.conventions import recognise
from swintcn.cohort.identifiers import natural_order
from swintcn.cohort.scan import Scan, with_named
from swintcn.cohort.series import Kind, is_named_t1, kind_of
from swintcn.cohort.visit_names import merge_visits
from swintcn.cohort.xnat import parse_xnat_path, read_series_description
from swintcn.errors import StudyError
from swintcn.formats import is_dicom, is_picture, is_volume, volume_paths, volume_stem
from swintcn.paths import results_within

MAX_FILES = 2_000_000
NOT_A_SCAN = "not NIfTI, MGZ, Analyze, DICOM or a folder of pictures"
SPLIT_FOLDERS = {"train", "training", "val", "valid", "validation", "test", "testing"}
# OASIS-1's Analyze headers are wrong. Its sagittal scans run anterior, superior, left.
OASIS1_ORIENTATION = "ASL"

# Among a session's T1 scans, the first of these patterns that matches any picks those to use.
_PREFERRED = [re.compile(pattern) for pattern in (r"_anon_sbj_111\.", r"mpr-\d", "")]
_OASIS1_ANALYZE = re.compile(r"OAS1_\d{4}_MR\d_mpr(-\d_anon|_n\d_anon_sbj_111)\.(hdr|img)")


@dataclass(frozen=True)
class ScanListing:
    scans: list[Scan]
    unread_archives: list[Path] = field(default_factory=list)  # that may hold further scans


def is_kaggle_scan(scan: Scan) -> bool:
    return bool(scan.class_folder) and kaggle.is_kaggle([Path(scan.paths[0])])


def known_orientation(path: Path) -> str | None:
    return OASIS1_ORIENTATION if _OASIS1_ANALYZE.fullmatch(path.name) else None


def find_scans(root: Path, classes: Classes, outdir: Path) -> ScanListing:
    if is_bids(root):
        scans, files = _preferred(find_bids_scans(root)), _visible_files(root, os.listdir(root))
        if any(map(is_archive, files)):
            files += root.glob("sub-*/**/*.*")
    else:
        files_by_directory = dict(_walk(root, outdir))
        files = [path for paths in files_by_directory.values() for path in paths]
        scans = _identify_all(root, files_by_directory, classes)
    has_archives = any(map(is_archive, files))
    return ScanListing(scans, find_unread_archives(root, files, scans) if has_archives else [])


def _identify_all(
    root: Path, files_by_directory: dict[Path, list[Path]], classes: Classes
) -> list[Scan]:
    pictures = [path for paths in files_by_directory.values() for path in paths if is_picture(path)]
    if kaggle.is_kaggle(pictures):
        return kaggle.regroup(root, pictures)
    scans = [
        identify_scan(root, path, paths, classes)
        for directory, files in files_by_directory.items()
        for path, paths in _volumes(directory, files)
    ]
    # Beside volumes, pictures are previews.
    if not scans:
        return merge_visits(_picture_stacks(root, pictures, classes))
    return merge_visits(_drop_other_series(_preferred(_without_companions(scans))))


def scan_paths(path: Path) -> tuple[str, ...]:
    """The files of the one scan at `path`, if any: a volume, or a folder's DICOM series or
    pictures in slice order. One DICOM file stands for its series."""
    if not path.is_dir() and is_volume(path):
        return volume_paths(path)
    folder = path if path.is_dir() else path.parent
    files = _visible_files(folder, os.listdir(folder))
    series = _dicom_series(files)
    if not path.is_dir():
        return series if str(path) in series else ()
    return series or tuple(str(file) for file in files if is_picture(file))


def _visible_files(folder: Path, names: list[str]) -> list[Path]:
    paths = (folder / name for name in sorted(names, key=natural_order) if not name.startswith("."))
    return [path for path in paths if not path.is_dir()]


def _walk(root: Path, outdir: Path) -> Iterator[tuple[Path, list[Path]]]:
    def unreadable(error: OSError) -> None:
        raise StudyError(f"{error.filename}: {error.strerror}.")

    seen, count = {outdir.resolve()}, 0
    for name, subfolders, files in os.walk(root, onerror=unreadable, followlinks=True):
        folder = Path(name)
        if folder.resolve() in seen:
            subfolders.clear()
            continue
        seen.add(folder.resolve())
        # Any study's volumes and maps, such as those of a copied outdir, are no one's scans.
        theirs = set(subfolders) - results_within(folder) if subfolders else set()
        subfolders[:] = sorted(sub for sub in theirs if not sub.startswith((".", "__MACOSX")))
        if (count := count + len(files)) > MAX_FILES:
            raise StudyError(
                f"{root} holds more than {MAX_FILES:,} files. List the scans in a table."
            )
        yield folder, _visible_files(folder, files)


def _dicom_series(files: list[Path]) -> tuple[str, ...]:
    others = (path for path in files if not (is_volume(path) or is_picture(path)))
    return tuple(str(path) for path in others if path.name != "DICOMDIR" and _is_dicom_file(path))


def _is_dicom_file(path: Path) -> bool:
    """Judge a file that cannot be opened, such as an absent annexed one, by its name."""
    return is_dicom(path) if os.access(path, os.R_OK) else is_dicom_name(path.name)


def _volumes(folder: Path, files: list[Path]) -> Iterator[tuple[Path, tuple[str, ...]]]:
    halves_seen: set[str] = set()
    for path in files:
        if is_volume(path) and str(path) not in halves_seen:
            halves_seen.update(paths := volume_paths(path))
            yield path, paths
    if series := _dicom_series(files):
        yield folder, series


def _below_class(root: Path, path: Path, classes: Classes) -> tuple[str, list[str]]:
    """The class folder above `path`, if any, and the parts of the path that name the scan."""
    parts = list(path.relative_to(root).parts)
    folders = parts if path.is_dir() else parts[:-1]
    at = next((index for index, part in enumerate(folders) if classes.knows(part)), None)
    class_folder, parts = ("", parts) if at is None else (parts[at], parts[at + 1 :])
    return class_folder, [part for part in parts if part.casefold() not in SPLIT_FOLDERS]


def identify_scan(root: Path, path: Path, paths: tuple[str, ...], classes: Classes) -> Scan:
    """Return the scan with the files `paths`, named by the parts of `path` below `root`."""
    class_folder, parts = _below_class(root, path, classes)
    parts = parts or [path.resolve().name]
    named_by_folders = re.sub(r"[_-]T1w?$", "", volume_stem(parts[0])), "_".join(parts[1:-1])
    run = "/".join([class_folder, *parts]).lstrip("/")
    # A DICOM file's name may hold more than its folders do.
    named = recognise("/".join([*parts, Path(paths[0]).name] if path.is_dir() else parts))
    subject, session = (named.subject, named.session or named.date) if named else named_by_folders
    class_folder = class_folder or (named.diagnosis if named else "")
    scan = Scan(subject, session, paths, run, class_folder, known_orientation(path))
    scan = with_named(scan, named)
    if not scan.series and (xnat := parse_xnat_path(parts, root.resolve().name)):
        if not named:
            scan = replace(scan, subject=xnat.subject, session=xnat.experiment)
        elif not scan.session:
            scan = replace(scan, session=xnat.experiment)
        is_described = kind_of(xnat.series) != Kind.UNNAMED
        series = xnat.series if is_described else read_series_description(Path(paths[0]))
        scan = replace(scan, series="" if kind_of(series) == Kind.UNNAMED else series)
    return scan


def _without_companions(scans: list[Scan]) -> list[Scan]:
    """In a flat folder, a_mask.nii beside a_T1w.nii is no second subject."""
    subjects = {scan.subject for scan in scans}

    def is_companion(name: str) -> bool:
        cuts = (cut.start() for cut in re.finditer(r"[_-]", name))
        return any(name[:at] in subjects and kind_of(name[at:]) > Kind.UNNAMED for at in cuts)

    return [scan for scan in scans if not is_companion(scan.subject)]


def _preferred(scans: list[Scan]) -> list[Scan]:
    """Drop the masks, localisers and other contrasts. A scan whose series is described must be a
    T1; any other is dropped only for a better one of its session."""
    sessions: defaultdict[tuple[str, ...], list[Scan]] = defaultdict(list)
    for scan in scans:
        if not scan.series or scan.is_declared_t1 or is_named_t1(scan.series):
            undated = "" if scan.session else scan.image
            sessions[scan.subject, scan.session, undated, scan.class_folder].append(scan)
    chosen = []
    for runs in sessions.values():
        best = min(map(_kind, runs))
        runs = [scan for scan in runs if _kind(scan) == best]
        matches = ([scan for scan in runs if pattern.search(scan.run)] for pattern in _PREFERRED)
        chosen += next(filter(None, matches))
    return chosen


def _kind(scan: Scan) -> Kind:
    """By its name without its IDs, which may be anything, such as PET01 or `post`."""
    own = scan.run.removeprefix(scan.class_folder).replace(scan.subject, "")
    kind = kind_of(scan.series or own.replace(scan.session or "/", "/"))
    return Kind.T1 if scan.is_declared_t1 and kind == Kind.OTHER else kind


def _drop_other_series(scans: list[Scan]) -> list[Scan]:
    """Drop `a/FLAIR/` beside `a/MPRAGE/`: such a directory is a series, not a session."""
    with_t1 = {scan.subject for scan in scans if Kind.T1 in (_kind(scan), kind_of(scan.session))}
    return [
        scan
        for scan in scans
        if scan.subject not in with_t1
        or _kind(scan) == Kind.T1
        or kind_of(scan.session) != Kind.OTHER
        or re.fullmatch(r"[Tt]2", scan.session)  # also the second timepoint
    ]


def _picture_stacks(root: Path, pictures: list[Path], classes: Classes) -> list[Scan]:
    stacks: defaultdict[Path, list[Path]] = defaultdict(list)
    for path in pictures:
        if recognise(path.name):
            stacks[path.with_name(re.sub(r"[_-]\d+$", "", path.stem))].append(path)
        elif len(_below_class(root, path, classes)[1]) > 1:
            stacks[path.parent].append(path)
        else:
            raise StudyError(
                f"{path} is a loose picture that cannot be assigned to a subject. Treating each "
                "picture as a subject would leak one person's slices into both training and test "
                "data. Put each subject's slices in a folder, or list subject, slice and path in "
                "a table."
            )
    return [
        identify_scan(root, stack, tuple(map(str, paths)), classes)
        for stack, paths in stacks.items()
    ]
