import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sk
from sklearn.linear_model import LogisticRegression
from sklearn.utils.class_weight import compute_sample_weight

from swintcn.cohort.entry import ScanRow
from swintcn.evaluation.decisions import calibration_slope, decision_scores, operating_point
from swintcn.evaluation.metrics import overall_scores, resampling_weights, with_intervals
from swintcn.evaluation.pooling import one_per_person
from swintcn.evaluation.tables import Scorer
from swintcn.settings import Scoring
from swintcn.training.history import HeldOut


@given(st.integers(0, 999), st.integers(2, 4))
def test_every_metric_equals_scikit_learns_on_every_resample(seed, classes):
    rng = np.random.default_rng(seed)
    labels = np.r_[:classes, rng.integers(classes, size=25)]
    scores = rng.integers(1, 5, (len(labels), classes)).astype(float)  # with ties
    scores /= scores.sum(axis=1, keepdims=True)
    weights = resampling_weights(labels, 1, seed)
    ours = overall_scores(labels, scores, weights, names := ["CN", "a", "b", "c"][:classes])
    for row, counts in enumerate(weights.astype(int)):
        truth, p = labels.repeat(counts), scores.repeat(counts, axis=0)
        called, macro = p.argmax(1), {"average": "macro", "zero_division": 0}
        macro["average"] = "macro" if classes > 2 else "binary"
        expected = {
            "accuracy": sk.accuracy_score(truth, called),
            "balanced_accuracy": sk.balanced_accuracy_score(truth, called),
            "precision": sk.precision_score(truth, called, **macro),
            "sensitivity": sk.recall_score(truth, called, **macro),
            "specificity": np.mean(
                [sk.recall_score(truth != c, called != c) for c in range(classes == 2, classes)]
            ),
            "f1": sk.f1_score(truth, called, **macro),
            "auc": sk.roc_auc_score(np.eye(classes)[truth], p),
            "mcc": sk.matthews_corrcoef(truth, called),
            "mse": sk.mean_squared_error(truth, called),
            "rmse": sk.root_mean_squared_error(truth, called),
            "mae": sk.mean_absolute_error(truth, called),
            "brier": sk.brier_score_loss(truth, p, scale_by_half=False),
            "balanced_brier": sk.brier_score_loss(
                truth,
                p,
                sample_weight=compute_sample_weight("balanced", truth),
                scale_by_half=False,
            ),
            "auc_cn_vs_rest": sk.roc_auc_score(truth > 0, -p[:, 0]),
            "balanced_accuracy_cn_vs_rest": sk.balanced_accuracy_score(truth > 0, called > 0),
        }
        for label, name in list(enumerate(names))[1:] * (classes > 2):
            pair = np.isin(truth, (0, label))
            ill, odds = truth[pair] > 0, p[pair, label] / p[pair, 0]
            expected[f"auc_{name}_vs_cn"] = sk.roc_auc_score(ill, odds)
            expected[f"balanced_accuracy_{name}_vs_cn"] = sk.balanced_accuracy_score(ill, odds > 1)
        assert {name: values[row] for name, values in ours.items()} == pytest.approx(expected)


@given(st.integers(0, 999))
def test_the_metrics_of_regression_equal_scikit_learns(seed):
    truth, noise = np.random.default_rng(seed).normal(70, 9, (2, 30))
    estimate, weights = 0.7 * truth + 0.3 * noise, resampling_weights(truth, 1, seed)
    ours = overall_scores(truth, estimate[:, None], weights, ["age"])
    assert weights[1].sum() == 30 and weights[1].min() == 0
    for row, counts in enumerate(weights.astype(int)):
        y, x = truth.repeat(counts), estimate.repeat(counts)
        expected = {
            "mae": sk.mean_absolute_error(y, x),
            "rmse": sk.root_mean_squared_error(y, x),
            "r2": sk.r2_score(y, x),
            "r": np.corrcoef(y, x)[0, 1],
            "bias": np.mean(x - y),
            "calibration_slope": np.polyfit(x, y, 1)[0],
        }
        assert {name: values[row] for name, values in ours.items()} == pytest.approx(expected)


