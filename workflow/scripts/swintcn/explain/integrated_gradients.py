"""Integrated Gradients from the contrast back to the voxels."""

import copy
import logging
from collections.abc import Sequence

import torch

from swintcn.explain.listing import MAX_COMPLETENESS_ERROR
from swintcn.explain.target import contrast
from swintcn.models.attention import KeySlices
from swintcn.models.encoders import chunks_of
from swintcn.models.pooling import pool_tokens
from swintcn.training.classifier import Classifier
from swintcn.training.embed import Embedder

MIN_STEP_COUNT = 5
# Steps are batched on a CPU too: the chunks of one thin volume would leave cores idle.
BATCH_SLICE_COUNT = 256


class PathGradients:
    """Gradients of the contrast along the line from `baseline` to `slices`, on the device."""

    def __init__(self, classifier: Classifier, slices: torch.Tensor, baseline: torch.Tensor):
        device = classifier.compute.device
        self._model = model = copy.deepcopy(classifier.model).to(device)
        self._baseline, self.difference = baseline.to(device), (slices - baseline).to(device)
        self._end, start = _embed(classifier.exact_embedder, [slices, baseline]).split(1)
        # Choosing key slices is a step function, whose jumps no gradient sees: the scan's choice
        # holds along the whole path.
        self._keys = [attended and attended[1] for attended in model.attend(self._end)]
        self.change = float(contrast(model(self._end, self._keys) - model(start, self._keys)))
        # A linear model has the same gradient everywhere, so any embeddings will do to find it.
        self._constant = self._get_head_gradients(self._end) if model.is_linear else None

    def sum_at(self, fractions: torch.Tensor, embedder: Embedder) -> torch.Tensor:
        """Return the sum of the gradients at `fractions` of the way; the shape of a volume."""
        total, device = torch.zeros_like(self.difference), self.difference.device
        batch_size = BATCH_SLICE_COUNT // len(total) if embedder.encoder.per_slice else 1
        for batch in fractions.to(device).split(max(batch_size, 1)):
            volumes = self._baseline + batch[:, None, None, None] * self.difference
            if self._constant is None:
                upstream = self._get_head_gradients(_embed(embedder, list(volumes)))
            else:
                upstream = self._constant.expand(len(batch), -1, -1, -1)
            gradients = _backpropagate(embedder, volumes.flatten(0, 1), upstream.flatten(0, 1))
            total += gradients.view_as(volumes).sum(dim=0)
        return total

    @torch.enable_grad()
    def _get_head_gradients(self, embeddings: torch.Tensor) -> torch.Tensor:
        embeddings, size = embeddings.clone().requires_grad_(), len(embeddings)
        keys = [k and KeySlices(*(part.expand(size, -1) for part in k)) for k in self._keys]
        return torch.autograd.grad(contrast(self._model(embeddings, keys)).sum(), embeddings)[0]


def integrated_gradients(
    classifier: Classifier, slices: torch.Tensor, baseline: torch.Tensor, most: int
) -> tuple[torch.Tensor, float]:
    """Return each voxel's attribution, and the fraction by which their sum misses the change in
    the contrast. `slices`, `baseline` and the attribution are (slices, height, width).

    The midpoint rule's steps triple, to at `most`, until that error is small. Unlike doubling, this
    keeps every earlier midpoint, so no gradient is computed twice. The change is always found in
    fp32, so gradients in bf16 count only if they add up; the last refinement is in fp32.
    """
    path, counts = PathGradients(classifier, slices, baseline), get_step_counts(most)
    exact = classifier.exact_embedder
    # Not fp16, in which small gradients vanish.
    quick = classifier.embedder if classifier.compute.precision == "bf16" else exact
    total = torch.zeros_like(path.difference)
    for level, count in enumerate(counts):
        steps = torch.arange(count)
        new_steps = steps[steps % 3 != 1] if level else steps
        embedder = exact if level and count == counts[-1] else quick
        total += path.sum_at((new_steps + 0.5) / count, embedder)
        attribution = total * path.difference / count
        error = abs(attribution.sum().item() - path.change) / max(abs(path.change), 1e-12)
        message = "%d steps miss %.3g by %.1f%%"
        logging.getLogger(__name__).info(message, count, path.change, 100 * error)
        if error <= MAX_COMPLETENESS_ERROR:
            break
    return attribution.cpu(), error


def get_step_counts(most: int) -> list[int]:
    """Return counts that triple, from at least MIN_STEP_COUNT where `most` allows, to at `most`."""
    if most < 3 * MIN_STEP_COUNT:
        return [most]
    counts = get_step_counts(most // 3)
    return [*counts, 3 * counts[-1]]


def _embed(embedder: Embedder, volumes: Sequence[torch.Tensor]) -> torch.Tensor:
    return pool_tokens(torch.stack(embedder.encode_volumes(volumes)))


def _backpropagate(
    embedder: Embedder, slices: torch.Tensor, upstream: torch.Tensor
) -> torch.Tensor:
    """Encode each chunk again, one to a core: a whole volume's activations take gigabytes."""

    @torch.enable_grad()
    def compute_gradient(pair: tuple[torch.Tensor, torch.Tensor]) -> torch.Tensor:
        chunk, weights = pair[0].detach().requires_grad_(), pair[1]
        return torch.autograd.grad(pool_tokens(embedder.encode(chunk)), chunk, weights)[0]

    chunks = (chunks_of(whole, embedder.encoder, slices.device) for whole in (slices, upstream))
    return embedder.compute.map(compute_gradient, zip(*chunks, strict=True))
