"""Regression as the task: each scan's target, and the thirds that stand in for classes."""

from collections.abc import Sequence
from dataclasses import replace

from swintcn.cohort.entry import Entry
from swintcn.cohort.people import in_use
from swintcn.cohort.tables import as_number
from swintcn.errors import StudyError

THIRDS = ["lower third", "middle third", "upper third"]


def with_target(entry: Entry, column: str) -> Entry:
    cell = entry.values().get(column, "")
    if (target := as_number(cell)) is None and cell:
        raise StudyError(f"target: the {column} of {entry.subject}, '{cell}', is not a number.")
    reason = "no value of the target" if target is None else ""
    return replace(entry, target=target, reason=entry.reason or reason)


def with_thirds(entries: Sequence[Entry], study: Sequence[Entry]) -> list[Entry]:
    """By the values in `study`. They deal subjects into folds and describe them, and no more."""
    values = sorted(entry.target for entry in in_use(study) if entry.target is not None)
    if values[0] == values[-1]:
        raise StudyError(f"target: every scan has the value {values[0]:g}.")
    # Below the largest value, so that a score with a ceiling has an upper third too.
    below = [value for value in values if value < values[-1]]
    cuts = [min(values[(len(values) * n - 1) // 3], below[-1]) for n in (1, 2)]
    return [
        one if one.target is None else replace(one, third=THIRDS[sum(one.target > c for c in cuts)])
        for one in entries
    ]
