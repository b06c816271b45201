"""The audit: what shuffled labels, age and sex alone, and a leaking split would score."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import GroupKFold, KFold, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier

from swintcn.cohort.entry import ScanRow
from swintcn.cohort.people import one_scan_each
from swintcn.evaluation.names import auc_versus
from swintcn.evaluation.tables import Scorer
from swintcn.evaluation.verdicts import (
    AT_CHANCE,
    BEATS_CHANCE,
    DEMOGRAPHICS,
    PERMUTED,
    SHUFFLED,
    VALID,
)
from swintcn.imaging.geometry import load
from swintcn.keys import seed_from
from swintcn.settings import Scoring

COLUMNS = [
    "check",
    "model",
    "metric",
    "value",
    "ci_low",
    "ci_high",
    "chance",
    "verdict",
    "data",
    "p",
]
IF_ABOVE = {
    SHUFFLED: "ABOVE CHANCE: suspect a leak",
    DEMOGRAPHICS: "ABOVE CHANCE: the cohort is confounded",
}
# Looking up neighbours costs the square of the slices.
MAX_SUBJECTS = 300
BLOCK, FOLDS = 4, 5


def against_chance(check: str, predictions: pd.DataFrame, scoring: Scoring) -> pd.DataFrame:
    levels = {"balanced_accuracy": 1 / len(scoring.classes), "auc": 0.5}
    chance = pd.Series(levels if scoring.classes[1:] else {"r2": 0.0}, name="chance")
    rows = Scorer(scoring).table(predictions).join(chance, on="metric", how="inner")
    verdict = np.where(rows["ci_low"] > rows["chance"], IF_ABOVE[check], AT_CHANCE)
    return rows.assign(check=check, verdict=verdict)


def permutation_row(scores: np.ndarray, scoring: Scoring) -> pd.DataFrame:
    """`scores` are the true labels', then the permutations'."""
    p = float(np.mean(scores >= scores[0]))
    row = {
        "check": PERMUTED,
        "model": "linear stage",
        "metric": auc_versus(scoring.classes[0]) if scoring.classes[1:] else "r",
        "value": scores[0],
        "chance": scores[1:].mean(),
        "verdict": BEATS_CHANCE if p <= 0.05 else "NO BETTER than permuted labels",
    }
    return pd.DataFrame([row | {"data": scoring.data, "p": p}])


def slice_leakage(scans: Sequence[ScanRow], scoring: Scoring) -> pd.DataFrame:
    """One classifier of single slices, a nearest-neighbour lookup, under both kinds of split."""
    sample = sorted(one_scan_each(scans), key=lambda scan: seed_from(scan.subject))[:MAX_SUBJECTS]
    stacks = [_distinct_slices(scan.volume) for scan in sample if scan.volume]
    owner = np.repeat(np.arange(len(sample)), [len(stack) for stack in stacks])
    labels, slices = np.array([scan.group for scan in sample])[owner], np.concatenate(stacks)
    options = {"n_splits": min(FOLDS, len(sample)), "shuffle": True, "random_state": scoring.seed}
    splits = [
        ("split by slice", KFold(**options).split(slices), "INVALID: people on both sides"),
        ("split by subject", GroupKFold(**options).split(slices, groups=owner), VALID),
    ]
    rows = []
    for check, split, verdict in splits:
        called = cross_val_predict(KNeighborsClassifier(1), slices, labels, cv=split)
        rows.append((check, balanced_accuracy_score(labels, called), verdict))
    return pd.DataFrame(rows, columns=["check", "value", "verdict"]).assign(
        model="nearest slice",
        metric="balanced_accuracy",
        chance=1 / len(set(labels)),
        data=scoring.data,
    )


def _distinct_slices(volume: Path) -> np.ndarray:
    """Coarse and standardised. Empty slices and repeats of one slice would decide the score."""
    pictures = load(volume).data.T
    side = pictures.shape[1] // BLOCK
    coarse = pictures.reshape(-1, side, BLOCK, side, BLOCK).mean(axis=(2, 4)).reshape(-1, side**2)
    kept = np.array(
        list({hashlib.sha256(row).digest(): row for row in coarse if row.any()}.values())
    )
    return kept / np.linalg.norm(kept, axis=1, keepdims=True)
