import math
import random
import subprocess
import sys

import pytest
import timm
import torch
from hypothesis import given
from hypothesis import strategies as st
from monai.transforms import AdjustContrast, Rotate
from torch.nn import functional as F
from torchvision.transforms import Normalize

from small_models import TOKEN_CHANNELS, SmallEncoder, small_head, small_member
from swintcn.errors import StudyError
from swintcn.models.attention import choose_key_slices
from swintcn.models.encoders import build_encoder, pretrained_weights, untrained_encoder
from swintcn.models.fold_model import FoldModel
from swintcn.models.last_blocks import LastBlocks, Trunk
from swintcn.models.pooling import pool_tokens
from swintcn.models.sparse_swin import SparseSwin, convert_to_sparse_swin
from swintcn.models.table import ENCODERS, SWIN_TINY
from swintcn.models.tcn import CausalLayer
from swintcn.models.tensor_files import save_tensors
from swintcn.training.augment import augment
from swintcn.training.devices import Compute
from swintcn.training.embed import Embedder


def test_the_encoder_is_timms_pretrained_swin_on_grey_slices():
    spec = ENCODERS["swin_tiny"]
    ours = build_encoder(spec, (1, 224, 224), pretrained_weights(spec, None))
    theirs = timm.create_model(SWIN_TINY, pretrained=True, features_only=True).eval()
    slices = torch.rand(1, 224, 224, generator=torch.Generator().manual_seed(0))
    with torch.no_grad():
        as_photograph = Normalize(*(theirs.pretrained_cfg[key] for key in ("mean", "std")))
        expected = theirs(as_photograph(slices[:, None].expand(-1, 3, -1, -1)))[2]
    assert expected.shape == (1, 14, 14, 384)
    torch.testing.assert_close(ours.plain_tokens(slices), expected, atol=2e-3, rtol=1e-3)
    # Air, half a token of brain, and brain.
    slices[:, :, :24], slices[:, :, 24:] = 0, slices[:, :, 24:].clamp(min=0.1)
    expected = torch.nn.functional.layer_norm(ours.plain_tokens(slices), (384,))
    expected[:, :, 0], expected[:, :, 1] = 0, expected[:, :, 1] / 2
    torch.testing.assert_close(ours(slices), expected)
    reduced = Embedder(ours, Compute("cpu", "bf16")).tokens(slices)
    assert 0 < (reduced - expected).norm() / expected.norm() < 0.05


def test_sparse_swin_matches_timm_tokens_and_input_gradients():
    spec = ENCODERS["swin_tiny"]
    encoder = build_encoder(spec, (1, 224, 224), pretrained_weights(spec, None))
    slices, rng = torch.zeros(3, 224, 224), torch.Generator().manual_seed(0)
    slices[0, 50:170, 60:120], slices[1, 223, 0] = torch.rand(120, 60, generator=rng), 0.5
    quick = convert_to_sparse_swin(encoder, torch.float32)
    weights = torch.randn(3, 14, 14, 384, generator=rng)
    ours, theirs = (network(slices.requires_grad_()) for network in (quick, encoder))
    torch.testing.assert_close(ours, theirs, atol=1e-3, rtol=0)
    found, expected = (torch.autograd.grad(t, slices, weights)[0] * slices for t in (ours, theirs))
    assert (found - expected).norm() < 1e-3 * expected.norm()
    empty = torch.zeros(1, 224, 224)
    torch.testing.assert_close(
        quick.plain_tokens(empty), encoder.plain_tokens(empty), atol=2e-3, rtol=1e-3
    )
    resnet = untrained_encoder(ENCODERS["resnet50"], (1, 64, 64))
    assert convert_to_sparse_swin(resnet, torch.float32) is None


def test_sparse_swin_matches_timm_parameter_gradients_through_background_windows():
    spec = ENCODERS["swin_tiny"]
    encoder = build_encoder(spec, (1, 224, 224), pretrained_weights(spec, None)).requires_grad_()
    slices, rng = torch.zeros(2, 224, 224), torch.Generator().manual_seed(0)
    slices[0, 50:110, 60:120] = torch.rand(60, 60, generator=rng)
    upstream, parameters = torch.randn(2, 14, 14, 384, generator=rng), list(encoder.parameters())
    actual, expected = (
        torch.autograd.grad(network.plain_tokens(slices), parameters, upstream)
        for network in (SparseSwin(encoder).eval(), encoder)
    )
    for gradient, reference in zip(actual, expected, strict=True):
        assert (gradient - reference).norm() < 1e-3 * reference.norm()


def test_sparse_swin_drops_the_same_paths_as_timm_in_training():
    encoder = untrained_encoder(ENCODERS["swin_tiny"], (1, 224, 224)).train()
    for module in encoder.modules():
        if hasattr(module, "drop_prob"):
            module.drop_prob = 0.5
    slices, outputs = 0.1 + torch.rand(2, 224, 224), []
    for network, seed in (SparseSwin(encoder), 0), (encoder, 0), (encoder, 1):
        torch.manual_seed(seed)
        outputs.append(network(slices).detach())
    torch.testing.assert_close(outputs[0], outputs[1], atol=1e-3, rtol=0)
    assert not torch.allclose(outputs[0], outputs[2], atol=0.1)


