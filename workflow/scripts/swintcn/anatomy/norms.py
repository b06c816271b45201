"""What a study's controls lead one to expect of a new scan's volumes, given head size and age."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from swintcn.anatomy.regions import INTRACRANIAL, main_volumes
from swintcn.scans import Anatomy, Matrix

FEWEST_CONTROLS = 10
SMALLEST_ML = 0.01
# A predictor that varies less than this among the controls, in log ml or years, is left out.
LEAST_SPREAD = 0.01


@dataclass(frozen=True)
class Norm:
    """A least-squares fit of each main volume's log on head size's log and, given `ages`, age."""

    controls: int
    freedom: int
    ages: tuple[int, int] | None  # their range
    centre: list[float]
    leverage: Matrix  # the inverse of the centred predictors' cross products
    coefficients: dict[str, list[float]]  # by title; the intercept first
    spread: dict[str, float]


@dataclass(frozen=True)
class Compared:
    title: str
    ml: float
    expected: float | None = None
    # 95% of such controls lie between these.
    low: float | None = None
    high: float | None = None
    centile: float | None = None


def fit_norms(controls: Sequence[tuple[Anatomy, float | None]]) -> list[Norm]:
    """From each control's anatomy and age: without age and with it, as far as there are enough."""
    sizes = [(anatomy, None) for anatomy, _ in controls]
    aged = [(anatomy, age) for anatomy, age in controls if age is not None]
    return [_fit(group) for group in (sizes, aged) if len(group) >= FEWEST_CONTROLS]


def _predictors(anatomy: Anatomy, age: float | None) -> list[float]:
    return [np.log(anatomy.ml[INTRACRANIAL]), *([] if age is None else [age])]


def _fit(controls: Sequence[tuple[Anatomy, float | None]]) -> Norm:
    predictors = np.array([_predictors(*control) for control in controls])
    centre, varies = predictors.mean(axis=0), predictors.std(axis=0) > LEAST_SPREAD
    centred, freedom = (predictors - centre) * varies, len(controls) - 1 - int(varies.sum())
    inverse, volumes = (
        np.linalg.pinv(centred.T @ centred),
        [main_volumes(a.ml) for a, _ in controls],
    )
    coefficients, spread = {}, {}
    for title in volumes[0]:
        logs = np.log([max(own[title], SMALLEST_ML) for own in volumes])
        slopes = inverse @ centred.T @ logs
        coefficients[title] = [float(logs.mean()), *slopes.tolist()]
        spread[title] = float(np.linalg.norm(logs - logs.mean() - centred @ slopes) / freedom**0.5)
    known = [age for _, age in controls if age is not None]
    ages = (int(min(known)), int(np.ceil(max(known)))) if known else None
    return Norm(
        len(controls), freedom, ages, centre.tolist(), inverse.tolist(), coefficients, spread
    )


def fitting_norm(norms: Sequence[Norm], age: float | None) -> Norm | None:
    """The one that allows for most."""
    usable = [norm for norm in norms if age is not None or not norm.ages]
    return usable[-1] if usable else None


def compare(anatomy: Anatomy, age: float | None, norm: Norm | None) -> list[Compared]:
    """By a prediction interval, which also covers how little a few controls settle."""
    from scipy.stats import t

    volumes = main_volumes(anatomy.ml)
    if norm is None:
        return [Compared(title, ml) for title, ml in volumes.items()]
    offset = np.subtract(_predictors(anatomy, age if norm.ages else None), norm.centre)
    widening = np.sqrt(1 + 1 / norm.controls + offset @ np.array(norm.leverage) @ offset)
    rows = []
    for title, ml in volumes.items():
        centre = np.dot(norm.coefficients[title], [1, *offset])
        logs = t(norm.freedom, centre, max(norm.spread[title] * widening, 1e-9))
        expected, low, high = np.exp(logs.ppf([0.5, 0.025, 0.975])).tolist()
        centile = 100 * float(logs.cdf(np.log(max(ml, SMALLEST_ML))))
        rows.append(Compared(title, ml, expected, low, high, centile))
    return rows
