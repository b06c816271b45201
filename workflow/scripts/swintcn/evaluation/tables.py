"""From test predictions to the metric tables: pooled, and by fold, class and group."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from swintcn.cohort.entry import ScanRow
from swintcn.cohort.people import first_sessions
from swintcn.evaluation.decisions import decision_scores
from swintcn.evaluation.metrics import (
    Scores,
    class_scores,
    overall_scores,
    resampling_weights,
    with_intervals,
)
from swintcn.evaluation.pooling import as_arrays
from swintcn.settings import Scoring

SCORES = ["value", "ci_low", "ci_high"]
SCORE_COLUMNS = ["metric", *SCORES, "subjects", "data"]


@dataclass(frozen=True)
class Scorer:
    scoring: Scoring

    def overall(self, predictions: pd.DataFrame) -> Scores:
        return self._resampled(predictions, partial(overall_scores, classes=self.scoring.classes))

    def decisions(self, predictions: pd.DataFrame) -> Scores:
        if "threshold" not in predictions:
            return {}
        score = partial(decision_scores, prevalence=self.scoring.prevalence)
        return self._resampled(predictions, score, "threshold")

    def table(self, predictions: pd.DataFrame, by: Sequence[str] = ("model",)) -> pd.DataFrame:
        """The metrics of each group of rows, in the order in which the groups first appear. Those
        of decisions are left out of a model's parts, which are too small for them."""
        parts, is_whole = [], set(by) <= {"model", "cohort"}
        for group, rows in predictions.groupby(list(by), sort=False):
            scores = self.overall(rows) | (self.decisions(rows) if is_whole else {})
            parts.append(self._rows(scores, rows).assign(**dict(zip(by, group, strict=True))))
        return _stacked(parts, by)

    def by_class(self, predictions: pd.DataFrame) -> pd.DataFrame:
        parts = []
        for model, rows in (
            predictions.groupby("model", sort=False) if self.scoring.classes[1:] else ()
        ):
            scores = self._resampled(rows, class_scores)
            for index, name in enumerate(self.scoring.classes):
                own = {metric: values[:, index] for metric, values in scores.items()}
                part = self._rows(own, rows[rows["diagnosis"] == name])
                parts.append(part.assign(**{"model": model, "class": name}))
        return _stacked(parts, ["model", "class"])

    def by_group(self, predictions: pd.DataFrame, scans: Sequence[ScanRow]) -> pd.DataFrame:
        models = predictions[["model"]].drop_duplicates()
        members = models.merge(subject_groups(scans), how="cross")
        rows = members.merge(predictions, on=["model", "subject"])
        return self.table(rows, ["model", "factor", "group"])

    def _rows(self, scores: Scores, predictions: pd.DataFrame) -> pd.DataFrame:
        subjects = predictions["subject"].nunique()
        return with_intervals(scores).assign(subjects=subjects, data=self.scoring.data)

    def _resampled(
        self, predictions: pd.DataFrame, score: Callable[..., Scores], *columns: str
    ) -> Scores:
        """The mean over repeats. Sorted by subject, every repeat and every model meets the same
        resamples: repeats do not count as more people, and differences are paired."""
        repeats, scoring = [], self.scoring
        for _, rows in predictions.groupby("repeat", sort=False):
            rows = rows.sort_values("subject")
            truth, probabilities = as_arrays(rows, scoring.classes)
            weights = resampling_weights(truth, scoring.resamples, scoring.seed)
            repeats.append(score(truth, probabilities, *rows[list(columns)].to_numpy().T, weights))
        return {name: np.mean([one[name] for one in repeats], axis=0) for name in repeats[0]}


def _stacked(parts: list[pd.DataFrame], by: Sequence[str]) -> pd.DataFrame:
    return (pd.concat(parts) if parts else pd.DataFrame()).reindex(columns=[*by, *SCORE_COLUMNS])


def subject_groups(scans: Sequence[ScanRow]) -> pd.DataFrame:
    """Rows of subject, factor and group: each third of the ages, sex, site and cohort."""
    first = pd.DataFrame(
        first_sessions(scans).values(), columns=["subject", "age", "sex", "site", "cohort"]
    )
    aged = first.dropna(subset="age").sort_values("age")
    if len(aged):
        third = np.searchsorted(aged["age"].quantile([1 / 3, 2 / 3]), aged["age"])
        span = aged.groupby(third)["age"].transform(lambda own: f"{own.min():g} to {own.max():g}")
        aged = aged.assign(age=span)
    ordered = {"age": aged} | {name: first.sort_values(name) for name in ("sex", "site", "cohort")}
    groups = pd.concat(
        rows[["subject"]].assign(factor=name, group=rows[name].astype(str))
        for name, rows in ordered.items()
    )
    return groups[groups["group"] != ""]
