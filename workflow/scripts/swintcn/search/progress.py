"""The line that tells users how a search is going."""

from collections.abc import Sequence
from datetime import timedelta
from itertools import pairwise

from swintcn.search.trials import Trial

RECENT = 5


def progress_line(history: Sequence[Trial], proposed_at: Sequence[float], generations: int) -> str:
    """`proposed_at` holds the clock time at which each generation so far began, and now."""
    done = len(proposed_at) - 1
    laps = sorted(b - a for a, b in pairwise(proposed_at[-RECENT - 1 :]))
    # By the clock, which counts queues and other folds; the lower median skips a pause in the run.
    left = timedelta(seconds=round(laps[(len(laps) - 1) // 2] * (generations + 1 - done)))
    return (
        f"{done} of {generations + 1} generations, "
        f"best validation loss {min(trial.fitness for trial in history):.4f}, about {left} left"
    )
