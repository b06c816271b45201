"""The records of a search. Light enough for planning."""

import math
from dataclasses import dataclass, replace

from swintcn.settings import Axis, FitSettings

Changes = dict[str, int | float]  # the searched settings, by name


@dataclass(frozen=True)
class SearchRecipe:
    """Without the number of generations, so that a search can be extended."""

    method: str
    space: list[Axis]
    start: Changes  # the first candidate
    population: int
    seed: int
    # Of Differential Evolution.
    mutation: float = 0.0
    crossover: float = 0.0


@dataclass(frozen=True)
class Score:
    """Left empty by a fit that diverged."""

    loss: float | None = None
    balanced_accuracy: float | None = None
    epochs: int | None = None


@dataclass(frozen=True)
class Trial:
    generation: int
    candidate: int
    point: list[float]
    settings: Changes
    repeat: bool  # of earlier settings, which are not fitted again
    score: Score = Score()

    @property
    def fitness(self) -> float:
        return math.inf if self.score.loss is None else self.score.loss


@dataclass(frozen=True)
class Proposal:
    trials: list[Trial]
    history: list[Trial]
    proposed_at: list[float]  # the clock time at which each generation so far began


@dataclass(frozen=True)
class Chosen:
    settings: Changes
    history: list[Trial]


def changed(settings: FitSettings, changes: Changes) -> FitSettings:
    named: dict = changes
    return replace(settings, **named)
