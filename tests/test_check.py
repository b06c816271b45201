"""What `swintcn check` and `swintcn run` refuse before any work."""

from pathlib import Path

import pytest

from swintcn.cli import main
from swintcn.planning.config import load_config
from swintcn.planning.study_files import read_yaml
from synthetic import write_cohort

DATA = "data: {scans: scans, participants: participants.tsv, state: aligned}\n"


@pytest.fixture
def check(here, capsys):
    write_cohort(here, per_class=5)

    def run(text, command="check"):
        Path("study.yaml").write_text(text)
        status, shown = main([command]), capsys.readouterr()
        return shown.err if status else shown.out

    return run


@pytest.mark.parametrize("command", ["check", "run"])
def test_a_repeated_key_or_a_false_date_is_refused_by_line(check, command):
    assert "study.yaml, line 3: 'data' is already set on line 1" in check(
        f"{DATA}seed: 1\ndata:\n  scans: demo\n", command
    )
    assert "line 3: 'epochs' is already" in check("train:\n  epochs: 1\n  epochs: 2\n", command)
    assert "line 2: put 2027-13-04 in quotes" in check(f"{DATA}outdir: 2027-13-04\n", command)


def test_anchors_and_json_still_read(here):
    Path("a.yaml").write_text("data: &d {state: raw}\nexternal: {<<: *d, state: stripped}\n")
    Path("b.json").write_text('{\n\t"seed": 1\n}')
    assert (read_yaml("a.yaml")["external"], read_yaml("b.json")) == (
        {"state": "stripped"},
        {"seed": 1},
    )


def test_the_demo_is_called_the_demo(check):
    assert check("seed: 1").startswith("This is the synthetic demo, not your data")
    assert "synthetic" not in check(DATA)


def test_a_date_or_a_home_folder_is_a_path(check, here, monkeypatch):
    monkeypatch.setenv("HOME", str(here))
    assert "GB in 2027-01-04." in check(f"{DATA}outdir: 2027-01-04")
    assert f"GB in {here}/out." in check(DATA.replace("scans: ", "scans: ~/") + "outdir: ~/out")
    assert load_config({"data": {"scans": "x", "folds": "~/study.yaml"}}).data.folds.exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("outdir: participants.tsv", "participants.tsv is not a folder"),
        ("outdir: participants.tsv/out", "participants.tsv is not a folder"),
        ("outdir: locked/out", "cannot write in"),
        ("outdir: /proc/out", "cannot write in /proc"),
        ("train: {learning_rate: .nan}", "'train.learning_rate': nan is not"),
        ("train: {weight_decay: .inf}", "'train.weight_decay': inf is not"),
        ("search: {space: [{name: dropout, low: .nan, high: 0.5}]}", "search.space"),
        ("qc: {brain_ml: [2200, 700]}", "lower limit first"),
    ],
)
def test_what_would_stop_or_spoil_a_run_is_refused(check, text, message):
    Path("locked").mkdir(mode=0o555)
    assert message in check(DATA + text)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("participants.tsv", "demographics.tsv", "demographics.tsv, which a run would replace"),
        ("scans", "volumes", "has scans in volumes, where a run writes"),
        ("scans", "qc/passed", "has scans in qc/passed, where a run writes"),
    ],
)
def test_a_run_never_writes_to_or_among_its_inputs(check, old, new, message):
    Path(new).parent.mkdir(exist_ok=True)
    Path(old).rename(new)
    text = DATA.replace(f": {old}", f": {new}")
    assert message in check(f"{text}outdir: .")
    assert "No problems" in check(text)


def test_check_names_a_file_in_the_way(check):
    Path("metrics.tsv").write_text("mine")
    assert "would replace what swintcn did not make: metrics.tsv" in check(f"{DATA}outdir: .")
