"""One study with every design at once."""

import numpy as np
import pytest
from sklearn.metrics import mean_absolute_error

from swintcn.cli import main
from swintcn.errors import StudyError
from swintcn.files import read_tsv
from swintcn.predict import predict
from synthetic import brain, write_scan, write_table

BOTH = "swin_tcn_anatomy_columns"


def write_people(folder, name, seeds):
    rows = []
    for n in seeds:
        write_scan(folder / f"{name}/{n:03}.nii.gz", brain(n, n % 3))
        rows.append({"subject": f"{n:03}", "score": 10 * (n % 3) + n / 50, "age": 60 + n * 7 % 25})
        rows[-1] |= {"tau": n % 3 + n % 4 / 4 if n != 4 else "", "gene": "ab"[n % 2]}
    return {"scans": name, "participants": str(write_table(folder / f"{name}.tsv", rows))}


@pytest.fixture(scope="module")
def designed(finished, tmp_path_factory):
    folder = tmp_path_factory.mktemp("designed")
    design = {
        "task": "regression",
        "target": "score",
        "features": ["tau", "gene"],
        "adjust_for": ["age"],
        "models": ["swin_tcn_anatomy"],
        "holdout": 0.15,
        "search": {"method": "none"},
        "metrics": {"permutations": 99},
        "explain": {"steps": 6},
    }
    run = finished.copy(folder, design)
    run.settings["data"] = write_people(folder, "scans", range(12)) | {"state": "aligned"}
    run.settings["cohorts"] = [{"name": "more"} | write_people(folder, "more", range(12, 21))]
    run.settings["external"] = [{"name": "far"} | write_people(folder, "far", range(30, 33))]
    run("all", "audit")
    return run


def test_regression_is_scored_in_the_targets_unit(designed):
    rows = [row for row in designed.table("predictions.tsv") if row["model"] == BOTH]
    observed, predicted = ([float(row[name]) for row in rows] for name in ("observed", "predicted"))
    (mae,) = (
        r for r in designed.table("metrics.tsv") if (r["model"], r["metric"]) == (BOTH, "mae")
    )
    assert len(rows) == 18
    assert float(mae["value"]) == pytest.approx(mean_absolute_error(observed, predicted))
    assert float(mae["value"]) < 4  # a constant has 6.7
    outside = [r for r in designed.table("external/metrics.tsv") if r["model"] == BOTH]
    assert {(row["cohort"], row["subjects"]) for row in outside} == {
        ("held out", "3"),
        ("far", "3"),
    }
    (test,) = (row for row in designed.table("audit/audit.tsv") if row["p"])
    assert float(test["p"]) == 0.01


def test_the_report_compares_inputs_and_adjustment(designed):
    arms = designed.table("experiments/features.tsv")
    assert [bool(row["mae_difference"]) for row in arms] == [False, True, True, True]
    assert len(designed.table("experiments/adjustment.tsv")) == 2 * 5
    report = (designed.out / "report.html").read_text("utf-8")
    for phrase in "Held-out subjects", "External cohort far", "swin_tcn, before", "R²":
        assert phrase in report


def test_the_embeddings_are_exported(designed):
    rows, array = (
        designed.table("embeddings/swin_tiny.tsv"),
        np.load(designed.out / "embeddings/swin_tiny.npy"),
    )
    assert array.shape == (len(rows), 2, 16, 384) == (18, 2, 16, 384)
    assert [float(row["e7"]) for row in rows] == pytest.approx(array[..., 7].mean((1, 2), float))


def test_a_bundle_asks_for_its_columns_and_then_agrees_with_the_study(designed, tmp_path):
    bundle, scan = designed.out / "models" / BOTH, designed.folder / "far/031.nii.gz"
    with pytest.raises(StudyError, match="needs tau, gene, age"):
        predict(bundle, scan, tmp_path)
    with pytest.raises(StudyError, match="gene 'c' is none of the study's: a, b"):
        predict(bundle, scan, tmp_path, age=77, columns={"tau": 1, "gene": "c"})
    (study,) = (
        float(row["predicted"])
        for row in designed.table("external/predictions.tsv")
        if (row["model"], row["subject"]) == (BOTH, "far:031")
    )
    (row,) = predict(bundle, scan, tmp_path, columns=designed.folder / "far.tsv")
    assert row["predicted"] == pytest.approx(study, abs=1e-3)
    words = ["predict", "--model", str(bundle), "--out", str(tmp_path), str(scan), "--age", "77"]
    assert main([*words, "--column", "tau=NA", "--column", "Gene=B"]) == 0
    assert 1e-3 < abs(float(read_tsv(tmp_path / "predictions.tsv")[0]["predicted"]) - study) < 5
