"""A model's searches as tables: every candidate, and each fold's winner.

The validation score picked the winner, so it flatters; its gap to the test score grows as a search
overfits.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from swintcn.evaluation.predictions import Prediction
from swintcn.records import values_of
from swintcn.search.trials import Chosen
from swintcn.training.history import FitFacts
from swintcn.training.scores import balanced_accuracy, balanced_loss, to_logits


def history_table(searches: Mapping[int, Chosen], searched: Sequence[str]) -> pd.DataFrame:
    rows = [
        {"fold": fold} | values_of(trial) | trial.settings | values_of(trial.score)
        for fold, search in searches.items()
        for trial in search.history
    ]
    scores = ["loss", "balanced_accuracy", "epochs", "repeat"]
    return pd.DataFrame(rows, columns=["fold", "generation", "candidate", *searched, *scores])


def chosen_table(
    fits: Mapping[int, FitFacts],
    predictions: Sequence[Prediction],
    searched: Sequence[str],
) -> pd.DataFrame:
    rows = []
    for fold, fit in fits.items():
        own = [one for one in predictions if one.fold == fold]
        truth = np.array([one.label for one in own])
        # The search scores logits before calibration, so the test side does too.
        logits = to_logits(np.array([one.probabilities for one in own])) * fit.temperature
        test_loss = balanced_loss(logits, truth)
        rows.append(
            {
                "fold": fold,
                **{name: getattr(fit.settings, name) for name in searched},
                "validation_loss": fit.loss,
                "test_loss": test_loss,
                "loss_gap": test_loss - fit.loss,
                "validation_balanced_accuracy": fit.balanced_accuracy,
                "test_balanced_accuracy": balanced_accuracy(logits, truth),
                "fits": len(fit.kept),
                "fits_past_start": sum(map(bool, fit.kept)),
            }
        )
    return pd.DataFrame(rows).dropna(axis=1, how="all")
