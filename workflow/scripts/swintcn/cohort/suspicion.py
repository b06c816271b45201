"""Ranking scans by the evidence that something went wrong with them."""

from collections.abc import Sequence
from statistics import median

from swintcn.cohort.entry import ScanRow
from swintcn.settings import Limits

# Age and atrophy take a good fit this far towards the limits of these scores.
HARMLESS = {"dice": 0.45, "correlation": 0.6, "contrast": 0.6}
NOISY = 4  # times the usual noise; it excludes nothing, but counts here as a limit would


def worst_first(scans: Sequence[ScanRow], limits: Limits) -> list[ScanRow]:
    """Failures; then by how far any one score has gone from the cohort's median to its limit."""
    usual = {
        name: median(values)
        for name in ("dice", "correlation", "coverage", "contrast", "motion", "noise")
        if (values := [value for scan in scans if (value := getattr(scan, name)) is not None])
    }
    ends = {
        "dice": limits.min_dice,
        "correlation": limits.min_correlation,
        "coverage": limits.min_coverage,
        "contrast": limits.min_contrast,
        "motion": limits.max_motion,
        "noise": NOISY * usual.get("noise", 0),
    }

    def evidence(scan: ScanRow) -> float:
        if scan.dice is None:  # aligned
            return 1 - (scan.correlation or 0)
        shares = (
            (value - usual[name]) / (end - usual[name]) - HARMLESS.get(name, 0)
            for name, end in ends.items()
            if end is not None and (value := getattr(scan, name)) is not None and end != usual[name]
        )
        return max(shares, default=0)

    return sorted(scans, key=lambda scan: (not scan.failed, -evidence(scan)))
