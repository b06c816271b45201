"""Which kind of scan a file is, by its name; and the size of the volumes that it becomes."""

import re
from pathlib import Path

from swintcn.atomic import PathLike

SIDE = 224  # pixels of 1 mm

_VOLUME = re.compile(r"\.(nii|nii\.gz|mgz|mgh|hdr|img|hdr\.gz|img\.gz)$", re.IGNORECASE)
_PICTURE = re.compile(r"\.(jpe?g|png)$", re.IGNORECASE)


def is_volume(path: PathLike) -> bool:
    return bool(_VOLUME.search(str(path)))


def is_picture(path: PathLike) -> bool:
    return bool(_PICTURE.search(str(path)))


def is_dicom(path: PathLike) -> bool:
    """Scanners often give DICOM files no extension, so the format's signature counts too."""
    if str(path).lower().endswith((".dcm", ".ima")):
        return True
    with open(path, "rb") as file:
        return file.read(132)[128:] == b"DICM"


def volume_stem(name: str) -> str:
    return _VOLUME.sub("", name)


def other_half(path: str) -> str | None:
    """The .img of a .hdr and the reverse; None for formats held in one file."""
    halves = {"hdr": "img", "img": "hdr", "HDR": "IMG", "IMG": "HDR"}
    found = re.search(r"\.(hdr|img|HDR|IMG)(\.gz)?$", path)
    return f"{path[: found.start()]}.{halves[found[1]]}{found[2] or ''}" if found else None


def volume_paths(path: PathLike) -> tuple[str, ...]:
    """A volume's file, followed by the other half of an Analyze or NIfTI pair."""
    other = other_half(str(path))
    return (str(path), other) if other and Path(other).exists() else (str(path),)
