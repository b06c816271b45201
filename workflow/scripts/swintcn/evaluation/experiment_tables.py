"""Each experiment as one table: a row for each model, with its budget, size, scores and test."""

from collections.abc import Sequence

import pandas as pd

from swintcn.settings import Comparison


def with_scores(models: pd.DataFrame, metrics: pd.DataFrame) -> pd.DataFrame:
    """The rows of models.tsv, with those of metrics.tsv as further columns."""
    wide = _by_metric(metrics, ["model"], {"value": "", "ci_low": "_ci_low", "ci_high": "_ci_high"})
    return models.merge(wide, "left", "model").assign(data=metrics["data"].iloc[0])


def experiment_table(
    arms: Sequence[Comparison], scored: pd.DataFrame, comparisons: pd.DataFrame
) -> pd.DataFrame:
    """`comparisons` are the experiment's own rows of comparisons.tsv."""
    pair = ["model", "control"]
    tests = _by_metric(comparisons, pair, {"difference": "_difference", "p_holm": "_p_holm"})
    return pd.DataFrame(arms).merge(scored, on="model", how="left").merge(tests, "left", pair)


def _by_metric(rows: pd.DataFrame, keys: list[str], suffixes: dict[str, str]) -> pd.DataFrame:
    """A row for each value of `keys`, and for each metric the columns that `suffixes` names."""
    wide = rows[keys].drop_duplicates()
    for metric, own in rows.drop_duplicates([*keys, "metric"]).groupby("metric", sort=False):
        names = {column: f"{metric}{suffix}" for column, suffix in suffixes.items()}
        wide = wide.merge(own[[*keys, *names]].rename(columns=names), "left", keys)
    return wide
