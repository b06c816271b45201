"""A fold's search as a chain of generations: propose, fit elsewhere, record, propose again."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from swintcn.atomic import PathLike
from swintcn.errors import StudyError
from swintcn.keys import digest, seed_from
from swintcn.records import read_lists, read_record
from swintcn.search.methods import METHODS, latin_hypercube
from swintcn.search.space import decode, encode
from swintcn.search.trials import Proposal, SearchRecipe, Trial


def propose(history: Sequence[Trial], search: SearchRecipe, fold: int) -> list[Trial]:
    """The next generation."""
    size, space = search.population, search.space
    generation = len(history) // size
    rng = np.random.default_rng(seed_from(search.seed, fold, generation))
    if generation or search.method == "grid":
        points = np.reshape([trial.point for trial in history], (generation, size, len(space)))
        losses = np.reshape([trial.fitness for trial in history], (generation, size))
        proposed = METHODS[search.method](points, losses, search, rng)
    else:
        proposed = latin_hypercube(size, len(space), rng)
        proposed[0] = encode(search.start, space)
    seen = {digest(trial.settings) for trial in history}
    trials = []
    for candidate, point in enumerate(proposed.tolist()):
        settings = decode(point, space)
        trials.append(Trial(generation, candidate, point, settings, digest(settings) in seen))
        seen.add(digest(settings))
    return trials


def record(proposal: Proposal, fitted: Sequence[Trial]) -> list[Trial]:
    """The history with the proposed generation added, given what its fitting jobs returned."""
    scores = {digest(trial.settings): trial.score for trial in [*proposal.history, *fitted]}
    scored = [replace(trial, score=scores[digest(trial.settings)]) for trial in proposal.trials]
    return proposal.history + scored


def read_history(proposals: Sequence[PathLike], scores: Sequence[PathLike]) -> list[Trial]:
    """Return every trial up to the last of `proposals`, whose jobs wrote `scores`."""
    if not proposals:
        return []
    return record(read_record(proposals[-1], Proposal), read_lists(scores, list[Trial]))


def best_trial(history: Sequence[Trial]) -> Trial:
    best = min(history, key=lambda trial: trial.fitness)
    if best.score.loss is None:
        raise StudyError("Every candidate diverged. Lower the learning rates in search.space.")
    return best
