"""The folds' predictions as one frame, with the columns of predictions.tsv."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from swintcn.atomic import PathLike
from swintcn.cohort.entry import ScanRow
from swintcn.cohort.people import one_scan_each
from swintcn.evaluation.predictions import Prediction
from swintcn.frames import read_frame
from swintcn.records import read_record

IDS = ["model", "fold", "subject", "session", "diagnosis"]
FROM = "from_"  # and the name of a part of a fused model


def probability_columns(classes: Sequence[str]) -> list[str]:
    """The columns of the models' outputs."""
    return [f"p_{name}" for name in classes] if classes[1:] else ["predicted"]


def pool_folds(
    paths: Sequence[PathLike], classes: Sequence[str], thresholds: Sequence[float] = ()
) -> pd.DataFrame:
    """Given in fold order, a model's n-th prediction of a subject belongs to the n-th repeat.
    `thresholds` are the files' operating points."""
    files = [read_record(path, list[Prediction]) for path in paths]
    predictions = [one for file in files for one in file]
    ids = pd.DataFrame({name: [getattr(one, name) for one in predictions] for name in IDS})
    if classes[1:]:
        frame = _decided(ids, np.array([one.probabilities for one in predictions]), classes)
    else:
        estimates = [p.scale.mean + p.scale.spread * p.probabilities[0] for p in predictions]
        frame = ids.assign(observed=[one.observed for one in predictions], predicted=estimates)
    frame["repeat"] = frame.groupby(["model", "subject"]).cumcount()
    if thresholds:
        frame["threshold"] = np.repeat(thresholds, list(map(len, files)))
    parts = pd.DataFrame([one.parts for one in predictions]).add_prefix(FROM)
    return frame.join(parts.mul([one.scale.spread for one in predictions], axis=0))


def ensemble(predictions: pd.DataFrame, classes: Sequence[str]) -> pd.DataFrame:
    """For subjects whom every fold's model predicted: the mean of those outputs."""
    votes = predictions.groupby([name for name in IDS if name != "fold"], sort=False)
    mean = votes[[name for name in _numbers(classes) if name in predictions]].mean()
    ids = mean.index.to_frame(index=False).assign(fold=None)[IDS]
    mean = mean.reset_index(drop=True)
    if not classes[1:]:
        return ids.join(mean).assign(repeat=0)
    decided = _decided(ids, mean[probability_columns(classes)].to_numpy(), classes)
    return decided.assign(repeat=0).join(mean.filter(["threshold"]))


def _numbers(classes: Sequence[str]) -> list[str]:
    outputs = probability_columns(classes)
    return [*outputs, "threshold"] if classes[1:] else ["observed", *outputs]


def _decided(ids: pd.DataFrame, probabilities: np.ndarray, classes: Sequence[str]) -> pd.DataFrame:
    """The models are trained class-balanced, so the largest probability assumes equal priors."""
    called = np.array(classes)[probabilities.argmax(axis=1)]
    columns = pd.DataFrame(probabilities, columns=probability_columns(classes))
    return ids.assign(predicted=called).join(columns)


def read_predictions(path: PathLike, classes: Sequence[str]) -> pd.DataFrame:
    return read_frame(path, _numbers(classes))


def one_per_person(predictions: pd.DataFrame, scans: Sequence[ScanRow]) -> pd.DataFrame:
    """A person filed under two IDs is scored once."""
    return predictions[predictions["subject"].isin([s.subject for s in one_scan_each(scans)])]


def as_arrays(predictions: pd.DataFrame, classes: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """The class index and the probabilities; or the target, and its estimate as a column."""
    if classes[1:]:
        truth = pd.Index(classes).get_indexer(predictions["diagnosis"])
    else:
        truth = predictions["observed"].to_numpy(float)
    return truth, predictions[probability_columns(classes)].to_numpy()
