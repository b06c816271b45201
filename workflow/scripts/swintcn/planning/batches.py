"""Splitting scans into jobs. A scan's batch follows from its name: adding one moves no other."""

from collections import defaultdict
from collections.abc import Iterable

from swintcn.keys import seed_from

MIN_BATCH_COUNT = 4
# A job starts in seconds. A raw head then takes a quarter of a minute, and an aligned scan little.
RAW_BATCH_SIZE, ALIGNED_BATCH_SIZE = 8, 64
# An encoder job takes a whole GPU or every core, and loads its model once.
ENCODER_JOB_SIZE = 1024
FIRST_EXTERNAL_BATCH = 80_000


def split_batches(names: list[str], batch_size: int, first: int = 0) -> dict[str, list[str]]:
    """Return the `names` in each batch, which has at most `batch_size` on average."""
    count = MIN_BATCH_COUNT
    while count * batch_size < len(names):
        count *= 2
    batches = defaultdict(list)
    for name in names:
        batches[str(first + seed_from(name) % count)].append(name)
    return dict(sorted(batches.items()))


def group_batches(batches: Iterable[str], batch_size: int) -> dict[str, list[str]]:
    """Return the `batches` in each encoder job, which is numbered by the first that it can have."""
    groups, step = defaultdict(list), ENCODER_JOB_SIZE // batch_size
    for batch in batches:
        groups[str(int(batch) // step * step)].append(batch)
    return dict(groups)
