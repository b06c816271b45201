"""What a finished outdir keeps, archives and prunes as its study changes."""

import fcntl
import os
import shutil

import pytest

from swintcn.outdir.state import find_scan_files
from synthetic import brain, write_scan

RESULTS = ["report.html", "predictions.tsv", "scans.tsv", "folds.tsv", "models/swin_tcn"]


def read_files(directory, names):
    paths = [path for name in names for path in [directory / name, *directory.glob(f"{name}/**/*")]]
    return {path.relative_to(directory): path.read_bytes() for path in paths if not path.is_dir()}


def find_mentions(run, name):
    paths = (path for path in run.out.rglob("*") if path.is_file())
    return [path for path in paths if name in str(path) or name.encode() in path.read_bytes()]


def test_damaged_intermediates_are_made_again_and_a_dry_run_changes_nothing(finished, tmp_path):
    run = finished.copy(tmp_path)
    damaged = [
        run.out / run.table("scans.tsv")[0]["volume"],
        next(run.out.glob("cache/brains/001_*.json")),
        next(run.out.glob("volumes/batch-*.json")),
        run.out / ".snakemake/swintcn_checksums.json",
    ]
    volume = damaged[0].read_bytes()
    for path, kept in zip(damaged, [100, 0, 0, 5], strict=True):
        path.write_bytes(path.read_bytes()[:kept])
    before = run.files()
    assert run.pending().keys() >= {"extract_brains", "make_volumes"}
    assert run.files() == before
    run("volumes")
    assert damaged[0].read_bytes() == volume
    # Everything came out the same, so all that was made from it still stands.
    assert run.pending() == {}
    assert not (run.out / "earlier_results").exists()


def test_a_forced_rule_checks_its_cached_files_by_content(finished, tmp_path):
    run = finished.copy(tmp_path)
    path = run.out / run.table("scans.tsv")[0]["volume"]
    content, stat = path.read_bytes(), path.stat()
    path.write_bytes(content[::-1])
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    run("volumes", "--forcerun", "make_volumes")
    assert path.read_bytes() == content


def test_a_changed_setting_first_archives_the_whole_study(finished, tmp_path):
    run = finished.copy(tmp_path, {"qc": {"exclude": ["004"]}})
    (notes := run.out / "models/swin_tcn/notes.txt").write_text("mine")
    output = run("volumes")
    (archive,) = run.out.glob("earlier_results/*")
    assert f"kept in results/earlier_results/{archive.name}" in output
    assert read_files(archive, RESULTS) == read_files(finished.out, RESULTS)
    # What the target did not reach is stale too.
    assert not [*run.out.glob("report.html"), *run.out.glob("metrics*"), *run.out.glob("expla*")]
    assert list(run.out.glob("models/**/*.*")) == [notes]
    # An excluded subject is still in the study, and keeps their cache.
    assert "remain" not in output
    assert list(run.out.glob("volumes/004_*.nii.gz"))


def test_a_dropped_model_is_announced_archived_and_stays_cached(finished, tmp_path):
    run = finished.copy(tmp_path, {"models": ["voxel_linear"]})
    (run.out / "figures/mine.png").write_text("mine")
    for output in run("--dry-run"), run.call("check").stdout:
        assert "No longer in the study:" in output
        assert "models/swin_tcn," in output
    run("metrics")
    assert {row["model"] for row in run.table("metrics.tsv")} == {"voxel_linear"}
    for moved in "models", "training", "explanations", "report.html", "experiments/size.png":
        assert not (run.out / moved).exists()
    assert [path.name for path in run.out.glob("figures/*")] == ["mine.png"]
    (archive,) = run.out.glob("earlier_results/*")
    assert read_files(archive, RESULTS) == read_files(finished.out, RESULTS)

    run.settings, before = finished.settings, run.modified("cache/search/*/fold-0/*/*")
    run(weights := "training/swin_tcn/fold-0/model.safetensors")
    assert run.modified("cache/search/*/fold-0/*/*") == before
    assert (run.out / weights).read_bytes() == (finished.out / weights).read_bytes()


def test_a_model_that_is_only_a_control_now_has_its_maps_and_bundle_archived(finished, tmp_path):
    run = finished.copy(tmp_path, {"models": ["voxel_linear"], "experiments": ["ablations"]})
    run("volumes")
    assert not {"explanations", "models", "report.html"} & {path.name for path in run.out.iterdir()}
    assert list(run.out.glob("earlier_results/*/models/swin_tcn/bundle.json"))
    assert (run.out / "training/swin_tcn/fold-0/model.safetensors").exists()


