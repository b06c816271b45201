"""Checks that a map depends on what the model learned, and points at what it uses."""

import copy
from collections.abc import Iterator, Sequence
from itertools import batched

import numpy as np
import torch
from torch.nn import functional as F

from swintcn.cohort.roles import Case
from swintcn.explain.gradcam import activation_map
from swintcn.explain.integrated_gradients import integrated_gradients
from swintcn.explain.listing import MapEntry
from swintcn.explain.target import contrast
from swintcn.explain.typical import Typical
from swintcn.imaging.geometry import correlation
from swintcn.models.tensor_files import Tensors
from swintcn.training.classifier import Classifier
from swintcn.training.slices import read_slices

PATCH = 8
DELETED = (0.05, 0.15, 0.4)
# The map of a random network need not be a good one.
RANDOM_SUBJECTS, RANDOM_STEPS = 4, 3
# A CAM has few cells, so one shuffle of the head moves its correlation by 0.2 either way.
RANDOM_HEADS = 8


def scrambled(classifier: Classifier) -> Classifier:
    """The same network with the entries of every weight matrix, in encoder and head, shuffled."""
    model = _with_scrambled_head(classifier, 0).model
    model.encoder_weights = _shuffled(classifier.encoder.state_dict(), 0)
    return Classifier(model, None, classifier.shape[0], classifier.compute)


def _with_scrambled_head(classifier: Classifier, seed: int) -> Classifier:
    other = copy.copy(classifier)
    other.model = copy.deepcopy(classifier.model)
    other.model.load_state_dict(_shuffled(other.model.state_dict(), seed))
    return other


def _shuffled(weights: Tensors, seed: int) -> Tensors:
    rng = torch.Generator().manual_seed(seed)
    return weights | {
        name: value.cpu().take(torch.randperm(value.numel(), generator=rng)).view_as(value)
        for name, value in weights.items()
        if value.ndim > 1 and value.is_floating_point()
    }


def similarity_when_randomised(
    classifier: Classifier, entry: MapEntry, typical: Typical, training: Sequence[Case], cam: str
) -> float:
    """Pearson's r, within the brain, between a map and that of the scrambled network."""
    random, slices = scrambled(classifier), read_slices(entry.scan.volume)
    if entry.method == "ig":
        others = [integrated_gradients(random, slices, typical.slices, RANDOM_STEPS)[0]]
    else:
        encode = random.embedder.tokens
        own = Typical.of(training[:RANDOM_SUBJECTS], lambda s: encode(read_slices(s.volume)))
        tokens, heads = (
            encode(slices),
            (_with_scrambled_head(classifier, n) for n in range(RANDOM_HEADS)),
        )
        others = [activation_map(head, tokens, own.tokens, cam) for head in heads]
    ours = read_slices(entry.files.map)[slices > 0].numpy()
    return float(np.mean([correlation(ours, other[slices > 0].numpy()) for other in others]))


def deletion_curves(
    classifier: Classifier, example: Sequence[MapEntry], typical: Typical
) -> Iterator[tuple[str, str, float, float]]:
    """The method, the order, the share deleted and the contrast, as patches of one scan's brain
    give way to the training mean. Strongest first, it should fall faster than at random."""
    slices = read_slices(example[0].scan.volume)
    in_brain = F.max_pool2d(slices, PATCH) > 0
    orders = [np.random.default_rng(0).permutation(int(in_brain.sum()))]
    for entry in example:
        strength = F.avg_pool2d(read_slices(entry.files.map), PATCH)[in_brain].numpy()
        orders.append(np.argsort(-strength))
    volumes = [slices]
    for order in orders:
        rank = torch.ones(in_brain.shape)
        rank[in_brain] = torch.from_numpy(np.argsort(order) / len(order)).float()
        rank = F.interpolate(rank[None], scale_factor=PATCH)[0]
        volumes += (torch.where(rank < share, typical.slices, slices) for share in DELETED)
    whole, *margins = contrast(
        classifier.model(classifier.embedder.embed_volumes(volumes))
    ).tolist()
    at_random, *by_map = batched(margins, len(DELETED))
    for entry, curve in zip(example, by_map, strict=True):
        for name, points in ("map", curve), ("random", at_random):
            pairs = zip((0.0, *DELETED), (whole, *points), strict=True)
            yield from ((entry.method, name, *pair) for pair in pairs)
