"""CUDA against the CPU. Without a GPU both sides are the CPU, which still runs all of the code.

Needs only torch, timm, numpy, scikit-learn, safetensors and pytest, and downloads nothing.
"""

import copy
from dataclasses import replace
from itertools import count

import numpy as np
import pytest
import torch

from swintcn.explain.gradcam import CAMS, activation_map
from swintcn.explain.integrated_gradients import integrated_gradients
from swintcn.models.encoders import untrained_encoder
from swintcn.models.fold_model import FoldModel, Member
from swintcn.models.projection import Projection
from swintcn.models.table import ENCODERS
from swintcn.models.tensor_files import prefixed, save_tensors
from swintcn.settings import FitSettings
from swintcn.training import fold_fit
from swintcn.training.augment import augment
from swintcn.training.batched_heads import BatchedHeadTrainer
from swintcn.training.classifier import Classifier
from swintcn.training.devices import Compute, claim_device, fastest_precision
from swintcn.training.embed import Embedder
from swintcn.training.examples import Examples
from swintcn.training.finetune import EndToEnd
from swintcn.training.fold_fit import FoldFitter
from swintcn.training.recipe import Recipe
from swintcn.training.resume import SavedState
from swintcn.training.trainer import Regime, Trainer

SWIN, SLICES = ENCODERS["swin_tiny"], 2
CPU, DEVICE = claim_device("cpu"), claim_device("auto")
FASTEST = fastest_precision(DEVICE)
# No dropout: a GPU draws other random numbers.
SETTINGS = FitSettings(
    *("adamw", 6, 6, 25, 1.0, 0.003, 8, 0.04),
    *(8, 0.25, 2, 4),
    head="attention_tcn",
    dropout=0,
    kernel=3,
    dilation=2,
)


@pytest.fixture(scope="module", autouse=True)
def say_where(pytestconfig):
    where = torch.cuda.get_device_name(DEVICE) if DEVICE != CPU else "NO GPU: the CPU again"
    with pytestconfig.pluginmanager.getplugin("capturemanager").global_and_fixture_disabled():
        print(f"\nThe CPU against {where}, in fp32 and {FASTEST}.")


@pytest.fixture
def encoder():
    torch.manual_seed(0)
    return untrained_encoder(SWIN, (SLICES, 224, 224)).eval().requires_grad_(False)


def volume(seed):
    slices = torch.zeros(SLICES, 224, 224)
    rng = torch.Generator().manual_seed(seed)
    slices[:, 60:160, 70:150] = 0.4 + 0.4 * torch.rand(SLICES, 100, 80, generator=rng)
    return slices


def projection(slices, channels):
    torch.manual_seed(0)
    return Projection(
        mean=torch.zeros(slices, 16, channels),
        basis=torch.randn(16 * channels, 8) / channels**0.5,
        scale=torch.ones(slices, 16),
        patterns=torch.zeros(channels, 0),
        probe=torch.randn(slices, 16 * channels, 3) / channels,
        bias=torch.zeros(3),
    )


def trained_member():
    member = Member(projection(SLICES, 384), SETTINGS)
    torch.nn.init.normal_(member.head.classifier.weight, std=0.1)
    return member


def error(found, expected):
    return float((found - expected).norm() / expected.norm())


@pytest.mark.parametrize("precision", dict.fromkeys(["fp32", FASTEST, *["fp16"] * (DEVICE != CPU)]))
def test_augmenting_and_embedding(encoder, precision):
    expected = encoder(augment(volume(0), 1, True, "axial"))
    embedder = Embedder(encoder, Compute("auto", precision))
    found = embedder.tokens(augment(volume(0).to(DEVICE), 1, True, "axial"))
    # A GPU's convolutions round to TF32.
    assert error(found, expected) < (2e-3 if precision == "fp32" else 0.05)


def fitter(folder, device):
    """Of a fold with two inner splits, in which only a head can find the class."""
    tensors = prefixed("projection", projection(6, 4).state_dict())
    sizes = {"0.train": 45, "0.validation": 24, "1.train": 39, "1.validation": 21}
    for name, size in sizes.items():
        inputs, labels = torch.randn(size, 6, 11), torch.arange(size) % 3
        inputs[torch.arange(size), :, labels] += 3
        inputs[..., 8:] = 0
        counts = torch.ones(size, dtype=torch.long)
        tensors |= prefixed(name, {"inputs": inputs, "labels": labels, "counts": counts})
    save_tensors(folder / "prepared", tensors, {"validation": [["a"] * 24, ["b"] * 21]})
    return FoldFitter(folder / "prepared", Recipe(SWIN, SETTINGS, None, 0, ""), device, folder)


