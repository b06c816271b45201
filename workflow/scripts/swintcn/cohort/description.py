"""Who is in each class: the counts that a paper's first table gives."""

from collections.abc import Sequence

import pandas as pd

from swintcn.cohort.entry import Entry, ScanRow
from swintcn.cohort.people import in_use

HEADINGS = ["Class", "Subjects", "Scans", "Age", "Sex", "MMSE", "Site"]
UNKNOWN = "\N{EN DASH}"  # a hyphen would be stored with an apostrophe, as a formula is


def describe_classes(scans: Sequence[Entry], classes: Sequence[str]) -> pd.DataFrame:
    """Of the scans in use. Subjects count as they were at their first session."""
    used = pd.DataFrame(in_use(scans), columns=["subject", "age", "sex", "mmse", "site"])
    used["group"] = [scan.group for scan in in_use(scans)]
    used["sessions"] = used.groupby("subject").transform("size")
    first = used.drop_duplicates("subject")
    rows = [
        [name or "unlabelled", len(own), own["sessions"].sum(), *_summaries(own)]
        for name in [*classes, ""]
        if len(own := first[first["group"] == name]) or name
    ]
    return pd.DataFrame(rows, columns=HEADINGS)


def _summaries(own: pd.DataFrame) -> list[str]:
    return [_spread(own["age"]), _tally(own["sex"]), _spread(own["mmse"]), _tally(own["site"])]


def _spread(column: pd.Series) -> str:
    values = column.dropna().astype(float)
    if values.empty:
        return UNKNOWN
    return f"{values.mean():.1f}" + (f" ± {values.std():.1f}" if len(values) > 1 else "")


def _tally(column: pd.Series) -> str:
    counts = column[column != ""].value_counts().sort_index()
    return ", ".join(f"{value}: {count}" for value, count in counts.items()) or UNKNOWN


def describe_quality(scans: Sequence[ScanRow], classes: Sequence[str]) -> pd.DataFrame:
    """Motion and noise by class, in all scans that were scored: a model can learn either."""
    rows = []
    for name in [*classes, ""]:
        own = [scan for scan in scans if scan.group == name and scan.noise is not None]
        if own:
            scores = ([scan.motion for scan in own], [scan.noise for scan in own])
            rows.append([name or "unlabelled", len(own), *map(_quartiles, scores)])
    return pd.DataFrame(rows, columns=["Class", "Scans", "Motion", "Noise"])


def _quartiles(values: Sequence[float | None]) -> str:
    known = pd.Series(values, dtype=float).dropna()
    low, middle, high = known.quantile([0.25, 0.5, 0.75])
    return f"{middle:.2%} ({low:.2%} to {high:.2%})" if len(known) else UNKNOWN
