"""Features, targets and several cohorts, before any scan is opened."""

from collections import Counter
from pathlib import Path

import pytest

from swintcn.cli import main
from swintcn.errors import StudyError
from swintcn.planning.study import Study
from swintcn.planning.training_plan import TrainingPlan
from synthetic import CLASSES, write_table

pytestmark = pytest.mark.usefixtures("here")


def cohort(name, count=30, **columns):
    rows = [
        {"subject": str(n), "path": f"{name}{n}.nii", "DX": CLASSES[n % 3], "Age": 60 + n}
        | {column: value(n) for column, value in columns.items()}
        for n in range(count)
    ]
    for row in rows:
        Path(row["path"]).touch()
    return {"scans": str(write_table(f"{name}.tsv", rows))}


def test_features_add_the_columns_alone_and_fused_and_adjustment_a_twin():
    data = cohort("a", **{"Left-Hip": str, "left-Amy": lambda n: n or "NA", "APOE": lambda n: "e4"})
    study = Study(
        {"data": data, "features": ["AGE", "Left-*", "apoe"], "adjust_for": ["Head size"]}
    )
    assert study.cohort.features == ["age", "Left-Hip", "left-Amy", "apoe"]
    assert study.cohort.wanted[0].columns == {"Left-Hip": "0", "left-Amy": "", "apoe": "e4"}
    lineup, both = study.lineup, "swin_tcn_anatomy_columns"
    assert lineup.parts_of(both) == ["swin_tcn", "anatomy", "columns"]
    pairs = {(arm.model, arm.control) for arm in lineup.experiments["features"]}
    assert {(both, "columns"), (both, "swin_tcn_anatomy")} < pairs
    plan = TrainingPlan(study)
    assert [plan.adjust_for(m) for m in ("anatomy", "anatomy__unadjusted")] == [("head_size",), ()]
    assert Study({"data": data, "features": ["*"]}).cohort.features[0] == "age"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"features": ["dx"]}, "label comes from 'dx'"),
        ({"adjust_for": ["DX"]}, "label comes from 'DX'"),
        ({"features": ["APOE"]}, "No scan has a value of 'APOE'.*subject, path, DX"),
        ({"features": ["tau"]}, "holds numbers, but also 'failed'"),
        ({"features": ["mm3"]}, "'1,000', whose comma could mark thousands"),
        ({"features": ["x*"]}, "No column matches"),
        ({"adjust_for": ["site"]}, "names site, but no scan has one"),
        ({"task": "regression"}, "go together"),
        ({"task": "regression", "target": "tau"}, "holds numbers, but also 'failed'"),
        ({"task": "regression", "target": "Age", "features": ["age"]}, "is the target"),
        ({"models": ["columns"]}, "needs `features`"),
        ({"adjust_for": ["age"], "train": {"encoder": "finetune"}}, "needs a frozen"),
    ],
)
def test_a_design_that_cannot_be_honest_is_refused(settings, message):
    data = cohort("a", tau=lambda n: n or "failed", mm3=lambda n: f"{990 + n:,}")
    with pytest.raises(StudyError, match=message):
        TrainingPlan(Study({"data": data} | settings))


def test_regression_takes_scans_without_a_diagnosis():
    data = cohort(
        "a", DX=lambda n: ["", "FTD", "AD"][n % 3], score=lambda n: min(n, 9) if n else ""
    )
    study = Study({"data": data, "task": "regression", "target": "score"})
    assert [entry.reason for entry in study.cohort.entries].count("no value of the target") == 1
    assert Counter(entry.diagnosis for entry in study.cohort.wanted) == {"": 19, "AD": 10}
    assert (study.classes, study.groups) == (["score"], ["lower third", "upper third"])
    assert (
        "demographics"
        not in Study({"data": data, "task": "regression", "target": "age"}).lineup.named
    )


def test_cohorts_have_their_own_ids_and_a_share_is_held_out():
    settings = {
        "cohorts": [{"name": name} | cohort(name, site=lambda n: 1) for name in "ab"],
        "external": [{"name": name, "shared_ids": False} | cohort(name, 6) for name in "cd"],
        "qc": {"exclude": ["b:0"]},
        "holdout": 0.2,
    }
    study = Study(settings)
    trained, predicted = (study.cohorts[role].wanted for role in ("study", "external"))
    assert not study.is_demo
    assert {entry.site for entry in trained} == {"a:1", "b:1"}
    assert Counter(entry.cohort for entry in predicted) == {"held out": 12, "c": 6, "d": 6}
    assert Counter(e.diagnosis for e in predicted[:12]) == dict.fromkeys(CLASSES, 4)
    everyone = [(entry.subject, entry.name) for entry in trained + predicted]
    assert [len(set(ids)) for ids in zip(*everyone, strict=True)] == [59 + 12] * 2
    assert sorted(s.name for b in study.batches.values() for s in b.sources) == sorted(
        n for _, n in everyone
    )


def test_check_shows_imbalance_and_external_cohorts(capsys):
    data = cohort("a", sex=lambda n: "FM"[n % 3 > 0], MMSE=lambda n: 20)
    external = cohort("b", 6, MMSE=lambda n: 20) | {"shared_ids": False}
    Path("study.yaml").write_text(str({"data": data, "external": external, "features": ["MMSE"]}))
    assert main(["check"]) == 0
    shown = capsys.readouterr().out
    for phrase in (
        "sex: CONFOUNDED",
        "age: no clear",
        "external: 6 scans",
        "b5.nii",
        "features: mmse",
    ):
        assert phrase in shown
