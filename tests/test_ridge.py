import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.utils.class_weight import compute_sample_weight

from swintcn.training.features import Measured
from swintcn.training.fusion import fusion_weights
from swintcn.training.linear_model import LinearModel, fit_linear
from swintcn.training.ridge import PENALTY, Rows, fit_ridge, ordinal_contrasts
from swintcn.training.scores import balanced_accuracy, balanced_loss
from synthetic import people

SLICES = 16
RAMP = np.array([-1.0, 0, 1])


def one_row_each(labels):
    return Rows(labels, np.ones(len(labels), int), np.arange(len(labels)) * 5 // len(labels))


def logits_of(ridge, stack, fit=0):
    return np.tensordot(stack, ridge.weights[fit], 2) + ridge.bias[fit]


def score_on_new_subjects(signal):
    """`signal` is what each class adds to the (slices, features) of a subject."""
    labels = np.arange(690) % len(signal)
    stack = np.random.default_rng(0).standard_normal((len(labels), SLICES, 8)) + signal[labels]
    stack -= stack[:90].mean(axis=0)
    logits = logits_of(fit_ridge(stack[:90], one_row_each(labels[:90]), len(signal)), stack[90:])
    return balanced_accuracy(logits, labels[90:]), balanced_loss(logits, labels[90:])


def test_a_faint_change_in_every_slice_is_pooled():
    # At best 0.69: the classes lie 1.44 standard deviations apart.
    signal = np.zeros((3, SLICES, 8))
    signal[:, :, 0] = 0.36 * RAMP[:, None]
    assert score_on_new_subjects(signal)[0] > 0.6


def test_a_change_in_one_slice_is_not_blurred_away():
    signal = np.zeros((3, SLICES, 8))
    signal[:, 5, 0] = 4 * RAMP
    assert score_on_new_subjects(signal)[0] > 0.85


@pytest.mark.parametrize("classes", [2, 3, 4])
def test_classes_that_are_not_in_a_line_are_still_told_apart(classes):
    assert score_on_new_subjects(np.eye(8)[:classes, None].repeat(SLICES, axis=1))[0] > 0.9


def test_noise_gives_no_confidence():
    assert score_on_new_subjects(np.zeros((3, SLICES, 8)))[1] < np.log(3) + 0.05


def test_the_fit_is_scikit_learns_weighted_ridge():
    rng = np.random.default_rng(0)
    labels = rng.choice(2, 40, p=[0.7, 0.3])
    features = rng.standard_normal((40, 200)) + 0.4 * labels[:, None]
    features -= features.mean(axis=0)
    ours = fit_ridge(features[:, None], one_row_each(labels), 2).weights[0, 0]
    theirs = Ridge(PENALTY * np.square(features).sum(axis=1).mean())
    theirs.fit(features, ordinal_contrasts(2)[labels, 0], compute_sample_weight("balanced", labels))
    ratio = (ours[:, 1] - ours[:, 0]) / theirs.coef_
    assert ratio == pytest.approx(ratio[0], rel=1e-2)


def test_held_out_logits_come_from_a_fit_without_the_subjects_part():
    labels = np.arange(60) % 3
    stack = np.random.default_rng(0).standard_normal((60, 4, 300)) + 0.1 * RAMP[labels, None, None]
    ridge = fit_ridge(stack, rows := one_row_each(labels), 3)
    for part in range(5):
        own = rows.part == part
        assert ridge.held_out[own] == pytest.approx(
            logits_of(ridge, stack[own], 1 + part), abs=1e-3
        )
    assert balanced_loss(logits_of(ridge, stack), labels) < 0.7 * balanced_loss(
        ridge.held_out, labels
    )


def calibrated(rng, labels, distance):
    """The true logits of a normal score whose mean is `distance` apart in two classes."""
    score = rng.standard_normal(len(labels)) + distance * (labels - 0.5)
    return np.c_[np.zeros(len(labels)), distance * score]


def test_fusion_adds_independent_evidence_and_gives_noise_no_say():
    rng, labels = np.random.default_rng(0), np.arange(2000) % 2
    good, other = (calibrated(rng, labels, 1.5) for _ in range(2))
    assert fusion_weights(np.array([good, other]), labels) == pytest.approx([1, 1], abs=0.15)
    for useless in rng.permutation(other), good + rng.permutation(other):
        assert fusion_weights(np.array([good, useless]), labels) == pytest.approx([1, 0], abs=0.15)


def test_a_linear_model_survives_its_file_and_takes_a_missing_value_as_the_mean(tmp_path):
    subjects = people(np.arange(40) % 2)

    def measured(scan):
        return Measured(None, None, 60 + 10 * scan.label + int(scan.name) % 7, "")

    parts = [subjects[start : start + 8] for start in range(0, 40, 8)]
    model, held_out = fit_linear(["demographics"], parts, measured, 2)
    model.save(tmp_path / "model")
    mean = np.mean([measured(own[0]).age for own in subjects])
    scans = [
        Measured(None, None, *known) for known in ((60, ""), (76, ""), (None, "M"), (mean, ""))
    ]
    young, old, unknown, average = LinearModel.load(tmp_path / "model").probabilities(scans)[:, 1]
    assert young < 0.1 < 0.9 < old
    assert unknown == pytest.approx(average, abs=1e-4)
    assert [np.argmax(scan.logits) for scan in held_out] == [scan.label for scan in held_out]
