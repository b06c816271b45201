"""Archives among the scans. They are never extracted, but those that may hold scans are named."""

import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path, PurePosixPath

from swintcn.cohort.conventions import recognise
from swintcn.cohort.scan import Scan
from swintcn.formats import is_picture, is_volume

MAX_TAR_MEMBERS = 20  # a compressed tar file is listed by decompressing it
_ARCHIVE = re.compile(r"\.(zip|tar|tgz|tar\.(gz|bz2|xz)|7z|rar)$", re.IGNORECASE)


def is_archive(path: Path) -> bool:
    return bool(_ARCHIVE.search(path.name))


def is_dicom_name(name: str) -> bool:
    """Guess from a file's `name` alone: DICOM files are numbered, and often have no extension."""
    suffix = PurePosixPath(name).suffix.lower()
    is_numbered = bool(re.search(r"\d", name)) and not re.search(r"[a-z]", suffix)
    return suffix in (".dcm", ".ima") or is_numbered


def find_unread_archives(root: Path, files: Sequence[Path], scans: Iterable[Scan]) -> list[Path]:
    """Return the archives among `files`, which lie below `root`, that may hold further scans.

    That excludes those in the directory of a subject of `scans`, and those that were extracted.
    """
    subjects = {scan.subject for scan in scans}
    extracted = {(path.parent.name, path.name) for path in files}
    extracted |= {("", name) for _, name in extracted}

    def is_unread(archive: Path) -> bool:
        directories = archive.relative_to(root).parts[:-1]
        named = recognise("/".join(directories))
        if subjects & {*directories, named.subject if named else ""}:
            return False
        members = _list_members(archive)
        return members is None or any(
            (is_volume(member.name) or is_picture(member.name) or is_dicom_name(member.name))
            and not member.name.startswith(".")
            and (member.parent.name, member.name) not in extracted
            for member in members
        )

    return [path for path in files if is_archive(path) and is_unread(path)]


def _list_members(archive: Path) -> list[PurePosixPath] | None:
    """Return the files of a zip, or the first ones of a tar file; None if it cannot be listed."""
    try:
        if archive.suffix.lower() == ".zip":
            with zipfile.ZipFile(archive) as zipped:
                return [PurePosixPath(m.filename) for m in zipped.infolist() if not m.is_dir()]
        with tarfile.open(archive) as tar:
            members = (member for member in tar if member.isfile())
            return [PurePosixPath(member.name) for member in islice(members, MAX_TAR_MEMBERS)]
    except (OSError, EOFError, zipfile.BadZipFile, tarfile.TarError, zlib.error):
        return None
