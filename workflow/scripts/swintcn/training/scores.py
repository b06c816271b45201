"""Scores of a model's outputs, and calibration by them.

Integer labels are classes, which weigh equally. Others are a standardised target, with one output.
"""

import numpy as np

# A handful of validation subjects cannot justify a larger correction than this.
TEMPERATURES = np.geomspace(0.5, 4, 25)


def is_numeric(labels: np.ndarray) -> bool:
    return labels.dtype.kind == "f"


def balanced_weights(labels: np.ndarray, share: np.ndarray | None = None) -> np.ndarray:
    """Weights that sum to 1 and give each class present the same total."""
    share = np.ones(len(labels)) if share is None else share
    weights = share if is_numeric(labels) else share / np.bincount(labels, share)[labels]
    return weights / weights.sum()


def log_softmax(logits: np.ndarray) -> np.ndarray:
    logits = np.asarray(logits, float)
    return logits - np.logaddexp.reduce(logits, axis=-1, keepdims=True)


def softmax(logits: np.ndarray) -> np.ndarray:
    return np.exp(log_softmax(logits))


def to_outputs(logits: np.ndarray) -> np.ndarray:
    """Probabilities, or the estimate of a target as it is."""
    return softmax(logits) if logits.shape[-1] > 1 else np.asarray(logits, float)


def to_logits(outputs: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(outputs, 1e-30)) if outputs.shape[-1] > 1 else outputs


def _losses(logits: np.ndarray, labels: np.ndarray) -> np.ndarray:
    if is_numeric(labels):
        return np.square(logits[:, 0] - labels)
    return -log_softmax(logits)[np.arange(len(labels)), labels]


def balanced_loss(logits: np.ndarray, labels: np.ndarray) -> float:
    """Cross-entropy, averaged within each class and then over classes; or the squared error."""
    return float(_losses(logits, labels) @ balanced_weights(labels))


def negative_log_likelihood(logits: np.ndarray, labels: np.ndarray) -> float:
    loss = balanced_loss(logits, labels)
    return len(labels) * (float(np.log(loss + 1e-9)) / 2 if is_numeric(labels) else loss)


def standard_errors_better(logits: np.ndarray, than: np.ndarray, labels: np.ndarray) -> float:
    """The paired t of the fall in `balanced_loss`."""
    gains = _losses(than, labels) - _losses(logits, labels)
    weights = balanced_weights(labels)
    return float(weights @ gains / max(np.linalg.norm(weights * (gains - weights @ gains)), 1e-12))


def balanced_accuracy(logits: np.ndarray, labels: np.ndarray) -> float | None:
    if is_numeric(labels):
        return None
    return float((logits.argmax(axis=1) == labels) @ balanced_weights(labels))


def best_temperature(logits: np.ndarray, labels: np.ndarray) -> float:
    return float(min(TEMPERATURES, key=lambda choice: balanced_loss(logits / choice, labels)))
