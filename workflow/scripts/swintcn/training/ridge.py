"""The linear stage of every model: a ridge regression on the ordered classes' contrasts or on the
target, with outputs scaled by what it says of training subjects whom it has not seen."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from swintcn.cohort.roles import Subject
from swintcn.training.scores import balanced_weights, is_numeric

MAX_SLABS = 16
# Widths of a blur across slices, as shares of the stack. Diffuse atrophy favours a wide one and a
# focal change none; all count equally, because a few hundred subjects choose among them badly.
SMOOTHINGS = (0, 1 / 16, 1 / 4)
# Times a row's mean squared length: free of scale, and fading as the cohort grows.
PENALTY = 0.5
# A target such as age can be read far more exactly than a diagnosis, so held-out subjects choose.
NUMERIC_PENALTIES = (PENALTY, 0.1, 0.02, 0.004)
MIN_SLOPE = 1e-3
# A contrast beyond severity counts only by how far its squared t exceeds this.
BEND_DOUBT = 2
MAX_STRETCH = 4
RANK_TOLERANCE = 1e-8
VALUES_AT_ONCE = 2**25


@dataclass(frozen=True)
class Rows:
    """A row for each session and view of a fold's subjects, part by part, subject by subject."""

    labels: np.ndarray
    counts: np.ndarray  # of each subject's rows
    part: np.ndarray  # of each row; the parts are held out in turn

    @classmethod
    def of(cls, parts: Sequence[Sequence[Subject]], views: int = 1) -> "Rows":
        scans = [(at, scan) for at, part in enumerate(parts) for own in part for scan in own]
        part = np.repeat([at for at, _ in scans], views)
        labels = np.repeat([scan.label for _, scan in scans], views)
        return cls(labels, np.array([views * len(own) for p in parts for own in p]), part)

    @property
    def first(self) -> np.ndarray:
        """Each subject's first session as it is: what a test subject is scored on."""
        return np.cumsum(self.counts) - self.counts

    @property
    def share(self) -> np.ndarray:
        """So that a subject's rows count as one."""
        return np.repeat(1 / self.counts, self.counts)


@dataclass(frozen=True)
class Ridge:
    # First the fit on everyone, then the fit without each part.
    weights: np.ndarray  # fits, slabs, features, classes
    bias: np.ndarray  # fits, classes
    held_out: np.ndarray  # each row's logits, from the fit without its part
    offsets: np.ndarray  # covariates, classes: what each takes from the logits of the first fit


def slab_matrix(slices: int) -> np.ndarray:
    """(slabs, slices), which averages neighbours. It bounds the memory that a fit takes."""
    groups = np.array_split(np.eye(slices, dtype=np.float32), min(slices, MAX_SLABS))
    return np.stack([group.mean(axis=0) for group in groups])


