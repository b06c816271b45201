"""Training one network of any size: accumulation, prefetching, and making do with the memory."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import torch
from torch import nn

from swintcn.errors import StudyError
from swintcn.settings import Schedule
from swintcn.training.course import Course, Fit, Loop, row_losses
from swintcn.training.examples import Batch, Examples
from swintcn.training.optimiser import build_optimiser
from swintcn.training.resume import SavedState

BELOW_HEAD = ("encoder.", "member.projection.")


class DivergedError(Exception):
    """The loss or the logits are no longer finite."""


@dataclass(frozen=True)
class Regime:
    """How an encoder trains. The defaults suit a head alone."""

    micro_batch: int = 2**20
    encoder_rate: float = 1.0
    precision: str = "fp32"
    warmup_epochs: float = 0
    max_gradient_norm: float | None = None
    loaders: int = 0  # threads that read ahead


HEAD_ALONE = Regime()


class Trainer(Loop):
    """Trains `network` in place and leaves it at its best epoch."""

    def __init__(
        self,
        network: nn.Module,
        settings: Schedule,
        device: torch.device,
        regime: Regime = HEAD_ALONE,
    ) -> None:
        self.network, self.settings, self.device = network.to(device), settings, device
        self.regime, self.micro_batch = regime, regime.micro_batch
        groups = [
            {"params": members, "rate": regime.encoder_rate if is_encoder else 1}
            for is_encoder in (False, True)
            if (members := self._parameters(is_encoder))
        ]
        self.optimiser = build_optimiser(settings.optimiser, groups, settings.weight_decay)
        self.scaler = torch.amp.GradScaler(device.type, enabled=regime.precision == "fp16")

    def _parameters(self, of_encoder: bool) -> list[nn.Parameter]:
        named = (pair for pair in self.network.named_parameters() if pair[1].requires_grad)
        return [value for name, value in named if name.startswith(BELOW_HEAD) == of_encoder]

    def fit(
        self, train: Examples, validation: Examples, seed: int, saved: SavedState | None = None
    ) -> Fit:
        course = Course(self.network, self.settings, train, validation)
        (fit,) = self._run([course], seed, saved, self.optimiser, self.scaler)
        if fit is None:
            raise DivergedError
        return fit

    def _train_epoch(self, courses: list[Course], epoch: int) -> list[float]:
        (course,), losses = courses, list[torch.Tensor]()
        self.network.train()
        batches = course.train.draw_epoch().split(self.settings.batch_size)
        while True:
            left = batches[len(losses) :]
            feed = self._feed(course.train, [r for b in left for r in b.split(self.micro_batch)])
            with suppress(torch.OutOfMemoryError):
                for batch in left:
                    step = epoch * len(batches) + len(losses) + 1
                    warmup = step / max(self.regime.warmup_epochs * len(batches), step)
                    for group in self.optimiser.param_groups:
                        group["lr"] = course.get_learning_rate(epoch) * warmup * group["rate"]
                    losses.append(self._step(len(batch), feed))
                # Read only now: asking for a loss makes the host wait for the device.
                return [float(sum(losses)) / len(course.train.counts)]
            self._spare_memory()

    def _feed(self, examples: Examples, chunks: list[torch.Tensor]) -> Iterator[Batch]:
        return examples.feed(chunks, self.device, self.regime.loaders)

    def _step(self, size: int, feed: Iterator[Batch]) -> torch.Tensor:
        """On the next `size` rows. Returns their summed loss."""
        self.optimiser.zero_grad()
        losses = []
        for _ in range(0, size, self.micro_batch):
            batch = next(feed)
            loss = row_losses(self.network(*batch.arguments), batch.labels) @ batch.weights
            self.scaler.scale(loss / size).backward()
            losses.append(loss.detach())
        if limit := self.regime.max_gradient_norm:
            self.scaler.unscale_(self.optimiser)
            nn.utils.clip_grad_norm_(self.network.parameters(), limit)
        self.scaler.step(self.optimiser)
        self.scaler.update()
        return torch.stack(losses).sum()

    def _spare_memory(self) -> None:
        """Smaller micro-batches cost little. Computing the encoder twice is the last resort."""
        if smaller := min(self.micro_batch, self.settings.batch_size) // 2:
            self.micro_batch = smaller
            print(f"Out of memory: going on with micro-batches of {smaller}.", flush=True)
        elif getattr(self.network, "recomputes", True):
            raise StudyError(
                f"Out of memory on {self.device}, even with one volume at a time. Lower "
                "volume.slices, free the device, or use train.encoder: frozen."
            )
        else:
            self.network.recomputes = True  # type: ignore[assignment]
            print("Out of memory: going on with checkpointed activations.", flush=True)

    @torch.no_grad()
    def _predict(self, courses: list[Course]) -> list[torch.Tensor]:
        examples = courses[0].validation
        self.network.eval()
        while True:
            feed = self._feed(
                examples, [*torch.arange(len(examples.labels)).split(self.micro_batch)]
            )
            with suppress(torch.OutOfMemoryError):
                return [torch.cat([self.network(*batch.arguments) for batch in feed]).cpu()]
            self._spare_memory()
