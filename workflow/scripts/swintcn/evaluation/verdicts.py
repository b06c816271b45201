"""What a reader of the results must be warned of."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from swintcn.evaluation.names import headlines

SHUFFLED, DEMOGRAPHICS, PERMUTED = "shuffled labels", "age and sex alone", "permutation test"
AT_CHANCE, VALID, BEATS_CHANCE = "not above chance", "valid", "better than permuted labels"


@dataclass(frozen=True)
class Cautions:
    confounders: list[tuple[str, str, str]]  # factor, strength and p
    demographics_predict: bool
    shuffled_above_chance: bool


def cautions(
    confounds: pd.DataFrame,
    metrics: pd.DataFrame,
    classes: Sequence[str],
    audit: pd.DataFrame | None,
) -> Cautions:
    """From the stored tables."""
    auc, headline = list(headlines(classes).items())[-1]
    flagged = confounds.loc[confounds["confounded"] == "yes", ["factor", "strength", "p"]]
    alone = metrics[(metrics["model"] == "demographics") & (metrics["metric"] == auc)]
    failed = [] if audit is None else audit_rows(audit).query("not passed")["check"].tolist()
    return Cautions(
        confounders=list(flagged.itertuples(index=False, name=None)),
        demographics_predict=bool((pd.to_numeric(alone["ci_low"]) > headline.chance).any()),
        shuffled_above_chance=SHUFFLED in failed,
    )


def audit_rows(audit: pd.DataFrame) -> pd.DataFrame:
    return audit.assign(passed=audit["verdict"].isin([AT_CHANCE, VALID, BEATS_CHANCE]))
