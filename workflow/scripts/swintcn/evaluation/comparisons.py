"""Paired comparisons of each model with its control."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
from scipy import stats

from swintcn.cohort.roles import Split
from swintcn.evaluation.metrics import Scores, with_intervals
from swintcn.evaluation.names import headlines
from swintcn.evaluation.tables import Scorer
from swintcn.settings import Comparison, Scoring

COLUMNS = [
    *("experiment", "model", "control", "metric"),
    *("difference", "ci_low", "ci_high", "p", "p_holm", "data"),
]


def compare(
    predictions: pd.DataFrame,
    split: Split,
    experiments: Mapping[str, Sequence[Comparison]],
    scoring: Scoring,
) -> pd.DataFrame:
    """The interval resamples subjects; the test also covers the variation between folds.

    Holm's correction runs over all the tests of one experiment.
    """
    by_model = predictions.groupby("model")
    metrics = list(headlines(scoring.classes))
    tested = [role == "test" for roles in split.values() for role in roles.values()]
    test_to_train = tested.count(True) / tested.count(False)

    @cache
    def pooled(model: str) -> Scores:
        return Scorer(scoring).overall(by_model.get_group(model))

    @cache
    def by_fold(model: str) -> Scores:
        plain = Scorer(replace(scoring, resamples=0))
        folds = by_model.get_group(model).groupby("fold", sort=False)
        scores = [plain.overall(rows) for _, rows in folds]
        return {metric: np.array([one[metric][0] for one in scores]) for metric in metrics}

    def tests(model: str, control: str) -> pd.DataFrame:
        gaps = {metric: pooled(model)[metric] - pooled(control)[metric] for metric in metrics}
        paired = (by_fold(model)[metric] - by_fold(control)[metric] for metric in metrics)
        p = [corrected_t_test(differences, test_to_train) for differences in paired]
        return with_intervals(gaps).assign(model=model, control=control, p=p, data=scoring.data)

    parts = [
        tests(model, control).assign(experiment=experiment)
        for experiment, arms in experiments.items()
        for model, control in dict.fromkeys((arm.model, arm.control) for arm in arms)
        if model != control
    ]
    if not parts:
        return pd.DataFrame(columns=COLUMNS)
    table = pd.concat(parts, ignore_index=True).rename(columns={"value": "difference"})
    table["p_holm"] = table.groupby("experiment")["p"].transform(lambda p: holm(p.to_numpy()))
    return table[COLUMNS]


def corrected_t_test(differences: np.ndarray, test_to_train: float) -> float:
    """Nadeau and Bengio's two-sided p. Folds share training subjects, so their differences vary
    less than independent ones would, and a plain paired t-test finds too much."""
    differences = differences[np.isfinite(differences)]
    count = len(differences)
    if count and not differences.any():
        return 1.0
    if count < 2 or np.ptp(differences) < 1e-12:  # no spread to judge the difference by
        return float("nan")
    variance = (1 / count + test_to_train) * differences.var(ddof=1)
    return float(2 * stats.t.sf(abs(differences.mean()) / np.sqrt(variance), count - 1))


def holm(p: np.ndarray) -> np.ndarray:
    order = np.argsort(p)  # NaN sorts last, and stays NaN
    adjusted = np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1)
