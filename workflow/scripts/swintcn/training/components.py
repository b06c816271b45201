"""What a head reads of each slice, found without labels: principal components and focal patterns.

Both take a sample of centred embeddings: (scans, slices, cells, channels).
"""

import torch
from torch.nn import functional as F

SEEDS_PER_SCAN, ROUNDS = 2, 4
# A pattern is the mean of its best match in this share of the scans, so no one's oddity is one.
RECURRING_IN = 0.25
MOST_SEEDS = 256
ALIKE = 0.5  # the cosine from which two patterns are one
WHITENING_FLOOR = 0.02


def principal_basis(sample: torch.Tensor, spread: torch.Tensor, width: int) -> torch.Tensor:
    """(cells * channels, width), shared by all slices. `spread` is each channel's."""
    spread = spread.repeat(sample.shape[2])
    standard = sample.flatten(2).flatten(0, 1) / spread
    rank = min(width + 16, *standard.shape)
    directions = torch.svd_lowrank(standard, q=rank, niter=3)[2][:, :width]
    size = (standard @ directions).square().mean().sqrt().clamp(min=1e-6)
    return F.pad(directions / spread[:, None] / size, (0, width - directions.shape[1]))


def focal_patterns(sample: torch.Tensor, count: int) -> tuple[torch.Tensor, torch.Tensor]:
    """The scale of each (slice, cell), and (channels, count) filters for what is rare within a scan
    but recurs between scans, wherever it lies. A response is in standard deviations.

    Something small in a place that varies holds too little variance for a principal component.
    """
    size = torch.stack([scan.square().mean(dim=-1) for scan in sample]).mean(dim=0).sqrt()
    # Not up to the rest: the background hardly varies, and would be all noise.
    scale = 1 / size.clamp(min=max(float(size.median()), 1e-6))
    whiten = _whitening(sample, scale)
    cells = torch.empty_like(sample).flatten(1, 2)
    for row, scan in zip(cells, sample, strict=True):
        row[:] = (scan * scale[..., None]).flatten(0, 1) @ whiten
    length = cells.norm(dim=-1)
    odd = (length / length.mean(dim=0).clamp(min=length.mean())).topk(SEEDS_PER_SCAN).indices
    patterns = cells[torch.arange(len(cells))[:, None], odd].flatten(0, 1)[:MOST_SEEDS]
    for _ in range(ROUNDS):
        response, place = (cells @ F.normalize(patterns).T).max(dim=1)
        strength, scans = response.topk(max(1, round(RECURRING_IN * len(cells))), dim=0)
        patterns = cells[scans, place.gather(0, scans)].mean(dim=0)
    patterns = F.normalize(patterns)[strength.mean(dim=0).argsort(descending=True)]
    distinct: list[torch.Tensor] = []
    while len(patterns) and len(distinct) < count:
        distinct.append(patterns[0])
        patterns = patterns[1:][patterns[1:] @ patterns[0] < ALIKE]
    return scale, F.pad(whiten @ torch.stack(distinct, dim=1), (0, count - len(distinct)))


def _whitening(sample: torch.Tensor, scale: torch.Tensor) -> torch.Tensor:
    covariance = torch.zeros(sample.shape[-1], sample.shape[-1])
    for scan in sample:
        cells = (scan * scale[..., None]).flatten(0, 1)
        covariance += cells.T @ cells / (len(cells) * len(sample))
    spread = covariance.diag().sqrt().clamp(min=1e-6)
    variance, axes = torch.linalg.eigh(covariance / spread / spread[:, None])
    return axes / (variance + WHITENING_FLOOR).sqrt() / spread[:, None]