def test_the_trunk_and_the_last_blocks_make_up_the_encoder():
    encoder, slices = (
        untrained_encoder(ENCODERS["swin_tiny"], (1, 224, 224)).eval(),
        torch.rand(1, 224, 224),
    )
    with torch.no_grad():
        whole, last = encoder(slices), LastBlocks(encoder, 2)
        tokens = Trunk(encoder, 2)(slices)
        assert not torch.allclose(tokens[..., :-1], whole)
        assert torch.equal(last(tokens), whole)
    with pytest.raises(StudyError, match="has only 4"):
        LastBlocks(encoder, 5)


@pytest.mark.parametrize("encoder", ["swin_tiny", "inception_v3"])
def test_missing_or_wrong_weights_stop_the_run(tmp_path, encoder):
    with pytest.raises(StudyError, match="Cannot get the pretrained weights"):
        pretrained_weights(ENCODERS[encoder], tmp_path)
    save_tensors(tmp_path / "model.safetensors", {"other.weight": torch.zeros(1)})
    with pytest.raises(StudyError, match="Cannot get the pretrained weights"):
        pretrained_weights(ENCODERS[encoder], tmp_path)


def test_repeated_slices_and_more_threads_change_no_number():
    encoder, slices = SmallEncoder(), torch.rand(3, 224, 224)[[0, 0, 1, 2, 1]]
    one, many = (
        Embedder(encoder, Compute("cpu", "fp32", threads)).tokens(slices) for threads in (1, 3)
    )
    assert torch.equal(one, many)
    torch.testing.assert_close(one, encoder(slices))


def test_pooling_averages_by_area():
    tokens = torch.randn(2, 14, 14, 5)
    fine = tokens.permute(0, 3, 1, 2).repeat_interleave(2, 2).repeat_interleave(2, 3)
    torch.testing.assert_close(pool_tokens(tokens), F.avg_pool2d(fine, 7).flatten(2).mT)


@given(st.integers(1, 5), st.integers(1, 16), st.integers(1, 16))
def test_the_layer_is_a_causal_dilated_convolution(kernel, dilation, steps):
    layer, sequence = CausalLayer(4, kernel, dilation), torch.randn(2, steps, 4)
    weight = layer.taps.weight.view(4, kernel, 4).flip(1).mT
    padded = F.pad(sequence.mT, (dilation * (kernel - 1), 0))
    expected = F.conv1d(padded, weight, layer.taps.bias, dilation=dilation).mT
    torch.testing.assert_close(layer.convolve(sequence), expected)


@pytest.mark.parametrize(
    ("share", "fewest", "most", "expected"),
    [(0.6, 1, 5, [1, 3]), (0.8, 1, 5, [0, 1, 3]), (0.1, 2, 5, [1, 3]), (1, 1, 3, [0, 1, 3])],
)
def test_key_slices_are_the_fewest_that_hold_the_share(share, fewest, most, expected):
    keys = choose_key_slices(torch.tensor([[0.15, 0.3, 0.05, 0.4, 0.1]]), share, fewest, most)
    assert keys.slices[keys.used].tolist() == expected


def test_every_part_of_the_head_gets_gradient():
    head = small_head(dropout=0, width=16, patterns=2)
    torch.nn.init.normal_(head.classifier.weight)  # zero until the first step
    F.cross_entropy(head(torch.randn(8, 6, 19)), torch.arange(8) % 3).backward()
    assert [name for name, value in head.named_parameters() if not value.grad.any()] == []


def test_a_prediction_does_not_depend_on_its_batch():
    head, sequences = (
        small_head(key_slice_share=0.4, linear_start=False).eval(),
        5 * torch.randn(12, 6, 11),
    )
    assert len(set(head.attend(sequences)[1].used.sum(dim=1).tolist())) > 1
    torch.testing.assert_close(head(sequences), torch.cat([head(one[None]) for one in sequences]))


def test_a_fold_model_survives_its_file(tmp_path):
    members = [small_member(6, kernel=kernel) for kernel in (3, 5)]
    model, embeddings = (
        FoldModel(members, 1.7, ENCODERS["swin_tiny"]),
        torch.randn(4, 6, 16, TOKEN_CHANNELS),
    )
    model.save(tmp_path / "m.safetensors")
    assert torch.equal(FoldModel.load(tmp_path / "m.safetensors")(embeddings), model(embeddings))


def test_augmentation_is_monais_rotation_and_contrast():
    slices, rng = torch.zeros(2, 224, 224), random.Random(3)
    slices[:, 40:180, 60:160] = torch.linspace(0.1, 1, 100)
    turned = Rotate(-math.radians(rng.uniform(-7, 7)), padding_mode="zeros")(slices)
    expected = AdjustContrast(rng.uniform(0.8, 1.25))(turned).as_tensor()
    torch.testing.assert_close(augment(slices, 3, False, "axial"), expected, atol=2e-3, rtol=0)


def test_augmentation_is_seeded_and_mirrors_left_and_right():
    slices = torch.zeros(2, 224, 224)
    slices[0, 100:124, 20:60] = 1
    first, again, other = (augment(slices, seed, False, "axial") for seed in (1, 1, 2))
    assert torch.equal(first, again)
    assert not torch.equal(first, other)
    assert not augment(slices, 1, True, "axial")[0, :, :112].any()
    assert not augment(slices, 1, True, "sagittal")[0].any()


@pytest.mark.parametrize(
    ("module", "barred"),
    [
        ("planning.facts", "numpy torch pandas nibabel"),
        ("outdir.manager", "numpy torch pandas nibabel"),
        ("training.fit_job", "sklearn monai nibabel ants pandas snakemake"),
    ],
)
def test_imports_stay_light(module, barred):
    code = f"import sys, swintcn.{module}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not set(loaded) & set(barred.split())
