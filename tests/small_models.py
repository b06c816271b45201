"""A head and an encoder small enough to train in a test."""

from dataclasses import replace

import torch
from timm.models import SwinTransformer
from torch import nn

from swintcn.models.fold_model import FoldModel, Member
from swintcn.models.head import Head
from swintcn.models.projection import Projection
from swintcn.planning.config import load_config
from swintcn.planning.lineup import Lineup
from swintcn.training.classifier import Classifier
from swintcn.training.devices import Compute
from swintcn.training.examples import Examples

CONFIG = load_config({"data": {"scans": "unused"}})
SWIN_TCN = Lineup(CONFIG, ["swin_tcn"]).networks["swin_tcn"]
SETTINGS = replace(SWIN_TCN.settings, width=8, min_key_slices=2, max_key_slices=4, patterns=0)
CPU = torch.device("cpu")
TOKEN_CHANNELS = 32


def small_head(slices=6, **settings):
    torch.manual_seed(0)
    return Head(slices, 3, replace(SETTINGS, **settings))


class SmallEncoder(nn.Module):
    per_slice = True

    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.swin = SwinTransformer(
            in_chans=1, embed_dim=8, depths=(1, 1, 1), num_heads=(1, 1, 1), drop_path_rate=0
        )
        self.eval()

    def forward(self, slices):
        return self.swin.layers(self.swin.patch_embed((slices[:, None] - 0.449) / 0.226))


def small_member(slices, **settings):
    """Its projection knows nothing of the classes."""
    torch.manual_seed(0)
    projection = Projection(
        mean=torch.zeros(slices, 16, TOKEN_CHANNELS),
        basis=torch.randn(16 * TOKEN_CHANNELS, 8) / 8,
        scale=torch.ones(slices, 16),
        patterns=torch.zeros(TOKEN_CHANNELS, 0),
        probe=torch.zeros(slices, 16 * TOKEN_CHANNELS, 3),
        bias=torch.zeros(3),
    )
    member = Member(projection, replace(SETTINGS, **settings))
    nn.init.normal_(member.head.classifier.weight, std=0.01)  # as if it had trained
    return member


def small_classifier(slices, precision):
    model = FoldModel([small_member(slices)], temperature=1, encoder=SWIN_TCN.encoder)
    classifier = Classifier(model, None, slices, Compute("cpu", precision))
    classifier.encoder = SmallEncoder().requires_grad_(False)
    return classifier


def class_examples(seed, size=30):
    """The class shows in the components only, so the attention and TCN must do the learning."""
    inputs = torch.randn(size, 6, 11, generator=torch.Generator().manual_seed(seed))
    labels = torch.arange(size) % 3
    inputs[torch.arange(size), :, labels] += 3
    inputs[..., 8:] = 0
    return Examples(inputs, labels, torch.ones(size, dtype=torch.long))
