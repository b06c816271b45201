"""Whether age, sex or site goes with the diagnosis, so that a model could score by learning it."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import stats

from swintcn.cohort.entry import Entry
from swintcn.cohort.people import first_sessions

FACTORS = ["age", "sex", "site"]
# Both, so that neither chance in a small cohort nor a trifle in a large one is flagged.
MAX_P, MIN_STRENGTH = 0.05, 0.2


def confounds(scans: Sequence[Entry]) -> pd.DataFrame:
    """Strength runs from 0 to 1: the correlation ratio of ranks for age, else Cramér's V."""
    people, rows = first_sessions(scans).values(), []
    first = pd.DataFrame(people, columns=FACTORS).assign(diagnosis=[one.group for one in people])
    # A target goes with itself.
    for factor in (f for f in FACTORS if any(getattr(one, f) != one.target for one in people)):
        known = first[first[factor].notna() & (first[factor] != "")]
        if known[["diagnosis", factor]].nunique().min() < 2:
            continue
        if factor == "age":
            test = stats.kruskal(*(ages for _, ages in known.groupby("diagnosis")["age"]))
            strength = np.sqrt(test.statistic / (len(known) - 1))
        else:
            counts = pd.crosstab(known["diagnosis"], known[factor])
            test, strength = stats.chi2_contingency(counts), stats.contingency.association(counts)
        flagged = "yes" if test.pvalue < MAX_P and strength >= MIN_STRENGTH else "no"
        rows.append((factor, strength, test.pvalue, flagged))
    return pd.DataFrame(rows, columns=["factor", "strength", "p", "confounded"])
