"""Snakemake's own options do what its manual says."""

import csv
import shutil


def test_summary_marks_only_what_a_change_invalidates(finished, tmp_path):
    output = finished.copy(tmp_path, {"metrics": {"bootstrap": 200}})("--summary")
    lines = [line for line in output.splitlines() if "\t" in line]
    rows = {row["output_file"]: row for row in csv.DictReader(lines, delimiter="\t")}
    assert (rows["folds.tsv"]["rule"], rows["folds.tsv"]["plan"]) == ("make_folds", "no update")
    assert rows["metrics.tsv"]["plan"] == "update pending"


def test_allowed_rules_confines_a_run(finished, tmp_path):
    run = finished.copy(tmp_path, {"seed": 1, "metrics": {"bootstrap": 200}})
    assert run.pending("metrics.tsv", "--allowed-rules", "evaluate_models") == {
        "evaluate_models": 1
    }


def test_touch_accepts_the_results_as_they_are(finished, tmp_path):
    run = finished.copy(tmp_path, {"metrics": {"bootstrap": 200}})
    run("--touch")
    assert run.pending() == {}
    assert run.table("metrics.tsv") == finished.table("metrics.tsv")
    assert not (run.out / "earlier_results").exists()


def test_report_is_written_but_never_over_the_studys(finished, tmp_path):
    run = finished.copy(tmp_path)
    assert "would overwrite the study's report.html" in run("--report", succeeds=False)
    run("--report", "snakemake.html")
    assert "embed_scans" in (run.out / "snakemake.html").read_text("utf-8")
    assert (run.out / "report.html").read_bytes() == (finished.out / "report.html").read_bytes()


def test_directory_is_where_the_studys_relative_paths_start(finished, tmp_path):
    run = finished.copy(tmp_path / "first")
    other = shutil.copytree(run.folder, tmp_path / "second")
    shutil.rmtree(run.out)
    assert run.pending("--directory", str(other)) == {}
