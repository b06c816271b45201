"""The per-scan cache under the batched rules.

A job takes a batch of scans, so that imports are paid once, but each scan's result is kept apart
under a key of its input, settings and code. A rerun batch therefore computes only what changed.
"""

import logging
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from swintcn.atomic import PathLike
from swintcn.cache import Entry, cached
from swintcn.errors import BadScanError
from swintcn.keys import content_key
from swintcn.records import read_if_whole, read_record, write_record
from swintcn.scans import Anatomy, Brain, Failure, ScanFile, Source, Volume

type Input = Source | Brain | ScanFile
type Output = Brain | Volume | Anatomy | ScanFile


@dataclass(frozen=True)
class Manifest[T]:
    scans: list[T]
    # By name, so that a manifest changes when a scan's files do.
    contents: dict[str, str]


def attempt[Given: Input, Made: Output](
    step: Callable[[Given, Path], Made], scan: Given | Failure, folder: Path
) -> Made | Failure:
    """A step takes a scan and the path prefix of its new files."""
    if isinstance(scan, Failure):
        return scan
    try:
        return step(scan, folder / scan.name)
    except BadScanError as error:
        return Failure(scan.name, str(error), scan if isinstance(scan, Brain) else None)


def run_batch[Given: Input, Made: Output](
    scans: Iterable[Given | Failure],
    step: Callable[[Given, Path], Made],
    kind: type[Made],
    recipe: object,
    manifest: PathLike,
    worker_count: int = 1,
) -> None:
    """Apply `step` to each scan not yet cached for `recipe`, and list the results in `manifest`."""
    folder, settings = Path(manifest).parent, content_key(recipe)

    def make(scan: Given | Failure) -> Made | Failure:
        made = attempt(step, scan, folder)
        outcome = made.reason if isinstance(made, Failure) else "done"
        logging.getLogger(__name__).info("%s: %s", scan.name, outcome)
        return made

    def get_entry(scan: Given | Failure) -> tuple[str, Entry[Made | Failure]]:
        key, path = content_key([settings, scan]), folder / f"{scan.name}.json"
        return scan.name, cached(path, key, kind | Failure, partial(make, scan))

    with ThreadPoolExecutor(worker_count) as pool:
        entries = dict((pool.map if worker_count > 1 else map)(get_entry, scans))
    contents = {name: entry.contents for name, entry in entries.items()}
    write_record(manifest, Manifest([entry.result for entry in entries.values()], contents))


def read_manifests[Made: Output](
    manifests: Iterable[PathLike], kind: type[Made]
) -> dict[str, Made | Failure]:
    listing: Any = Manifest
    stored = (read_record(path, listing[kind | Failure]) for path in manifests)
    return {scan.name: scan for manifest in stored for scan in manifest.scans}


def read_successes[Made: Output](
    manifests: Iterable[PathLike], kind: type[Made]
) -> dict[str, Made]:
    scans = read_manifests(manifests, kind)
    return {name: scan for name, scan in scans.items() if not isinstance(scan, Failure)}


def read_views(manifests: Iterable[PathLike]) -> dict[str, list[Path]]:
    """By scan name, its file in each of the manifests that list it."""
    views: dict[str, list[Path]] = {}
    for manifest in manifests:
        for name, file in read_successes([manifest], ScanFile).items():
            views.setdefault(name, []).append(file.path)
    return views


def batch_is_whole(manifest: Path, of_file: Callable[[Path], str]) -> bool:
    """False once any of its scans' files was deleted, damaged or made anew by another batch."""
    for name, contents in read_record(manifest, Manifest[Any]).contents.items():
        entry = read_if_whole(manifest.with_name(f"{name}.json"), Entry[Any])
        if not (entry and entry.contents == contents and entry.is_whole(manifest.parent, of_file)):
            return False
    return True
