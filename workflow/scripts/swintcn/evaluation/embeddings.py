"""Each scan's embedding, as a table and an array for users' own statistics."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from safetensors import safe_open

from swintcn.atomic import PathLike, atomic
from swintcn.cohort.entry import ScanRow
from swintcn.cohort.people import in_use
from swintcn.files import write_tsv
from swintcn.scans import ScanFile

IDS = ("subject", "session", "diagnosis")


def read_embedding(scan: ScanFile) -> np.ndarray:
    """(slices, cells, channels)."""
    with safe_open(scan.path, "numpy") as file:
        return file.get_tensor("embeddings")


def export_embeddings(
    scans: Sequence[ScanRow], cached: Mapping[str, ScanFile], table: PathLike, array: PathLike
) -> None:
    """Row n of the table, which has the mean over slices and cells, is row n of the array."""
    used = in_use(scans)
    shape = read_embedding(cached[used[0].name]).shape
    channels = [f"e{number}" for number in range(shape[-1])]
    with atomic(array) as partial:
        whole = np.lib.format.open_memmap(partial, "w+", np.float16, (len(used), *shape))

        def rows() -> Iterator[dict[str, object]]:
            for row, scan in zip(whole, used, strict=True):
                row[:] = read_embedding(cached[scan.name])
                means = zip(channels, row.mean(axis=(0, 1), dtype=float).tolist(), strict=True)
                yield {name: getattr(scan, name) for name in IDS} | dict(means)

        write_tsv(table, rows(), [*IDS, *channels])
        whole.flush()
