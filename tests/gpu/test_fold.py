"""One fold's whole path through the library, on the GPU if there is one, with synthetic volumes."""

from dataclasses import replace

import numpy as np
import pytest
import torch

nib = pytest.importorskip("nibabel")
pytest.importorskip("pydantic")

from swintcn.cohort.roles import Case, InnerSplit
from swintcn.explain.gradcam import activation_map
from swintcn.explain.integrated_gradients import integrated_gradients
from swintcn.models.encoders import untrained_encoder
from swintcn.models.pooling import pool_tokens
from swintcn.models.table import ENCODERS
from swintcn.models.tensor_files import load_tensor, save_tensors
from swintcn.scan_cache import read_views
from swintcn.scans import ScanFile
from swintcn.search.candidates import score_candidates
from swintcn.settings import FitSettings
from swintcn.training.classifier import Classifier
from swintcn.training.devices import Compute, claim_device, fastest_precision
from swintcn.training.embedding_cache import EmbeddingCache
from swintcn.training.fold_fit import Finetuning, FoldFitter
from swintcn.training.prepare import prepare_fold
from swintcn.training.recipe import Augmentation, FinetuneRecipe, Preparation, Recipe
from swintcn.training.slices import read_slices, to_volume_order

SWIN, SLICES, CLASSES = ENCODERS["swin_tiny"], 1, ["CN", "AD"]
DEVICE = claim_device("auto")
COMPUTE, AUGMENTATION = Compute("auto", fastest_precision(DEVICE), 2), Augmentation(False, "axial")
HEAD = {"head": "attention_tcn", "dropout": 0.1, "kernel": 3, "dilation": 2, "patterns": 1}
SETTINGS = FitSettings(*("adamw", 3, 3, 25, 1.0, 0.003, 4, 0.04), *(8, 0.25, 1, 1), **HEAD)
LESION = np.s_[:, 96:128, 96:128]


def write_subject(directory, index):
    """Odd subjects have a dark square in their brain."""
    stored = torch.zeros(SLICES, 224, 224, dtype=torch.uint8)
    rng = torch.Generator().manual_seed(index)
    stored[:, 64:160, 64:160] = torch.randint(180, 200, (SLICES, 96, 96), generator=rng)
    stored[LESION] //= 1 + 3 * (index % 2)
    image = nib.Nifti1Image(to_volume_order(stored), np.eye(4))
    image.header.set_slope_inter(1 / 255, 0)
    image.to_filename(path := directory / f"{index}.nii.gz")
    name = str(index)
    return [Case(name, name, "", name, CLASSES[index % 2], index % 2, path, None, "")]


def test_embedding_search_fine_tuning_and_maps(tmp_path):
    subjects = [write_subject(tmp_path, index) for index in range(10)]
    train, validation, test = subjects[:4], subjects[4:8], subjects[8:]
    torch.manual_seed(0)
    encoder = untrained_encoder(SWIN, (SLICES, 224, 224)).eval().requires_grad_(False)
    save_tensors(weights := tmp_path / "weights", encoder.state_dict())
    healthy, patient = (read_slices(scan.volume) for (scan,) in test)
    expected = pool_tokens(encoder(patient))

    cache = EmbeddingCache(lambda: encoder, COMPUTE)
    volumes = [ScanFile(scan.name, scan.volume) for (scan,) in subjects]
    manifests = [tmp_path / f"view-{view}/manifest.json" for view in range(2)]
    for view, manifest in enumerate(manifests):
        cache.update_view(volumes, view, AUGMENTATION, "recipe", manifest)
    views = read_views(manifests)
    plain, augmented = (load_tensor(path, "embeddings") for path in views["9"])
    assert (plain - expected).norm() < 0.05 * expected.norm() < (augmented - expected).norm()

    split = InnerSplit(train, [scan for (scan,) in validation])
    parts = [subjects[start : start + 2] for start in range(0, 8, 2)]
    prepare_fold(parts, [split], views, tmp_path / "fold", 0, 2, Preparation(8, 1, smote=False))
    recipe = Recipe(SWIN, SETTINGS, None, 0, "")
    candidates = [replace(SETTINGS, batch_size=size, kernel=size) for size in (2, 3, 4)]
    scores = score_candidates(FoldFitter(tmp_path / "fold", recipe, DEVICE, tmp_path), candidates)
    assert [(score.balanced_accuracy, score.epochs) for score in scores] == [(1, 3)] * 3

    tuning = FinetuneRecipe(None, 3e-4, 0.1, 1, 0, 1.0, 4, AUGMENTATION, SLICES, CLASSES)
    job = Finetuning(weights, split, tuning, COMPUTE.precision, {})
    fit = FoldFitter(tmp_path / "fold", recipe, DEVICE, tmp_path, job).fit(SETTINGS)
    ((start, trained),) = fit.facts.curves
    assert np.isfinite(trained.train_loss)
    assert trained.validation_loss != start.validation_loss or COMPUTE.precision == "fp16"

    classifier = Classifier(fit.model, None, SLICES, COMPUTE)
    assert [int(classifier.logits(slices).argmax()) for slices in (healthy, patient)] == [0, 1]
    tokens, baseline = map(classifier.embedder.tokens, (patient, healthy))
    cam = activation_map(classifier, tokens, baseline, "layercam")
    attribution, _ = integrated_gradients(classifier, patient, healthy, 5)
    for values in cam, attribution.abs():
        assert values[LESION].mean() > 3 * values[patient > 0].mean()
