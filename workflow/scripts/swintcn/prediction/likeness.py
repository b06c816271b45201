"""Whether a new scan is like those that a model was trained on."""

from collections.abc import Mapping, Sequence
from statistics import fmean, pstdev

from swintcn.cohort.entry import ScanRow

MEASURES = {
    "age": "age",
    "brain_ml": "intracranial volume",
    "contrast": "contrast of white and grey matter",
    "noise": "noise",
}
SPREADS, FEWEST = 3.5, 8
Ranges = dict[str, tuple[float, float]]


def usual_ranges(scans: Sequence[ScanRow]) -> Ranges:
    """From the mean and spread, so that a bundle holds no one's own value."""
    ranges = {}
    for name in MEASURES:
        values = [value for scan in scans if (value := getattr(scan, name)) is not None]
        if len(values) >= FEWEST:
            # Ages are spread evenly between a study's limits.
            reach = (2.5 if name == "age" else SPREADS) * pstdev(values) + 0.02 * abs(fmean(values))
            ranges[name] = (fmean(values) - reach, fmean(values) + reach)
    return ranges


def unlike(scan: ScanRow, ranges: Mapping[str, tuple[float, float]]) -> list[str]:
    return [
        f"{'low' if value < low else 'high'} {MEASURES[name]}"
        for name, (low, high) in ranges.items()
        if (value := getattr(scan, name)) is not None and not low <= value <= high
    ]
