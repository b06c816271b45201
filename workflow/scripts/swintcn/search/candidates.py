"""Scoring candidates. Only their scores are kept, never their weights."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from swintcn.cache import cached, current
from swintcn.search.trials import Score
from swintcn.settings import FitSettings
from swintcn.training.fold_fit import FoldFit, FoldFitter


def score_candidates(fitter: FoldFitter, candidates: Sequence[FitSettings]) -> list[Score]:
    """Cached by what decides the result, so repacking or a kill repeats no finished stack."""
    keys = {settings: fitter.key(settings) for settings in candidates}

    def place(settings: FitSettings) -> tuple[Path, str]:
        return fitter.state_folder / f"{keys[settings]}.json", keys[settings]

    scores = {one: entry.result for one in keys if (entry := current(*place(one), Score))}
    for settings, fit in fitter.fit_many([one for one in keys if one not in scores]):
        scores[settings] = cached(*place(settings), Score, partial(_score, fit)).result
        print("fitted", settings, scores[settings], flush=True)
    return [scores[settings] for settings in candidates]


def _score(fit: FoldFit | None) -> Score:
    if fit is None:
        return Score()
    epochs = sum(curve[-1].epoch for curve in fit.facts.curves)
    return Score(fit.fitness, fit.facts.balanced_accuracy, epochs)
