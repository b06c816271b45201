"""Digests of files, remembered so that planning need not read every scan again."""

import os
from pathlib import Path

from swintcn.formats import volume_paths
from swintcn.keys import digest, sha256
from swintcn.records import read_if_whole, write_record


class Checksums:
    def __init__(self, store: Path) -> None:
        self._store = store
        self._stored = read_if_whole(store, dict[str, str]) or {}
        self._used: dict[str, str] = {}

    def of_file(self, path: Path) -> str:
        stat = path.stat()
        # Size and mtime can be put back after a change; ctime cannot.
        key = digest(os.path.abspath(path), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
        self._used[key] = self._used.get(key) or self._stored.get(key) or sha256(path)
        return self._used[key]

    def of_input(self, path: Path) -> str:
        """A folder of weights, or a file with the other half of its pair."""
        if path.is_dir():
            files = sorted(path.rglob("*.safetensors"))
            return digest([(str(file.relative_to(path)), self.of_file(file)) for file in files])
        return digest([self.of_file(Path(half)) for half in volume_paths(path)])

    def save(self) -> None:
        if self._used != self._stored:
            write_record(self._store, self._used)
            self._stored = dict(self._used)
