"""Deciding between patient and control, at an operating point chosen without test subjects."""

from collections.abc import Sequence

import numpy as np

from swintcn.atomic import PathLike
from swintcn.evaluation.metrics import Scores, ratio
from swintcn.records import read_record
from swintcn.settings import Scoring
from swintcn.training.history import HeldOut
from swintcn.training.scores import balanced_weights, softmax

NEWTON_STEPS = 12


def operating_point(held_out: Sequence[HeldOut], sensitivity: float | None) -> float:
    """The probability of not being a control from which a subject is called a patient: the highest
    that reaches `sensitivity` or, without one, that with the best sum of it and specificity."""
    risk = 1 - softmax(np.array([scan.logits for scan in held_out]))[:, 0]
    is_patient = np.array([scan.label > 0 for scan in held_out])
    levels = np.unique(risk)
    # Halfway between neighbours, since a new subject is as likely to fall on either side.
    cuts = np.r_[0, (levels[1:] + levels[:-1]) / 2]
    missed, cleared = (
        np.searchsorted(np.sort(risk[own]), cuts) / max(int(own.sum()), 1)
        for own in (is_patient, ~is_patient)
    )
    if sensitivity is None:
        return float(cuts[(cleared - missed).argmax()])
    return float(cuts[1 - missed >= sensitivity - 1e-9].max())


def decision_scores(
    truth: np.ndarray,
    probabilities: np.ndarray,
    thresholds: np.ndarray,
    weights: np.ndarray,
    prevalence: float,
) -> Scores:
    risk, is_patient = 1 - probabilities[:, 0], truth > 0
    right = (risk >= thresholds) == is_patient
    found, cleared = (
        ratio(weights @ (right & own), weights @ own) for own in (is_patient, ~is_patient)
    )
    hits, passes = prevalence * found, (1 - prevalence) * cleared
    balanced = weights * balanced_weights(truth)
    return {
        "sensitivity_at_threshold": found,
        "specificity_at_threshold": cleared,
        "ppv": ratio(hits, hits + 1 - prevalence - passes),
        "npv": ratio(passes, passes + prevalence - hits),
        "calibration_slope": calibration_slope(is_patient, risk, balanced),
    }


def calibration_slope(outcome: np.ndarray, risk: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Of a logistic regression on the risk's logit, for each row of `weights`: 1 is calibrated, and
    less is too sure. NaN where the fit does not settle, as when the classes do not overlap."""
    risk = risk.clip(1e-12, 1 - 1e-12)
    logit = np.log(risk / (1 - risk))
    if outcome.all() or not outcome.any() or logit.std() < 1e-9:
        return np.full(len(weights), np.nan)
    design = np.c_[np.ones(len(logit)), (logit - logit.mean()) / logit.std()]
    squares, fit = (
        np.einsum("ni,nj->nij", design, design).reshape(-1, 4),
        np.zeros((len(weights), 2)),
    )
    for _ in range(NEWTON_STEPS):
        fitted = (1 + np.tanh(fit @ design.T / 2)) / 2
        curvature = ((weights * fitted * (1 - fitted)) @ squares).reshape(-1, 2, 2)
        gradient = (weights * (outcome - fitted)) @ design
        step = np.linalg.solve(curvature + 1e-12 * np.eye(2), gradient[..., None])[..., 0]
        fit += step
    return np.where(np.abs(step).max(axis=1) < 1e-3, fit[:, 1] / logit.std(), np.nan)


def read_thresholds(held_out: Sequence[PathLike], scoring: Scoring) -> list[float]:
    """One for each file; none for regression."""
    files = held_out if scoring.classes[1:] else []
    return [operating_point(read_record(f, list[HeldOut]), scoring.sensitivity) for f in files]
