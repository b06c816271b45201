"""A table's columns as numbers, by what a fold's training subjects show."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from swintcn.cohort.tables import as_number

Values = Mapping[str, str]  # a scan's, by column; "" is missing
ALWAYS_CATEGORIES = ("site", "cohort")


@dataclass(frozen=True)
class Coding:
    levels: dict[str, list[str] | None] = field(default_factory=dict)  # None for a number
    mean: list[float] = field(default_factory=list)
    spread: list[float] = field(default_factory=list)

    @classmethod
    def of(cls, names: Sequence[str], scans: Sequence[Values]) -> "Coding":
        levels: dict[str, list[str] | None] = {}
        for name in names:
            cells = {scan[name].casefold() for scan in scans if scan[name]}
            is_number = name not in ALWAYS_CATEGORIES and None not in map(as_number, cells)
            levels[name] = None if is_number else sorted(cells)
        known = np.ma.masked_invalid(np.array([cls(levels)._plain(scan) for scan in scans]))
        mean, spread = known.mean(axis=0).filled(0), known.std(axis=0).filled(0)
        return cls(levels, mean.tolist(), spread.tolist())

    def _plain(self, scan: Values) -> list[float]:
        numbers = []
        for name, levels in self.levels.items():
            cell = scan[name].casefold()
            if levels is None:
                numbers.append(np.nan if (number := as_number(cell)) is None else number)
            else:
                numbers += [float(cell == level) if cell in levels else np.nan for level in levels]
        return numbers

    def encode(self, scans: Sequence[Values]) -> np.ndarray:
        """Standardised. What is missing, or a category that training never saw, is the mean."""
        plain = np.array([self._plain(scan) for scan in scans]).reshape(len(scans), len(self.mean))
        spread = np.array(self.spread)
        return np.nan_to_num((plain - self.mean) / np.where(spread > 1e-12, spread, np.inf))
