"""A study among the user's own files. Its models are linear, which keeps these runs short."""

import io
import os
import re
import subprocess
import tarfile

import pytest

from runs import SMALL, Run
from swintcn.paths import ROOT
from synthetic import CLASSES, brain, write_scan, write_table

pytestmark = pytest.mark.xdist_group("users files")

FIRST_RELEASE, PREVIOUS_RELEASE = "88321ff", "d2dd427"
DATE = "2006-04-18"
MINE = ["figures/mine.png", "qc/rated.tsv", "experiments/pilot.tsv", "logs/my.log", "cache/my.json"]


def small_study(folder):
    rows = []
    for n in range(13):
        write_scan(folder / f"scans/{n}.nii", brain(n, n % 3))
        ids = {"subject": f"s{n % 12}", "session": DATE if n < 12 else "2007-05-19"}
        rows.append(ids | {"path": f"scans/{n}.nii", "diagnosis": CLASSES[n % 3], "age": 70 + n})
    write_table(folder / "people.tsv", rows)
    for name in MINE:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("mine")
    data = {"scans": "people.tsv", "state": "aligned"}
    own = {"outdir": ".", "models": ["voxel_linear"], "qc": {"exclude": ["s0/2007-05-19"]}}
    return Run(folder, SMALL | own | {"data": data})


@pytest.fixture(scope="module")
def among(tmp_path_factory):
    run = small_study(tmp_path_factory.mktemp("among"))
    run()
    return run


def test_a_run_in_the_users_folder_leaves_their_files(among):
    assert [(among.out / name).read_text() for name in MINE] == ["mine"] * len(MINE)
    assert (among.out / "figures/roc.png").exists()


def test_no_session_date_reaches_the_report(among):
    report = re.sub(r'"data:[^"]*"', "", (among.out / "report.html").read_text("utf-8"))
    assert "excluded by hand" in report
    assert not re.search(r"200[67]-0", report)


def test_a_result_that_the_user_changed_is_kept_under_another_name(among, tmp_path):
    run = among.copy(tmp_path)
    (tmp_path / "figures/roc.pdf").write_text("retouched")
    assert "kept as edited.roc.pdf" in run()
    assert (tmp_path / "figures/edited.roc.pdf").read_text() == "retouched"
    assert (tmp_path / "figures/roc.pdf").read_bytes().startswith(b"%PDF")


def test_a_file_in_the_way_stops_the_run_before_any_work(tmp_path):
    run = small_study(tmp_path)
    (tmp_path / "report.html").write_text("mine")
    assert "would replace what swintcn did not make: report.html" in run(succeeds=False)
    assert (tmp_path / "report.html").read_text() == "mine"
    assert not (tmp_path / ".swintcn").exists()


def test_a_job_does_not_replace_a_file_that_no_rule_names(tmp_path):
    run = small_study(tmp_path)
    (tmp_path / "qc/contact_sheet_001.png").write_text("mine")
    assert "did not make: qc/contact_sheet_001.png" in run("volumes", succeeds=False)
    assert (tmp_path / "qc/contact_sheet_001.png").read_text() == "mine"


def test_a_scan_replaced_under_the_same_size_and_time_is_noticed(among, tmp_path):
    run, scan = among.copy(tmp_path), tmp_path / "scans/0.nii"
    assert "Nothing to be done" in run()  # which also remembers the scans as they are here
    before = scan.stat()
    os.utime(write_scan(scan, brain(99)), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert scan.stat().st_size == before.st_size
    assert run.pending()["extract_brains"] == 1


def test_when_most_scans_vanish_nothing_is_deleted(among, tmp_path):
    run, table = among.copy(tmp_path), tmp_path / "people.tsv"
    table.write_text("".join(table.read_text().splitlines(keepends=True)[i] for i in (0, 1, 2, 13)))
    before = run.files().keys()
    assert "10 of the 13 scans in . are no longer in data.scans" in run("volumes", succeeds=False)
    assert before <= run.files().keys()
    run.settings["max_removed_share"] = 1
    run("volumes")
    assert len(list(tmp_path.glob("volumes/*.nii.gz"))) == 12
    run.call("prune", "--yes")
    assert len(list(tmp_path.glob("volumes/*.nii.gz"))) == 2


def test_the_limit_on_removed_scans_holds_for_each_cohort(tmp_path):
    run = small_study(tmp_path)
    for index in range(4):
        write_scan(tmp_path / f"second/t{index}.nii", brain(20 + index))
    rows = [{"subject": f"t{index}", "diagnosis": "CN"} for index in range(4)]
    write_table(tmp_path / "second.tsv", rows)
    run.settings["cohorts"] = [{"name": "b", "scans": "second", "participants": "second.tsv"}]
    run("volumes")
    for index in range(3):
        (tmp_path / f"second/t{index}.nii").unlink()
    before = read_results(run)
    message = "3 of the 4 scans in . are no longer in the cohort b"
    assert message in run("volumes", succeeds=False)
    assert message in run.call("prune", "--yes", fails=True).stderr
    assert read_results(run) == before


def read_results(run, directory="."):
    names = "report.html", "predictions.tsv", "scans.tsv", "figures/roc.png", "models/*/*"
    root = run.out / directory
    return {path.relative_to(root): path.read_bytes() for n in names for path in root.glob(n)}


def run_release(commit, directory, models, target):
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip("needs the git history")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(directory / "old")
    run = small_study(directory / "study")
    run.settings["models"] = models
    Run(run.folder, run.settings, workflow=directory / "old")(target)
    return run


def test_an_outdir_of_the_previous_release_is_archived_whole_and_computed_again(tmp_path):
    run = run_release(PREVIOUS_RELEASE, tmp_path, ["voxel_linear", "anatomy"], "all")
    stored, predictions = read_results(run), run.table("predictions.tsv")
    assert len(stored) > 5
    assert "written by an earlier release" in run.call("check").stdout
    run("metrics")
    (archive,) = run.out.glob("earlier_results/*")
    assert read_results(run, archive) == stored
    assert [(run.out / name).read_text() for name in MINE] == ["mine"] * len(MINE)
    assert not [*run.out.glob("report.html"), *run.out.glob("models/*")]
    assert run.table("predictions.tsv") == predictions
    assert "earlier release" not in run("volumes")
    run.call("prune", "--yes")
    assert run.pending("metrics") == {}


def test_an_outdir_without_records_is_left_as_it_is(tmp_path):
    run = run_release(FIRST_RELEASE, tmp_path, ["voxel_linear"], "metrics")
    stored = read_results(run)
    assert "would replace what swintcn did not make" in run("metrics", succeeds=False)
    assert read_results(run) == stored != {}
