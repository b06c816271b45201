"""The one training loop: the schedule, early stopping and resuming, for networks side by side."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F

from swintcn.keys import seed_from
from swintcn.settings import Schedule
from swintcn.training.examples import Examples
from swintcn.training.history import Epoch
from swintcn.training.resume import SavedState, State
from swintcn.training.scores import balanced_accuracy, balanced_loss


@dataclass(frozen=True)
class Fit:
    curve: list[Epoch]
    kept: int  # the epoch
    logits: np.ndarray  # of the validation subjects at that epoch
    best_logits: np.ndarray  # the same, unless the training is undone
    start_logits: np.ndarray
    undo: Callable[[], object]  # puts the network back to its start


def row_losses(logits: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    if labels.is_floating_point():
        return (logits[:, 0] - labels).square()
    return F.cross_entropy(logits, labels, reduction="none")


class Course:
    """One network's way through training."""

    def __init__(
        self, network: nn.Module, settings: Schedule, train: Examples, validation: Examples
    ) -> None:
        self.network, self.settings = network, settings
        self.train, self.validation = train, validation
        self.curve: list[Epoch] = []
        self._best: State = {}
        self._has_diverged = False

    @property
    def is_finished(self) -> bool:
        if self._has_diverged or not self.curve:
            return self._has_diverged
        # From the best trained epoch: a head often gets worse before it gets better.
        best = min(self.curve[1:] or self.curve, key=lambda epoch: epoch.validation_loss)
        last = self.curve[-1].epoch
        return last >= self.settings.epochs or last - best.epoch >= self.settings.patience

    def get_learning_rate(self, epoch: int) -> float:
        settings = self.settings
        return settings.learning_rate * settings.decay_factor ** (epoch // settings.decay_every)

    def record(self, train_loss: float | None, logits: torch.Tensor) -> None:
        """The start, as epoch 0, is a candidate too, so training that only harms is not kept."""
        found, labels = logits.numpy(), self.validation.labels.numpy()
        self._has_diverged = not (math.isfinite(train_loss or 0) and np.isfinite(found).all())
        if self._has_diverged:
            return
        loss, epoch = balanced_loss(found, labels), len(self.curve)
        if all(loss < row.validation_loss for row in self.curve):
            weights = {name: value.clone() for name, value in self.network.state_dict().items()}
            now = {"epoch": epoch, "weights": weights, "logits": logits}
            self._best = now | {"start": self._best.get("start", now)}
        self.curve.append(Epoch(epoch, train_loss, loss, balanced_accuracy(found, labels)))

    def result(self) -> Fit | None:
        """Leaves the network at its best epoch. None if the loss or the logits stopped being
        finite."""
        if self._has_diverged:
            return None
        self.network.load_state_dict(self._best["weights"])
        start, found = self._best["start"], self._best["logits"].numpy()
        undo = partial(self.network.load_state_dict, start["weights"])
        return Fit(self.curve, self._best["epoch"], found, found, start["logits"].numpy(), undo)

    def state_dict(self) -> State:
        weights, curve = self.network.state_dict(), list(map(astuple, self.curve))
        diverged = self._has_diverged
        return {"network": weights, "curve": curve, "best": self._best, "diverged": diverged}

    def load_state_dict(self, state: State) -> None:
        self.network.load_state_dict(state["network"])
        self.curve = [Epoch(*row) for row in state["curve"]]
        self._best, self._has_diverged = state["best"], state["diverged"]


class Loop(ABC):
    """A subclass says how an epoch is computed."""

    @abstractmethod
    def _train_epoch(self, courses: list[Course], epoch: int) -> Sequence[float]:
        """Each one's mean loss."""

    @abstractmethod
    def _predict(self, courses: list[Course]) -> Sequence[torch.Tensor]:
        """Each one's logits for its validation subjects, on the CPU."""

    def _run(
        self, courses: list[Course], seed: int, saved: SavedState | None, *others: Any
    ) -> list[Fit | None]:
        """`others` have a state that is saved with the courses'."""
        if saved and (state := saved.load()):
            for part, own in zip([*courses, *others], state["parts"], strict=True):
                part.load_state_dict(own)
            print(f"Resuming after epoch {state['epoch']}.", flush=True)
        try:
            while active := [course for course in courses if not course.is_finished]:
                # Seeded afresh each epoch, so that resuming needs no generator state.
                torch.manual_seed(seed_from(seed, epoch := len(active[0].curve)))
                losses = self._train_epoch(active, epoch - 1) if epoch else [None] * len(active)
                for course, loss, logits in zip(active, losses, self._predict(active), strict=True):
                    course.record(loss, logits)
                if saved and saved.due:
                    parts = [part.state_dict() for part in (*courses, *others)]
                    saved.save({"epoch": epoch, "parts": parts})
        finally:
            if saved:
                saved.wait_for_write()
        return [course.result() for course in courses]
