"""What a fit leaves beside its weights."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from swintcn.cohort.roles import Case
from swintcn.settings import FitSettings


@dataclass(frozen=True)
class Epoch:
    epoch: int  # 0 is the start, before any training
    train_loss: float | None
    validation_loss: float
    validation_balanced_accuracy: float | None


@dataclass(frozen=True)
class FitFacts:
    loss: float
    balanced_accuracy: float | None
    settings: FitSettings
    temperature: float
    # For each member.
    curves: list[list[Epoch]]
    kept: list[int]  # the epoch


@dataclass(frozen=True)
class HeldOut:
    """What a fold's model says of a subject who is not a test subject, when fitted without them."""

    name: str
    label: int | float
    logits: list[float]


def held_out(scans: Sequence[Case], logits: np.ndarray) -> list[HeldOut]:
    return [HeldOut(s.name, s.label, own) for s, own in zip(scans, logits.tolist(), strict=True)]
