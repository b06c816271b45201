"""Columns as inputs, adjustment, and the permutation test, on constructed cohorts."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from swintcn.evaluation.permutation import permuted_scores
from swintcn.models.coding import Coding
from swintcn.training.linear_model import LinearModel, fit_linear, measurer
from swintcn.training.recipe import Permuting
from swintcn.training.ridge import Rows, fit_ridge
from synthetic import people

FEATURES, TRAINED = 600, 100


def two_sites(seed, effect):
    """Four in five patients are from one site and four in five controls from the other, whose
    scanner shifts every feature."""
    rng = np.random.default_rng(seed)
    labels = np.arange(1100) % 2
    site = np.where(rng.random(len(labels)) < 0.8, labels, 1 - labels)
    scanner, disease = rng.standard_normal((2, FEATURES))
    data = rng.standard_normal((len(labels), FEATURES)) + np.outer(site, scanner)
    data += effect * np.outer(labels, disease)
    return data - data[:TRAINED].mean(axis=0), labels, (site - site[:TRAINED].mean())[:, None]


def auc(data, labels, site=None):
    rows = Rows(labels[:TRAINED], np.ones(TRAINED, int), np.arange(TRAINED) // 10)
    ridge = fit_ridge(data[:TRAINED, None], rows, 2, None if site is None else site[:TRAINED])
    logits = data @ ridge.weights[0, 0] - (0 if site is None else site @ ridge.offsets)
    return roc_auc_score(labels[TRAINED:], np.diff(logits)[TRAINED:, 0])


def test_adjustment_takes_a_site_to_chance_where_the_controls_means_would_not():
    cohorts = [two_sites(seed, 0) for seed in range(8)]
    assert np.mean([auc(data, labels) for data, labels, _ in cohorts]) > 0.75
    assert np.mean([auc(*cohort) for cohort in cohorts]) == pytest.approx(0.5, abs=0.05)

    def by_controls(data, labels, site):
        controls, design = np.flatnonzero(labels[:TRAINED] == 0), np.c_[site, np.ones(len(site))]
        rest = data - design @ np.linalg.lstsq(design[controls], data[controls])[0]
        return auc(rest - rest[:TRAINED].mean(axis=0), labels)

    assert np.mean([by_controls(*cohort) for cohort in cohorts]) > 0.7


def test_a_true_effect_survives_adjustment():
    assert min(auc(*two_sites(seed, 0.25)) for seed in range(4)) > 0.95


def test_a_site_that_is_the_class_leaves_nothing_to_learn():
    data, labels, _ = two_sites(0, 0.25)
    assert auc(data, labels, labels[:, None] - 0.5) == pytest.approx(0.5, abs=0.1)


def test_columns_are_coded_by_the_training_subjects_alone():
    cells = [("1", "e3", "7"), ("3,0", "E4", "7"), ("", "e3", "7"), ("2", "", "8")]
    names = ["dose", "gene", "site"]
    coding = Coding.of(names, [dict(zip(names, row, strict=True)) for row in cells])
    assert coding.levels == {"dose": None, "gene": ["e3", "e4"], "site": ["7", "8"]}
    new = [{"dose": "", "gene": "e2", "site": "9"}, {"dose": "3", "gene": "e4", "site": "7"}]
    unknown, known = coding.encode(new)
    assert not unknown.any()
    assert known[:3] == pytest.approx([1.5**0.5, -(2**0.5), 2**0.5])


def test_regression_on_columns_with_adjustment_survives_its_file(tmp_path):
    rng = np.random.default_rng(0)
    signal, age = rng.standard_normal((2, 160))
    values = [{"x": str(x + 2 * a), "age": str(a)} for x, a in zip(signal, age, strict=True)]
    scans = [
        replace(scan, label=float(x), columns=own)
        for (scan,), x, own in zip(people(range(160)), signal, values, strict=True)
    ]
    parts, measured = [[[s] for s in scans[n:100:10]] for n in range(10)], measurer({})
    errors = []
    for adjust_for in [], ["age"]:
        fit_linear(["columns"], parts, measured, 1, ["x"], adjust_for)[0].save(tmp_path / "m")
        outputs = LinearModel.load(tmp_path / "m").probabilities(list(map(measured, scans[100:])))
        errors.append(np.abs(outputs[:, 0] - signal[100:]).mean())
    assert errors[0] > 0.5 and errors[1] < 0.05


def p_value(seed, effect):
    rng = np.random.default_rng(seed)
    scans = [scan for (scan,) in people(np.arange(45) % 3)]
    data = rng.standard_normal((45, 30)) + effect * (np.arange(45) % 3)[:, None]
    data -= data.mean(axis=0)
    split = {
        f: {s.subject: "test" if int(s.name) // 9 == f else "train" for s in scans}
        for f in range(5)
    }
    scores = permuted_scores(data @ data.T, scans, split, 3, Permuting(None, (), (), (), 39), seed)
    return np.mean(scores >= scores[0])


def test_the_permutation_p_is_even_without_a_signal_and_least_with_one():
    assert np.mean([p_value(seed, 0) for seed in range(20)]) == pytest.approx(0.5, abs=0.17)
    assert p_value(0, 0.6) == 1 / 40
