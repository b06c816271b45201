"""Whether a model's maps passed their checks, from the tables that the checks wrote."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from swintcn.explain.listing import MAX_COMPLETENESS_ERROR, METHODS

MAX_CORRELATION, MAX_OUTSIDE, MIN_AGREEMENT, MIN_TISSUE_CORRELATION = 0.5, 0.1, 0.3, 0.2


@dataclass(frozen=True)
class Verdict:
    check: str
    value: float
    passed: bool
    is_share: bool = False


def map_verdicts(
    maps: pd.DataFrame, randomisation: pd.DataFrame, deletion: pd.DataFrame
) -> Iterator[Verdict]:
    for row in maps[maps["method"] == "ig"].itertuples():
        error, bound = float(row.completeness_error), f"at most {MAX_COMPLETENESS_ERROR:.0%}"
        check = f"{METHODS['ig']}: completeness error for {row.subject} ({bound}, or raise "
        yield Verdict(f"{check}explain.steps)", error, error <= MAX_COMPLETENESS_ERROR, True)
    for row in randomisation.itertuples():
        r = float(row.correlation)
        check = f"correlation with the map from randomised weights (below {MAX_CORRELATION})"
        yield Verdict(f"{METHODS[row.method]}: {check}", r, r < MAX_CORRELATION)
    margins = deletion.astype({"margin": float}).pivot_table("margin", "method", "order")
    for method, lead in (margins["random"] - margins["map"]).items():
        check = "contrast lost by deleting the strongest patches, beyond random ones (above 0)"
        yield Verdict(f"{METHODS[method]}: {check}", lead, lead > 0)


def group_verdicts(checks: pd.DataFrame) -> Iterator[Verdict]:
    """Of one model's rows. A check that could not be made, as with one fold, is left out."""
    at_least = {
        "fold_agreement": ("correlation between two folds' mean maps", MIN_AGREEMENT),
        "tissue_correlation": (
            "correlation of the patients' mean map with their loss of tissue",
            MIN_TISSUE_CORRELATION,
        ),
    }
    for row in checks[checks["value"] != ""].itertuples():
        value, method = float(row.value), METHODS[row.method]
        if row.check in at_least:
            check, least = at_least[row.check]
            yield Verdict(f"{method}: {check} (at least {least})", value, value >= least)
        else:
            check = f"{method}: share outside the brain (below {MAX_OUTSIDE:.0%})"
            yield Verdict(check, value, value < MAX_OUTSIDE, True)
