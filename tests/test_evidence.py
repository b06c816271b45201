"""Repeats, paired comparisons, confounds and the audit."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from swintcn.cohort.entry import ScanRow
from swintcn.evaluation.audit import against_chance, slice_leakage
from swintcn.evaluation.comparisons import compare, corrected_t_test, holm
from swintcn.evaluation.confounds import confounds
from swintcn.evaluation.tables import Scorer
from swintcn.evaluation.verdicts import cautions
from swintcn.settings import Comparison, Scoring
from synthetic import write_scan

SCORING = Scoring(["CN", "AD"], 400, 0, "synthetic")
SCORER = Scorer(SCORING)


def predictions(model, skill, seed=0, repeat=0, size=100):
    n = np.arange(size)
    p = stats.norm.cdf(np.random.default_rng(seed).normal(skill * (n % 2 - 0.5)))
    ids = {"model": model, "subject": [f"s{one}" for one in n], "fold": 5 * repeat + n // 20}
    truth = {"repeat": repeat, "diagnosis": np.array(SCORING.classes)[n % 2]}
    return pd.DataFrame(ids | truth | {"p_CN": 1 - p, "p_AD": p})


def test_repeats_average_their_scores_and_do_not_count_as_more_people():
    first, second = predictions("m", 1), predictions("m", 2, repeat=1)[::-1]
    aucs = [SCORER.overall(rows)["auc"][0] for rows in (first, second, pd.concat([first, second]))]
    assert aucs[2] == pytest.approx(np.mean(aucs[:2]))
    twice = pd.concat([first, predictions("m", 1, repeat=1)[::-1]])
    assert SCORER.table(twice).equals(SCORER.table(first))


def test_the_corrected_test_is_the_paired_t_test_with_a_wider_variance():
    gaps = np.array([0.02, 0.05, -0.01, 0.04, 0.03])
    plain = stats.ttest_1samp(gaps, 0)
    assert corrected_t_test(gaps, 0) == pytest.approx(plain.pvalue)
    # (1/5 + 1/4) / (1/5) is 1.5 squared.
    assert corrected_t_test(gaps, 1 / 4) == pytest.approx(2 * stats.t.sf(plain.statistic / 1.5, 4))
    assert corrected_t_test(np.zeros(5), 1 / 4) == 1
    assert np.isnan(corrected_t_test(np.full(2, 0.1), 1 / 4))


def test_holm_matches_a_hand_calculation():
    assert holm(np.array([0.01, 0.04, 0.03, 0.005])) == pytest.approx([0.03, 0.06, 0.06, 0.02])


def test_a_better_model_is_found_and_an_equal_one_is_not():
    rows = pd.concat(
        [predictions("base", 0), predictions("twin", 0, seed=1), predictions("better", 4, seed=2)]
    )
    arms = [Comparison(model, model, "base") for model in ("base", "twin", "better")]
    split = {0: dict(enumerate(["test"] + ["train"] * 4))}
    table = compare(rows, split, {"models": arms}, SCORING)
    assert list(table["p_holm"] < 0.05) == [False, False, True, True]
    assert list(table["ci_low"] > 0) == [False, False, True, True]


def cohort(size, age_gap=0, **columns):
    return [
        ScanRow(
            f"s{n}",
            f"s{n}",
            diagnosis=SCORING.classes[n % 2],
            age=60 + n // 2 % 20 + age_gap * (n % 2),
            sex="FFMM"[n % 4],
            **{name: value(n) for name, value in columns.items()},
        )
        for n in range(size)
    ]


def test_only_what_goes_with_the_diagnosis_is_flagged():
    def flags(scans):
        return confounds(scans).set_index("factor")["confounded"].to_dict()

    assert flags(cohort(80)) == {"age": "no", "sex": "no"}
    by_site = cohort(80, age_gap=8, site=lambda n: "xyxyxz"[n % 6])
    assert flags(by_site) == {"age": "yes", "sex": "no", "site": "yes"}


@pytest.mark.parametrize(
    ("skill", "verdict"), [(0, "not above chance"), (2, "ABOVE CHANCE: suspect a leak")]
)
def test_the_audit_and_the_reports_warnings_tell_skill_from_chance(skill, verdict):
    audit = against_chance("shuffled labels", predictions("m", skill), SCORING)
    assert list(audit["verdict"]) == [verdict] * 2
    metrics = SCORER.table(predictions("demographics", skill))
    found = cautions(confounds(cohort(80, age_gap=4 * skill)), metrics, SCORING.classes, audit)
    assert found.shuffled_above_chance == found.demographics_predict == bool(skill)
    assert [row[0] for row in found.confounders] == ["age"] * bool(skill)


def test_a_split_by_slice_claims_skill_where_there_is_none(tmp_path):
    rng = np.random.default_rng(0)
    for n in range(60):
        person = rng.random((32, 32, 1)) + 0.1 * rng.random((32, 32, 8))
        write_scan(tmp_path / f"{n}.nii", person.astype(np.float32))
    scans = cohort(60, volume=lambda n: tmp_path / f"{n}.nii")
    leaking, valid = slice_leakage(scans, SCORING).to_dict("records")
    assert leaking["value"] > 0.95
    assert leaking["verdict"].startswith("INVALID")
    assert valid["value"] < 0.65
