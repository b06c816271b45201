"""The number that every map explains."""

from typing import Any


def contrast(logits: Any) -> Any:
    """How far the patients' classes stand above the controls', or the estimate of a target. It is
    the same for every subject, so that maps can be averaged."""
    return logits[..., 0] if logits.shape[-1] == 1 else logits[..., 1:].mean(-1) - logits[..., 0]