def test_prune_lists_first_and_deletes_only_what_the_study_has_lost(finished, tmp_path):
    run = finished.copy(tmp_path, {"models": ["voxel_linear"]})
    run("metrics")
    (archive,) = run.out.glob("earlier_results/*")
    (notes := archive / "notes.txt").write_text("mine")
    before, listing = run.files(), run.call("prune").stdout
    assert "cache/search:" in listing
    assert f"earlier_results/{archive.name}:" in listing
    assert run.files() == before
    run.call("prune", "--yes")
    assert [path for path in run.out.glob("earlier_results/**/*") if path.is_file()] == [notes]
    assert not [path for path in run.files() if path.parts[:2] == ("cache", "embeddings")]
    assert not list(run.out.glob("cache/search/**/*.safetensors"))
    assert run.pending("metrics") == {}
    assert "Nothing to delete" in run.call("prune").stdout


@pytest.fixture
def withdrawn(finished, tmp_path):
    """The finished study after a run without the scan of 003, and that scan's name."""
    run = finished.copy(tmp_path)
    (tmp_path / "scans/003.nii.gz").unlink()
    name = run.table("scans.tsv")[3]["name"]
    run.output = run("export")
    return run, name


def test_a_removed_scan_deletes_nothing_until_its_subject_is_pruned(finished, withdrawn):
    run, name = withdrawn
    assert "remain in results" in run.output
    assert "`swintcn prune --subject 003`" in run.output
    (archive,) = run.out.glob("earlier_results/*")
    assert read_files(archive, RESULTS) == read_files(finished.out, RESULTS)
    assert find_mentions(run, name)
    (notes := archive / "notes.txt").write_text("mine")
    current = read_files(run.out, ["scans.tsv", "embeddings"])

    run.call("prune", "--subject", "003", "--yes")
    assert find_mentions(run, name) == []
    # Nor anything trained on them.
    left = {path.parts[1] for path in run.files() if path.suffix == ".safetensors"}
    assert left == {"weights", "embeddings"}
    assert [path for path in run.out.glob("earlier_results/**/*") if path.is_file()] == [notes]
    # What was made after they left stays.
    assert read_files(run.out, ["scans.tsv", "embeddings"]) == current
    assert run.pending("export") == {}
    assert "remain" not in run("volumes")


def test_pruning_a_subject_who_is_still_in_use_deletes_every_result(finished, tmp_path):
    run, name = finished.copy(tmp_path), finished.table("scans.tsv")[3]["name"]
    shutil.rmtree(tmp_path / "scans")  # it does not need them
    assert "no files of a subject '03'" in run.call("prune", "--subject", "03", fails=True).stderr
    run.call("prune", "--subject", "003", "--yes")
    assert find_mentions(run, name) == []
    assert not [*run.out.glob("*.tsv"), *run.out.glob("models"), *run.out.glob("report.html")]
    assert len(list(run.out.glob("volumes/*.nii.gz"))) == 11


def test_pruning_a_subject_spares_the_results_from_before_they_joined(finished, tmp_path):
    run = finished.copy(tmp_path)
    write_scan(tmp_path / "scans/new.nii.gz", brain(99))
    with open(tmp_path / "participants.tsv", "a") as table:
        table.write("new\tCN\t70\tF\n")
    run("volumes")
    run.call("prune", "--subject", "new", "--yes")
    (archive,) = run.out.glob("earlier_results/*")
    assert read_files(archive, RESULTS) == read_files(finished.out, RESULTS)
    assert not [*run.out.glob("scans.tsv"), *run.out.rglob("new_*")]


def test_every_file_of_a_raw_head_is_known_as_that_scans(phantoms):
    name = phantoms.table("demo/scans.tsv")[0]["name"]
    known = {path for scan, path in find_scan_files(phantoms.out / "demo") if scan == name}
    assert known == set(phantoms.out.rglob(f"{name}*")) != set()


def test_a_second_run_or_a_prune_is_refused_while_one_is_writing(finished, tmp_path):
    run = finished.copy(tmp_path, {"seed": 1})
    with open(run.out / ".swintcn/lock") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert "Another run is writing" in run(succeeds=False)
        assert "Another run is writing" in run.call("prune", fails=True).stderr
    assert read_files(run.out, RESULTS) == read_files(finished.out, RESULTS)
