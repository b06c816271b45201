"""What a fold's model predicted."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from swintcn.cohort.roles import Case, Scale


@dataclass(frozen=True)
class Prediction:
    model: str
    fold: int
    subject: str
    session: str
    diagnosis: str
    label: int | float
    probabilities: list[float]  # or the estimate of the target, standardised as `label` is
    observed: float | None
    scale: Scale
    parts: dict[str, float] = field(default_factory=dict)  # what each adds to a fused contrast


def predictions_of(
    model: str, fold: int, scans: Sequence[Case], outputs: np.ndarray, scale: Scale
) -> list[Prediction]:
    return [
        Prediction(model, fold, s.subject, s.session, s.diagnosis, s.label, row, s.target, scale)
        for s, row in zip(scans, outputs.tolist(), strict=True)
    ]