def fit_ridge(
    stack: np.ndarray, rows: Rows, classes: int, covariates: np.ndarray | None = None
) -> Ridge:
    """`stack` is (rows, slabs, features), and `covariates` (rows, any) are to be adjusted for; both
    are centred. There are far more features than rows, so the fits are solved on the rows' inner
    products, which are found once."""
    design = np.zeros((len(stack), 0)) if covariates is None else covariates
    blur, plain = inner_products(stack)
    gram, targets = without(design, plain), targets_of(rows.labels, classes)
    kept = [rows.part != part for part in range(-1, rows.part.max() + 1)]
    if classes > 1:  # a class of one subject cannot be held out
        kept = [mask if set(rows.labels[mask]) == set(rows.labels) else kept[0] for mask in kept]

    def fit(penalty: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        fits = (solve(gram, rows, mask, targets, design, penalty) for mask in kept)
        dual, intercept = map(np.array, zip(*fits, strict=True))
        return (
            dual,
            intercept,
            (gram @ dual + intercept[:, None])[rows.part + 1, np.arange(len(gram))],
        )

    first, truth = rows.first, targets[rows.first]
    dual, intercept, scores = min(
        map(fit, NUMERIC_PENALTIES if classes == 1 else [PENALTY]),
        key=lambda one: np.square(one[2][first] - truth).sum(),
    )
    drift = _drift(scores[first], truth, design[first]) * dual[0].any()
    scores = scores - design @ drift
    if classes == 1:
        gain, shift = _to_target(scores[first], truth)
    else:
        gain, shift = _to_logits(scores[first], rows.labels[first], ordinal_contrasts(classes))
    mix = (dual @ gain).astype(np.float32)
    sums = [np.tensordot(mix, piece.astype(np.float32), (1, 0)) for piece in _pieces(stack)]
    weights = np.moveaxis(blur.T @ blur @ np.concatenate(sums, axis=-1), 1, -1)
    offsets = (np.linalg.pinv(design, RANK_TOLERANCE) @ plain @ dual[0] + drift) @ gain
    bias = (intercept @ gain + shift).astype(np.float32)
    return Ridge(weights, bias, scores @ gain + shift, offsets)


def _pieces(stack: np.ndarray) -> list[np.ndarray]:
    step = max(1, VALUES_AT_ONCE // (len(stack) * stack.shape[1]))
    return [stack[..., start : start + step] for start in range(0, stack.shape[2], step)]


def inner_products(stack: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The blur across slabs, and the inner products of the rows under it."""
    blur, gram = _blur(_pieces(stack)), np.zeros((len(stack), len(stack)))
    for piece in _pieces(stack):
        blurred = (blur @ piece.astype(np.float32)).reshape(len(stack), -1)
        gram += blurred @ blurred.T
    return blur, gram


def without(design: np.ndarray, gram: np.ndarray) -> np.ndarray:
    """The inner products of what the covariates leave of the rows."""
    slopes = np.linalg.pinv(design, RANK_TOLERANCE)
    half = gram - design @ (slopes @ gram)
    return half - half @ slopes.T @ design.T


def targets_of(labels: np.ndarray, classes: int) -> np.ndarray:
    return labels[:, None] if is_numeric(labels) else ordinal_contrasts(classes)[labels]


def ordinal_contrasts(classes: int) -> np.ndarray:
    """(classes, classes - 1) orthonormal polynomials: severity first, then its bends."""
    return np.linalg.qr(np.vander(np.arange(classes), increasing=True))[0][:, 1:]


def _blur(pieces: Sequence[np.ndarray]) -> np.ndarray:
    """One matrix over slabs that stands for all the SMOOTHINGS, each given the same variance."""
    slabs = pieces[0].shape[1]
    covariance, distance = np.zeros((slabs, slabs)), np.abs(np.arange(slabs) - np.c_[:slabs])
    for piece in pieces:
        values = piece.astype(np.float32)
        covariance += (values @ values.mT).sum(axis=0)
    total = np.zeros((slabs, slabs))
    for smoothing in SMOOTHINGS:
        blur = np.exp(-0.5 * np.square(distance / max(smoothing * slabs, 1e-3)))
        blur /= blur.sum(axis=1, keepdims=True)
        total += blur.T @ blur / max(np.trace(blur @ covariance @ blur.T), 1e-30)
    return np.linalg.cholesky(total / np.trace(total)).T.astype(np.float32)


def solve(
    gram: np.ndarray,
    rows: Rows,
    kept: np.ndarray,
    targets: np.ndarray,
    design: np.ndarray,
    penalty: float = PENALTY,
) -> tuple[np.ndarray, np.ndarray]:
    """The dual coefficients, zero for rows not `kept`, and the intercept. It and the covariates are
    not penalised, so the weights learn only from differences that the covariates leave."""
    share, system = rows.share[kept], gram[np.ix_(kept, kept)]
    weights = balanced_weights(rows.labels[kept], share) * share.sum()
    system[np.diag_indices_from(system)] += penalty * max(np.diag(gram).mean(), 1e-12) / weights
    free, count = np.c_[np.ones(kept.sum()), design[kept]], targets.shape[1]
    solved = np.linalg.solve(system, np.c_[targets[kept], free])
    moments = free.T @ solved
    slopes = np.linalg.lstsq(moments[:, count:], moments[:, :count], RANK_TOLERANCE)[0]
    dual = np.zeros((len(gram), count))
    # Where the covariates give the answer, what is left is rounding, which must not rank anyone.
    if not np.allclose(free @ slopes, targets[kept], atol=1e-5):
        dual[kept] = solved[:, :count] - solved[:, count:] @ slopes
    return dual, slopes[0]


def _drift(scores: np.ndarray, truth: np.ndarray, design: np.ndarray) -> np.ndarray:
    """How held-out scores move with the covariates among subjects of one class. Taking that from
    the inputs of training controls alone would stamp their noise on every other scan of their site,
    and a model would read the site from that."""
    known = np.c_[design, np.ones(len(design)), truth]
    # Where the covariates say all that the class does, this gives the effect to them.
    doubt = np.diag(np.r_[np.zeros(design.shape[1] + 1), np.full(truth.shape[1], 1e-2)])
    padded = np.r_[scores, np.zeros((len(doubt), scores.shape[1]))]
    return np.linalg.lstsq(np.r_[known, doubt], padded, RANK_TOLERANCE)[0][: design.shape[1]]


def _to_target(scores: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The line through held-out scores, which undoes the ridge's shrinkage."""
    centred = scores - scores.mean()
    slope = max(float((centred * truth).sum()), 0) / max(float(np.square(centred).sum()), 1e-12)
    gain = np.array([[min(max(slope, MIN_SLOPE), MAX_STRETCH)]])
    return gain, truth.mean(axis=0) - scores.mean(axis=0) @ gain


def _to_logits(
    scores: np.ndarray, labels: np.ndarray, contrasts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The linear map from contrast scores to logits, taking each score to be its contrast, scaled,
    plus Gaussian noise. One that held-out subjects do not bear out gets no say: where only
    severity can be read, this is an ordinal model."""
    weights, truth = balanced_weights(labels), contrasts[labels]
    centre, size = weights @ scores, weights @ truth**2
    slope = np.maximum(weights @ (truth * scores) / size, MIN_SLOPE)
    noise = np.maximum(weights @ (scores - centre - slope * truth) ** 2, 1e-12)
    squared_t = slope**2 * size / (noise * (weights @ weights))
    slope[1:] *= np.maximum(1 - BEND_DOUBT / squared_t[1:], 0)
    means = slope * contrasts
    # A few well-separated subjects must not pass for certainty.
    noise += weights @ scores**2 * len(contrasts) / len(labels)
    gain = (means / noise).T
    return gain, -centre @ gain - (means**2 / noise).sum(axis=1) / 2
