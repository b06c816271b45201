"""A result with its files, kept under a key of all that decides it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, is_dataclass
from pathlib import Path
from typing import Any

from swintcn.keys import digest
from swintcn.keys import sha256 as checksum
from swintcn.records import read_if_whole, values_of, write_record


@dataclass(frozen=True)
class Stamp:
    """What a file was when it was made."""

    size: int
    mtime_ns: int
    sha256: str

    @classmethod
    def of(cls, path: Path) -> "Stamp":
        stat = path.stat()
        return cls(stat.st_size, stat.st_mtime_ns, checksum(path))

    def fits(self, path: Path, of_file: Callable[[Path], str] = checksum) -> bool:
        """The content is read only where the time differs, as after a plain copy."""
        try:
            stat = path.stat()
        except (FileNotFoundError, NotADirectoryError):
            return False
        same_time = stat.st_mtime_ns == self.mtime_ns
        return stat.st_size == self.size and (same_time or of_file(path) == self.sha256)


@dataclass(frozen=True)
class Entry[T]:
    key: str
    files: dict[str, Stamp]  # by name; they lie beside the entry
    result: T

    @property
    def contents(self) -> str:
        return digest({name: stamp.sha256 for name, stamp in self.files.items()})

    def is_whole(self, folder: Path, of_file: Callable[[Path], str] = checksum) -> bool:
        return all(stamp.fits(folder / name, of_file) for name, stamp in self.files.items())

    def answers(self, key: str, folder: Path) -> bool:
        """By content, so that forcing a rule finds damage that kept a file's size and time."""
        stamps = ((folder / name, stamp) for name, stamp in self.files.items())
        return self.key == key and all(p.is_file() and checksum(p) == s.sha256 for p, s in stamps)


def current(path: Path, key: str, kind: Any) -> Entry[Any] | None:
    """The entry at `path`, unless it is for another key or anything in it is damaged."""
    entry = read_if_whole(path, Entry[kind])
    return entry if entry and entry.answers(key, path.parent) else None


def cached[T](path: Path, key: str, kind: Any, make: Callable[[], T]) -> Entry[T]:
    """The current entry at `path`, made if there is none.

    `kind` is the type of the result, whose files are those that it names in the entry's folder.
    """
    entry = read_if_whole(path, Entry[kind])
    if entry and entry.answers(key, path.parent):
        return entry
    # The entry goes first and returns last, so that it never vouches for other files.
    path.unlink(missing_ok=True)
    for name in entry.files if entry else ():
        path.with_name(name).unlink(missing_ok=True)
    result = make()
    own = {file.name: Stamp.of(file) for file in _paths_in(result) if file.parent == path.parent}
    write_record(path, entry := Entry(key, own, result))
    return entry


def _paths_in(value: Any) -> Iterator[Path]:
    if isinstance(value, Path):
        yield value
    elif is_dataclass(value):
        for part in values_of(value).values():
            yield from _paths_in(part)