@pytest.mark.parametrize("head", ["attention_tcn", "lstm"])
def test_a_head_fit(tmp_path, head):
    settings = replace(SETTINGS, head=head)
    ours, theirs = (fitter(tmp_path, device).fit(settings) for device in (DEVICE, CPU))
    assert ours.fitness == pytest.approx(theirs.fitness, abs=0.01)
    assert ours.fitness < 1.05  # a guess has 1.10
    embeddings = torch.randn(4, 6, 16, 4)
    ours.model.save(tmp_path / "model")
    found = FoldModel.load(tmp_path / "model")(embeddings)
    torch.testing.assert_close(found, theirs.model(embeddings), atol=0.05, rtol=0.05)


def test_a_packed_search(tmp_path):
    changes = [(3, 1, 0.01, 8), (5, 2, 0.003, 8), (2, 4, 0.001, 8), (3, 2, 0.01, 16)]
    candidates = [
        replace(SETTINGS, kernel=kernel, dilation=dilation, learning_rate=rate, batch_size=size)
        for kernel, dilation, rate, size in changes
    ]
    packed = dict(fitter(tmp_path, DEVICE).fit_many(candidates))
    alone = [fitter(tmp_path, CPU).fit(one).fitness for one in candidates]
    assert [packed[one].fitness for one in candidates] == pytest.approx(alone, abs=0.01)
    assert np.ptp(alone) > 0.1


def test_masked_heads_of_any_batch_size_train_as_they_do_alone(tmp_path, monkeypatch):
    """A GPU's way of grouping and stopping heads, which this also runs on a CPU."""
    candidates = [
        replace(SETTINGS, learning_rate=rate, batch_size=size, epochs=12, patience=1)
        for rate, size in [(0.3, 8), (0.003, 16), (0.01, 64)]
    ]
    expected = [fitter(tmp_path, CPU).fit(settings).facts.curves for settings in candidates]
    monkeypatch.setattr(fold_fit, "group_candidates", lambda group, *_: [list(group)])
    monkeypatch.setattr(
        BatchedHeadTrainer,
        "_select_slots",
        lambda self, courses: list(map(self._slots.index, courses)),
    )
    fits = dict(fitter(tmp_path, DEVICE).fit_many(candidates))
    assert len({len(curve) for curves in expected for curve in curves}) > 1
    for settings, curves in zip(candidates[1:], expected[1:], strict=True):
        for actual, reference in zip(fits[settings].facts.curves, curves, strict=True):
            losses = [[epoch.validation_loss for epoch in c] for c in (actual, reference)]
            assert losses[0] == pytest.approx(losses[1], abs=2e-3)


def fine_tune(encoder, device, precision, saved=None, stop_at=None, recomputes=False):
    network, calls = EndToEnd(copy.deepcopy(encoder), trained_member(), precision), count()
    network.recomputes = recomputes
    for module in network.modules():
        if hasattr(module, "drop_prob"):
            module.drop_prob = 0

    def interrupt(*_):
        if next(calls) == stop_at:
            raise KeyboardInterrupt

    def turned(volumes):
        return torch.stack([augment(slices, 0, False, "axial") for slices in volumes])

    network.register_forward_pre_hook(interrupt)
    labels, counts = torch.arange(3), torch.ones(3, dtype=torch.long)
    examples = Examples(torch.stack(list(map(volume, range(3)))), labels, counts, finish=turned)
    regime = Regime(2, 0.1, precision, 1, 1.0, loaders=2)
    trainer = Trainer(network, replace(SETTINGS, epochs=2, learning_rate=5e-4), device, regime)
    curve = trainer.fit(examples, examples, 0, saved).curve
    return [epoch.validation_loss for epoch in curve]


def test_fine_tuning_with_resume(encoder, tmp_path, capsys):
    expected = fine_tune(encoder, CPU, "fp32")
    assert abs(expected[-1] - expected[0]) > 0.1
    saved = SavedState(tmp_path / "state.pt", "key", every_seconds=0)
    with pytest.raises(KeyboardInterrupt):
        fine_tune(encoder, DEVICE, "fp32", saved, stop_at=7)
    assert fine_tune(encoder, DEVICE, "fp32", saved) == pytest.approx(expected, abs=0.02)
    assert "Resuming after epoch 1" in capsys.readouterr().out
    # In fp16 the first steps only find the scale of the loss.
    reduced = fine_tune(encoder, DEVICE, FASTEST, recomputes=True)
    epochs = 1 if FASTEST == "fp16" else 3
    assert reduced[:epochs] == pytest.approx(expected[:epochs], abs=0.1)


def test_both_maps(encoder):
    def maps(setting, precision):
        model = FoldModel([trained_member()], 1, SWIN)
        classifier = Classifier(model, None, SLICES, Compute(setting, precision))
        classifier.encoder, baseline = copy.deepcopy(encoder), 0.6 * (volume(0) > 0)
        tokens, typical = map(classifier.embedder.tokens, (volume(0), baseline))
        cams = [activation_map(classifier, tokens, typical, cam) for cam in CAMS]
        return *cams, integrated_gradients(classifier, volume(0), baseline, 6)[0]

    for ours, theirs in zip(maps("auto", FASTEST), maps("cpu", "fp32"), strict=True):
        assert np.corrcoef(ours.flatten(), theirs.flatten())[0, 1] > 0.95
