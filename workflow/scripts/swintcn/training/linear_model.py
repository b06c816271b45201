"""A fold's model of a linear row: the linear stage on each kind of features, and their fusion."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace

import numpy as np
from safetensors import safe_open
from safetensors.numpy import load_file, save

from swintcn.atomic import PathLike, atomic
from swintcn.cohort.roles import Case, Subject
from swintcn.models.coding import Coding
from swintcn.scans import Anatomy
from swintcn.settings import COLUMNS
from swintcn.training.features import FEATURES, Features, Measured
from swintcn.training.fusion import fusion_weights
from swintcn.training.history import HeldOut, held_out
from swintcn.training.ridge import Rows, fit_ridge
from swintcn.training.scores import to_outputs


@dataclass(frozen=True)
class Term:
    mean: np.ndarray  # slabs, features; also what stands in for a missing value
    weights: np.ndarray  # slabs, features, classes
    bias: np.ndarray
    offsets: np.ndarray  # covariates, classes

    def logits(self, features: np.ndarray, covariates: np.ndarray) -> np.ndarray:
        plain = np.tensordot(np.nan_to_num(features - self.mean), self.weights, 2) + self.bias
        return plain - covariates @ self.offsets

    def times(self, share: float) -> "Term":
        return Term(self.mean, share * self.weights, share * self.bias, share * self.offsets)


@dataclass(frozen=True)
class LinearModel:
    terms: Mapping[str, Term]  # by kind of features
    columns: Coding = field(default_factory=Coding)
    adjusting: Coding = field(default_factory=Coding)

    def logits(self, scan: Measured) -> dict[str, np.ndarray]:
        """Of each term; the model's are their sum."""
        (covariates,) = self.adjusting.encode([scan.columns])
        return {
            kind: term.logits(features_of(kind, self.columns).read(scan), covariates)
            for kind, term in self.terms.items()
        }

    def probabilities(self, scans: Sequence[Measured]) -> np.ndarray:
        return to_outputs(np.sum([list(self.logits(scan).values()) for scan in scans], axis=1))

    @classmethod
    def joined(cls, models: Sequence["LinearModel"], shares: Sequence[float]) -> "LinearModel":
        """The fusion of one fold's models, which read different kinds."""
        pairs = zip(models, shares, strict=True)
        terms = {
            kind: term.times(share) for one, share in pairs for kind, term in one.terms.items()
        }
        return replace(max(models, key=lambda model: COLUMNS in model.terms), terms=terms)

    def save(self, path: PathLike) -> None:
        tensors = {
            f"{kind}.{name}": np.ascontiguousarray(values, np.float32)
            for kind, term in self.terms.items()
            for name, values in vars(term).items()
        }
        codings = json.dumps([asdict(self.columns), asdict(self.adjusting)])
        with atomic(path) as partial:
            partial.write_bytes(save(tensors, {"codings": codings}))

    @classmethod
    def load(cls, path: PathLike) -> "LinearModel":
        tensors, terms = load_file(path), {}
        for kind in sorted({name.partition(".")[0] for name in tensors}):
            mean, weights, bias = (
                tensors[f"{kind}.{part}"] for part in ("mean", "weights", "bias")
            )
            offsets = tensors.get(f"{kind}.offsets", np.zeros((0, len(bias))))
            terms[kind] = Term(mean, weights, bias, offsets)
        with safe_open(path, "numpy") as file:
            codings = json.loads((file.metadata() or {}).get("codings", "[]"))
        return cls(terms, *(Coding(**coding) for coding in codings))


def features_of(kind: str, columns: Coding) -> Features:
    if kind != COLUMNS:
        return FEATURES[kind]
    return Features(lambda scan: columns.encode([scan.columns]).astype(np.float32), False)


def measurer(anatomy: Mapping[str, Anatomy]) -> Callable[[Case], Measured]:
    return lambda one: Measured(one.volume, anatomy.get(one.name), one.age, one.sex, one.columns)


def fit_linear(
    kinds: Sequence[str],
    parts: Sequence[Sequence[Subject]],
    measured: Callable[[Case], Measured],
    classes: int,
    columns: Sequence[str] = (),
    adjust_for: Sequence[str] = (),
) -> tuple[LinearModel, list[HeldOut]]:
    scans = [scan for part in parts for subject in part for scan in subject]
    rows, inputs = Rows.of(parts), list(map(measured, scans))
    values = [scan.columns for scan in inputs]
    coding, adjusting = Coding.of(columns, values), Coding.of(adjust_for, values)
    terms, unseen = [], []
    for kind in kinds:
        stack, mean, scale = standardised(features_of(kind, coding), inputs)
        ridge = fit_ridge(stack, rows, classes, adjusting.encode(values))
        terms.append(Term(mean, ridge.weights[0] * scale[..., None], ridge.bias[0], ridge.offsets))
        unseen.append(ridge.held_out[rows.first])
    logits = np.array(unseen)
    shares = fusion_weights(logits, rows.labels[rows.first]) if kinds[1:] else np.ones(1)
    weighed = dict(zip(kinds, map(Term.times, terms, shares), strict=True))
    first = [scans[row] for row in rows.first]
    return LinearModel(weighed, coding, adjusting), held_out(first, np.tensordot(shares, logits, 1))


def standardised(
    features: Features, scans: Sequence[Measured]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The scans' features, with the mean that was taken from them and their scaling factor."""
    stack = np.empty((len(scans), *features.read(scans[0]).shape), np.float32)
    for row, scan in zip(stack, scans, strict=True):
        row[:] = features.read(scan)
    known = np.isfinite(stack)
    mean = stack.sum(axis=0, where=known) / np.maximum(known.sum(axis=0), 1).astype(np.float32)
    stack -= mean
    stack[~known] = 0
    spread = stack.std(axis=0) if features.standardised else np.ones_like(mean)
    # What no training subject varies in gets no weight, whatever a later scan holds.
    scale = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 1e-5)
    stack *= scale
    return stack, mean, scale