def test_decisions_equal_a_hand_calculation_and_scikit_learns_slope():
    rng = np.random.default_rng(0)
    truth = (np.arange(300) < 100).astype(int)
    risk = 1 / (1 + np.exp(-3 * (truth - 0.5 + rng.normal(0, 1, 300))))
    scores = decision_scores(
        truth, np.c_[1 - risk, risk], np.full(300, 0.7), np.ones((1, 300)), 0.2
    )
    found, cleared = np.mean(risk[:100] >= 0.7), np.mean(risk[100:] < 0.7)
    logit = np.log(risk / (1 - risk))[:, None]
    fit = LogisticRegression(C=1e9, class_weight="balanced", tol=1e-9).fit(logit, truth)
    assert {name: value.item() for name, value in scores.items()} == pytest.approx(
        {
            "sensitivity_at_threshold": found,
            "specificity_at_threshold": cleared,
            "ppv": 20 * found / (20 * found + 80 * (1 - cleared)),
            "npv": 80 * cleared / (80 * cleared + 20 * (1 - found)),
            "calibration_slope": fit.coef_.item(),
        },
        rel=1e-4,
    )
    assert np.isnan(calibration_slope(risk > 0.5, risk, np.ones((1, 300)))).all()

    held_out = [HeldOut("", int(y), [0, float(x)]) for y, x in zip(truth, logit[:, 0], strict=True)]
    false, true, _ = sk.roc_curve(truth, risk)
    called = risk >= operating_point(held_out, None)
    assert called[:100].mean() - called[100:].mean() == pytest.approx((true - false).max())
    assert np.mean(risk[:100] >= operating_point(held_out, 0.9)) == 0.9


def test_the_interval_has_the_binomial_width():
    truth = np.arange(400) % 2
    called = np.where(np.arange(400) < 320, truth, 1 - truth)
    scores = overall_scores(
        truth, np.eye(2)[called], resampling_weights(truth, 2000, 0), ["CN", "AD"]
    )
    accuracy, half = with_intervals(scores).iloc[0], 1.96 * np.sqrt(0.8 * 0.2 / 400)
    assert [accuracy["ci_low"], accuracy["ci_high"]] == pytest.approx(
        [0.8 - half, 0.8 + half], abs=0.006
    )


def test_tables_by_fold_and_class_score_each_person_once():
    cases = [("a", 0, "CN", 0.9), ("b", 0, "AD", 0.2), ("c", 1, "AD", 0.6), ("copy", 1, "AD", 0.6)]
    rows = [
        {
            "model": "m",
            "subject": subject,
            "fold": fold,
            "repeat": 0,
            "diagnosis": label,
            "p_CN": p,
            "p_AD": 1 - p,
        }
        for subject, fold, label, p in cases
    ]
    scans = [
        ScanRow(subject, subject, diagnosis=label, age=age, sex=sex, duplicate_of="c" * (age > 80))
        for (subject, _, label, _), age, sex in zip(cases, [60, 70, 80, 90], "FFMM", strict=True)
    ]
    scored, scorer = (
        one_per_person(pd.DataFrame(rows), scans),
        Scorer(Scoring(["CN", "AD"], 100, 0, "synthetic")),
    )
    frames = {
        "pooled": scorer.table(scored),
        "by_fold": scorer.table(scored, ["model", "fold"]),
        "by_class": scorer.by_class(scored),
        "by_group": scorer.by_group(scored, scans[:3]),
    }
    tables = {name: frame.to_dict("records") for name, frame in frames.items()}
    assert scorer.by_group(scored, [ScanRow("a", "a", diagnosis="CN")]).empty

    def values(table, metric):
        return [row["value"] for row in tables[table] if row["metric"] == metric]

    assert values("pooled", "accuracy") == pytest.approx([2 / 3])
    assert values("by_fold", "accuracy") == [1, 0]
    assert values("by_class", "sensitivity") == [1, 0.5]
    assert np.isnan(values("by_fold", "auc")[1])
    assert np.isnan(values("by_fold", "balanced_accuracy")[1])
    assert values("pooled", "sensitivity") + values("pooled", "specificity") == [0.5, 1]
    groups = {r["group"]: r["value"] for r in tables["by_group"] if r["metric"] == "accuracy"}
    assert groups == {"60 to 60": 1, "70 to 70": 1, "80 to 80": 0, "F": 1, "M": 0}
