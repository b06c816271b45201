"""Whole folds on made-up embeddings: what the head finds, and what it must not."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score

from small_models import CPU, SWIN_TCN
from swintcn.cohort.roles import InnerSplit, stratified_parts
from swintcn.models.projection import Projection
from swintcn.models.tensor_files import below, load_tensors, save_tensors
from swintcn.training.finetune import HeldOutEvidence
from swintcn.training.fold_fit import FoldFitter
from swintcn.training.prepare import prepare_fold
from swintcn.training.recipe import Preparation, Recipe
from synthetic import people

SLICES, CELLS, CHANNELS, TRAINING = 24, 16, 24, 120
SETTINGS = replace(SWIN_TCN.settings, width=16, patterns=2, learning_rate=0.005, epochs=40)


def noise(count, seed=0):
    return torch.randn(
        count, SLICES, CELLS, CHANNELS, generator=torch.Generator().manual_seed(seed)
    )


def fitter(folder, views, labels, splits=2):
    """Of the first TRAINING subjects. Each of `views` holds everyone's embeddings."""
    subjects = people(labels[:TRAINING])
    files = {
        str(n): [folder / f"{n}-{view}" for view in range(len(views))] for n in range(TRAINING)
    }
    for name, own in files.items():
        for path, view in zip(own, views, strict=True):
            save_tensors(path, {"embeddings": view[int(name)]})
    inner = [
        InnerSplit([s for s in subjects if s not in part], [s[0] for s in part])
        for part in stratified_parts(subjects, 4, 1)[:splits]
    ]
    parts, classes = stratified_parts(subjects, 10, 0), len(set(labels))
    prepare_fold(parts, inner, files, folder / "prepared", 0, classes, Preparation(16, 2, True))
    return FoldFitter(
        folder / "prepared", Recipe(SWIN_TCN.encoder, SETTINGS, None, 0, ""), CPU, folder
    )


def test_key_slices_and_the_tcn_read_the_order_of_two_spots_that_a_ridge_cannot(tmp_path):
    rng, labels, embeddings = np.random.default_rng(0), np.arange(320) % 2, noise(320)
    places = (
        rng.integers(SLICES - 4, size=(320, 1)) + np.c_[np.zeros(320, int), rng.integers(1, 4, 320)]
    )
    for scan, label, (lower, upper) in zip(embeddings, labels, places, strict=True):
        scan[lower, rng.integers(CELLS), label] += 9
        scan[upper, rng.integers(CELLS), 1 - label] += 9
    fold, new = fitter(tmp_path, [embeddings], labels), embeddings[TRAINING:]

    def auc(model):
        return roc_auc_score(labels[TRAINING:], model(new).softmax(dim=1)[:, 1])

    whole = fold.fit(SETTINGS).model
    assert auc(whole) > 0.9
    keys = whole.attend(new)[0][1]
    chosen = [set(slices[used].tolist()) for slices, used in zip(*keys, strict=True)]
    assert (
        np.mean([set(p) <= own for p, own in zip(places[TRAINING:].tolist(), chosen, strict=True)])
        > 0.9
    )
    for less in {"head": "linear", "epochs": 0}, {"tcn": False}, {"slice_attention": False}:
        assert auc(fold.fit(replace(SETTINGS, **less)).model) < 0.7


@pytest.fixture(scope="module")
def without_signal(tmp_path_factory):
    """Unequal classes, and an augmented view that is easy to tell from the plain one."""
    folder, plain = tmp_path_factory.mktemp("noise"), noise(320)
    labels = np.resize([0, 0, 0, 0, 0, 1, 1, 2], 320)
    return fitter(folder, [plain, noise(320, 1) + 1], labels), plain, folder


def test_a_head_that_only_harms_is_not_kept(without_signal):
    fold, plain, _ = without_signal
    trained, linear = (fold.fit(replace(SETTINGS, epochs=epochs)) for epochs in (40, 0))
    assert trained.facts.kept == [0, 0]
    assert min(map(len, trained.facts.curves)) > SETTINGS.patience
    assert torch.equal(trained.model(plain), linear.model(plain))
    assert trained.model(plain[TRAINING:]).softmax(1).mean(0).tolist() == pytest.approx(
        [1 / 3] * 3, abs=0.04
    )


def test_being_unaugmented_says_nothing_of_the_class(without_signal):
    train = below("0.train", load_tensors(without_signal[2] / "prepared")[0])
    assert train["labels"].bincount().unique().numel() == 1
    # The first component tells the views apart.
    means = [train["inputs"][train["labels"] == label, :, 0].mean() for label in range(3)]
    assert np.ptp(means) < 0.05 * train["inputs"][..., 0].abs().mean()


def test_without_the_linear_start_a_head_never_sees_the_ridge(without_signal):
    (member, _) = (
        without_signal[0].fit(replace(SETTINGS, linear_start=False, epochs=1)).model.members
    )
    sequence = member.projection(without_signal[1][:4])
    other = torch.cat([sequence[..., :16], torch.randn(4, SLICES, 3)], dim=-1)
    assert torch.equal(member.head(sequence), member.head(other))


def test_fine_tuning_meets_the_evidence_of_a_ridge_that_never_saw_the_subject(without_signal):
    _, plain, folder = without_signal
    tensors, facts = load_tensors(folder / "prepared")
    names, projection = facts["validation"][0], Projection(**below("projection", tensors))
    own, parts = plain[list(map(int, names))], torch.tensor([facts["parts"][n] for n in names])
    met = HeldOutEvidence(**below("held_out", tensors))(own - projection.mean, parts)
    torch.testing.assert_close(met, tensors["0.validation.inputs"][:, 0, 16:], atol=2e-3, rtol=0)
    assert not torch.allclose(met, projection(own)[..., 16:].mean(dim=1), atol=2e-3, rtol=0)
