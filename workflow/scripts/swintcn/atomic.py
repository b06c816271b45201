"""Writing a file so that a killed job never leaves half of it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

PathLike = str | Path
PARTIAL = ".partial."

# Each is told of a file before it is written, and may refuse. See `outdir.job_records`.
watchers: list[Callable[[Path], None]] = []


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """Yield a sibling path to write, which replaces `path` only once it is complete."""
    path = Path(path)
    for watcher in watchers:
        watcher(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    # A fixed name, so that the next attempt overwrites what a killed job left.
    partial = path.with_name(PARTIAL + path.name)
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
