"""Time both maps for a volume beside plain captum and MONAI calls on the same model in fp32.

    python benchmarks/explanation.py BUNDLE VOLUME...

A volume is a file in a study's volumes/. Both sides use the same baseline, rule and key slices,
and triple their steps from the same start until the completeness error is at most 5%.
"""

import argparse

import torch
from torch import nn

from measure import in_own_process, timed
from swintcn.explain.gradcam import activation_map
from swintcn.explain.integrated_gradients import (
    get_step_counts,
    integrated_gradients,
)
from swintcn.explain.listing import MAX_COMPLETENESS_ERROR
from swintcn.explain.target import contrast
from swintcn.imaging.geometry import correlation
from swintcn.models.pooling import pool_tokens
from swintcn.prediction.bundle import Bundle
from swintcn.training.classifier import Classifier
from swintcn.training.slices import read_slices

MOST_STEPS = 135


class WholeModel(nn.Module):
    """(1, 1, slices, side, side) to logits, with the tokens as a layer that MONAI can hook."""

    def __init__(self, classifier: Classifier) -> None:
        super().__init__()
        self.encoder, self.model, self.tokens = classifier.encoder, classifier.model, nn.Identity()
        self.eval()  # MONAI would otherwise hand it back with dropout on

    def forward(self, volume: torch.Tensor, keys: list | None = None) -> torch.Tensor:
        # In fours, which is twice as fast as all at once.
        tokens = torch.cat([self.encoder(part) for part in volume[0, 0].split(4)])
        tokens = self.tokens(tokens.movedim(-1, 0)[None].requires_grad_())
        return self.model(pool_tokens(tokens[0].movedim(0, -1))[None], keys)


def plain_maps(classifier: Classifier, slices: torch.Tensor, mean: torch.Tensor) -> tuple:
    from captum.attr import IntegratedGradients
    from monai.visualize import GradCAMpp

    volume, baseline = slices[None, None], mean[None, None]
    GradCAMpp(WholeModel(classifier), "tokens")(volume, class_idx=-1)
    whole = WholeModel(classifier)
    with torch.no_grad():
        embeddings = torch.cat([pool_tokens(whole.encoder(part)) for part in slices.split(4)])[None]
        keys = [attended and attended[1] for attended in whole.model.attend(embeddings)]
        change = contrast(whole.model(embeddings, keys) - whole(baseline, keys)).item()
    method = IntegratedGradients(lambda mixed: contrast(whole(mixed, keys)))
    for steps in get_step_counts(MOST_STEPS):
        options = {"n_steps": steps, "method": "riemann_middle", "internal_batch_size": 1}
        attribution = method.attribute(volume, baseline, **options)
        if (error := abs(attribution.sum().item() / change - 1)) <= MAX_COMPLETENESS_ERROR:
            break
    return attribution[0, 0].detach(), error


def measure(side: str, folder: str, volume: str) -> tuple:
    bundle, slices = Bundle(folder, "cpu"), read_slices(volume)
    fold, classifier = next(iter(bundle.classifiers.items()))
    typical = bundle.typical(fold)
    with timed() as seconds:
        if side == "plain":
            attribution, error = plain_maps(classifier, slices, typical.slices)
        else:
            tokens = classifier.embedder.tokens(slices)
            activation_map(classifier, tokens, typical.tokens, "gradcam++")
            attribution, error = integrated_gradients(
                classifier, slices, typical.slices, MOST_STEPS
            )
    return seconds(), error, attribution.numpy()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle")
    parser.add_argument("volumes", nargs="+")
    args = parser.parse_args()
    for volume in args.volumes:
        results = []
        for side in "swintcn", "plain":
            (seconds, error, attribution), peak = in_own_process(measure, side, args.bundle, volume)
            print(f"{side:8} {seconds:5.1f} s, error {error:.1%}, {peak:.1f} GB", flush=True)
            results.append((seconds, attribution))
        (ours, our_map), (theirs, their_map) = results
        print(f"ratio {theirs / ours:.1f}x, IG correlation {correlation(our_map, their_map):.3f}")


if __name__ == "__main__":
    main()
