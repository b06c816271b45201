"""Training that starts from a fitted model has to show that it helped."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from swintcn.training.course import Fit
from swintcn.training.scores import standard_errors_better

# In standard errors. The best of many epochs and candidates looks better than the start by up to
# about this where there is nothing to learn.
DOUBT = 2.5


def undone_unless_better(fits: Sequence[Fit], labels: np.ndarray) -> list[Fit]:
    """`labels` are those of each fit's validation subjects in turn, who judge them all."""
    from scipy.special import ndtr, stdtrit

    trained = np.concatenate([fit.logits for fit in fits])
    start = np.concatenate([fit.start_logits for fit in fits])
    # A few subjects give a poor standard error, and Student's t asks for more of them.
    limit = stdtrit(len(labels) - 1, ndtr(DOUBT))
    if standard_errors_better(trained, start, labels) > limit:
        return list(fits)
    for fit in fits:
        fit.undo()
    return [replace(fit, kept=0, logits=fit.start_logits) for fit in fits]
