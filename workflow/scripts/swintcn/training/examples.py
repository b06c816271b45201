"""What the trainer learns from: subjects, each with one or more rows (sessions and views)."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import torch


class Inputs(Protocol):
    """A tensor in memory, or volumes read from disk when asked for."""

    def __getitem__(self, rows: torch.Tensor, /) -> torch.Tensor: ...


class Batch(NamedTuple):
    arguments: list[torch.Tensor]  # the network's
    labels: torch.Tensor
    weights: torch.Tensor


@dataclass(frozen=True, eq=False)
class Examples:
    inputs: Inputs
    labels: torch.Tensor  # of each row
    counts: torch.Tensor  # of each subject's rows, which lie together
    parts: torch.Tensor | None = None  # of each row, for a network that takes them
    finish: Callable[[torch.Tensor], torch.Tensor] = torch.Tensor.float  # inputs, on the device

    def __getitem__(self, rows: torch.Tensor) -> list[torch.Tensor]:
        wanted = self.labels, self.weights, self.inputs, self.parts
        return [own[rows] for own in wanted if own is not None]

    def feed(
        self, chunks: Sequence[torch.Tensor], device: torch.device, loaders: int = 0
    ) -> Iterator[Batch]:
        """Yield a batch for each chunk of rows. `loaders` threads read ahead of the device."""

        def read_chunk(rows: torch.Tensor) -> list[torch.Tensor]:
            return [t.pin_memory() if device.type == "cuda" else t for t in self[rows]]

        batches = _prefetch(read_chunk, chunks, loaders) if loaders else map(read_chunk, chunks)
        for tensors in batches:
            labels, weights, inputs, *parts = (t.to(device, non_blocking=True) for t in tensors)
            yield Batch([self.finish(inputs), *parts], labels, weights)

    def draw_epoch(self, rng: torch.Generator | None = None) -> torch.Tensor:
        """One row of each subject, shuffled, so that many sessions do not count extra."""
        starts = self.counts.cumsum(0) - self.counts
        rows = starts + (torch.rand(len(starts), generator=rng) * self.counts).long()
        return rows[torch.randperm(len(rows), generator=rng)]

    @cached_property
    def weights(self) -> torch.Tensor:
        """Of each row: inverse to its class's share of an epoch. SMOTE's subjects count, so they
        are 1 where it has already balanced the classes."""
        if self.labels.is_floating_point():
            return torch.ones(len(self.labels))
        sizes = torch.bincount(self.labels, (1 / self.counts).repeat_interleave(self.counts))
        return (sizes.mean() / sizes)[self.labels].float()


def _prefetch[T, R](function: Callable[[T], R], items: Iterable[T], ahead: int) -> Iterator[R]:
    """Map in order, `ahead` items early. Decompression releases the GIL, so threads suffice."""
    with ThreadPoolExecutor(ahead) as pool:
        pending = deque[Future[R]]()
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
