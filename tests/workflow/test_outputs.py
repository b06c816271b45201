import nibabel as nib
import numpy as np
import pytest
import torch
from sklearn.metrics import balanced_accuracy_score

from runs import Run
from swintcn.models.fold_model import FoldModel
from swintcn.models.tensor_files import load_tensors
from swintcn.records import read_record
from swintcn.training.history import FitFacts
from synthetic import AFFINE, CLASSES, SHAPE, brain, write_cohort, write_scan

MODELS = ["swin_tcn", "swin_tcn_anatomy", "anatomy", "voxel_linear", "demographics"]


def test_each_model_predicts_each_test_subject_once(finished):
    predictions, metrics = finished.table("predictions.tsv"), finished.table("metrics.tsv")
    tested = sorted(
        (r["fold"], r["subject"]) for r in finished.table("folds.tsv") if r["role"] == "test"
    )
    scores = {r["model"]: float(r["value"]) for r in metrics if r["metric"] == "balanced_accuracy"}
    for model in MODELS:
        rows = [row for row in predictions if row["model"] == model]
        assert sorted((row["fold"], row["subject"]) for row in rows) == tested
        for row in rows:
            assert sum(float(row[f"p_{name}"]) for name in CLASSES) == pytest.approx(1)
        truth, called = ([row[key] for row in rows] for key in ("diagnosis", "predicted"))
        assert scores[model] == pytest.approx(balanced_accuracy_score(truth, called))
    assert min(map(scores.get, MODELS[:4])) > 0.6  # a planted hole; chance is 0.33


def test_maps_lie_on_their_volumes_and_on_the_planted_side(finished):
    volumes = {row["subject"]: row["volume"] for row in finished.table("scans.tsv")}
    maps = finished.table("explanations/swin_tcn/maps.tsv")
    assert [row["method"] for row in maps] == ["gradcam"] * 12 + ["ig"] * 3
    for row in maps:
        image = nib.load(finished.out / "explanations/swin_tcn" / row["map"])
        volume = nib.load(finished.out / volumes[row["subject"]])
        assert image.shape == volume.shape == (224, 224, 2)
        np.testing.assert_allclose(image.affine, volume.affine)
        native = nib.load(finished.out / "explanations/swin_tcn" / row["native_map"])
        assert native.shape == SHAPE
        np.testing.assert_allclose(native.affine, AFFINE)
    mean = nib.load(
        finished.out / "explanations/swin_tcn/class_means/AD_gradcam.nii.gz"
    ).get_fdata()
    assert mean[:112].sum() > 1.5 * mean[112:].sum()


def test_both_methods_find_the_planted_lesion_and_not_its_mirror_image(finished):
    rows = [row for row in finished.table("explanations/regions.tsv") if row["diagnosis"] == "all"]
    for method in "gradcam", "ig":
        by_chance = {
            row["region"]: float(row["share"]) / float(row["chance"])
            for row in rows
            if row["method"] == method
        }
        assert by_chance["target regions"] == by_chance["Lesion"] >= 3
        assert by_chance["Mirror"] < 1


def test_the_maps_pass_their_checks(finished):
    def values(table, column, **where):
        rows = finished.table(f"explanations/swin_tcn/{table}.tsv")
        return np.array([float(row[column]) for row in rows if where.items() <= row.items()])

    assert values("maps", "completeness_error", method="ig").max() <= 0.05
    for method in "gradcam", "ig":
        assert abs(values("randomisation", "correlation", method=method).item()) < 0.5
        by_map, at_random = (
            values("deletion", "margin", method=method, order=order) for order in ("map", "random")
        )
        assert by_map.mean() < at_random.mean()


def test_the_groups_differ_at_the_lesion_and_fused_predictions_add_up(finished):
    folder = finished.out / "explanations/group_maps"
    for name in "brightness_t", "voxel_linear_pattern", "swin_tcn_pattern":
        image = nib.load(folder / f"{name}.nii.gz")
        lowest = np.unravel_index(image.get_fdata().argmin(), image.shape)
        assert np.hypot(*nib.affines.apply_affine(image.affine, lowest)[:2] - (-28, 0)) < 20
    assert all(float(row["value"]) < 0.1 for row in finished.table("explanations/checks.tsv")[:2])
    for row in finished.table("predictions.tsv"):
        if row["model"] == "swin_tcn_anatomy":
            logs = np.log([float(row[f"p_{name}"]) for name in CLASSES])
            added = float(row["from_swin_tcn"]) + float(row["from_anatomy"])
            assert added == pytest.approx(logs[1:].mean() - logs[0], abs=1e-3)


def test_the_command_is_brief_and_writes_bids_derivatives(finished, tmp_path):
    run = finished.copy(tmp_path)
    done = run.call("run", "bids")
    assert len(done.stderr.splitlines()) < 25
    for phrase in "Reporting done", "Balanced accuracy", "  swin_tcn: ", "is results/report.html":
        assert phrase in done.stderr
    endings = {path.name.partition("_")[2] for path in run.out.glob("bids/sub-003/anat/*.nii.gz")}
    assert endings >= {
        "space-study_desc-preproc_T1w.nii.gz",
        "label-GM_probseg.nii.gz",
        "desc-layercam_statmap.nii.gz",
    }

    run.settings["qc"] = {"max_excluded_share": 0}
    (tmp_path / "scans/003.nii.gz").write_bytes(b"not a scan")
    failed = run.call("run", "volumes", fails=True)
    assert failed.stderr.count("1 of 12 scans failed") == 1
    assert "Its log is results/logs/review_scans.log" in failed.stderr


def test_the_run_tells_its_progress_and_leaves_a_report(finished):
    assert "fold 1: 1 of 2 generations" in finished.output
    assert "13 scans found: 12 ok, 1 excluded." in finished.output
    assert len(finished.table("training/swin_tcn/search_history.tsv")) == 2 * 2 * 4
    report = (finished.out / "report.html").read_text("utf-8")
    assert report.count("data:image/webp") == report.count('src="') > 15
    assert str(finished.folder) not in report
    assert not [*finished.out.rglob(".partial*"), *finished.out.rglob("*.pt")]


@pytest.mark.parametrize("blocks", [None, 1])
def test_fine_tuning_keeps_the_frozen_search_and_trains_its_own_encoder(finished, tmp_path, blocks):
    changes = {"train": {"encoder": "finetune"}, "finetune": {"blocks": blocks, "epochs": 2}}
    run = finished.copy(tmp_path, changes)
    assert run.pending().keys() & {"fit_candidates", "embed_trunks"} == (
        {"embed_trunks"} if blocks else set()
    )
    run("cache/predictions/swin_tcn/fold-0.json")
    tuned, frozen = (
        FoldModel.load(r.out / "training/swin_tcn/fold-0/model.safetensors")
        for r in (run, finished)
    )
    assert tuned.encoder_weights
    assert not frozen.encoder_weights
    ((start, *trained),) = read_record(
        run.out / "training/swin_tcn/fold-0/fit.json", FitFacts
    ).curves
    assert len({epoch.validation_loss for epoch in (start, *trained)}) == 3
    if blocks:
        run("models/swin_tcn/bundle.json")
        starts_from(run.out / "models/swin_tcn", tuned, finished, tmp_path / "second")


def starts_from(bundle, tuned, finished, folder):
    """Another study takes the encoder, unless it has the scans that trained it."""
    weights = "cache/weights/swin_tiny.safetensors"
    run = finished.copy(folder, {"train": {"start_from": str(bundle)}})
    assert "trained on scans of this study" in run(weights, succeeds=False)
    for index in range(12):
        write_scan(folder / f"scans/{index:03}.nii.gz", brain(50 + index))
    run(weights)
    torch.testing.assert_close(
        load_tensors(run.out / weights)[0], tuned.encoder_weights, rtol=0, atol=0
    )


def test_bad_scans_are_accounted_for_and_too_many_stop_the_run(tmp_path):
    for seed, name in enumerate(["a", "=b <i>", "c"]):
        write_scan(tmp_path / f"scans/{name}.nii.gz", brain(seed))
    write_scan(tmp_path / "scans/d.nii.gz", 2 * brain(0))
    (tmp_path / "scans/e.nii.gz").write_bytes(b"not a scan")
    run = Run(tmp_path, {"data": {"scans": "scans", "state": "aligned"}})
    output = run("volumes")
    assert "5 scans found: 4 ok, 1 excluded." in output
    assert "d = a" in output
    run.settings["qc"] = {"max_excluded_share": 0.1}
    assert "1 of 5 scans failed" in run("volumes", succeeds=False)
    status = {row["subject"]: row["status"] for row in run.table("scans.tsv")}
    assert status == {"=b <i>": "ok", "a": "ok", "c": "ok", "d": "ok", "e": "excluded"}


def test_demo_phantoms_pass_stripping_and_registration(phantoms):
    assert [float(row["dice"]) > 0.95 for row in phantoms.table("demo/scans.tsv")] == [True, True]
    control, patient = phantoms.table("demo/anatomy.tsv")
    for side in "left", "right":
        ventricle, hippocampus = (
            float(patient[f"{side}_{region}_ml"]) / float(control[f"{side}_{region}_ml"])
            for region in ("lateral_ventricle", "hippocampus")
        )
        assert hippocampus < 0.8 < 1.5 < ventricle
    assert phantoms.pending("volumes") == {}
    assert "This is the synthetic demo, not your data" in phantoms("volumes")


@pytest.mark.parametrize(
    ("settings", "diagnosis", "cause"),
    [
        ({"fodls": 3}, "CN", "Did you mean 'folds'"),
        ({"data": {"scans": "absent"}}, "CN", "no such file or folder: absent"),
        ({}, "FTD", "row 2: unknown diagnosis 'FTD'"),
        ({}, "CN", "each class needs 5, but class CN has 4"),
    ],
)
def test_a_mistake_stops_the_run_with_its_cause_alone(tmp_path, settings, diagnosis, cause):
    run = Run(tmp_path, {"data": write_cohort(tmp_path)} | settings)
    table = tmp_path / "participants.tsv"
    table.write_text(table.read_text().replace("CN", diagnosis))
    output = run(succeeds=False)
    assert cause in output
    assert "Traceback" not in output
    assert 'File "' not in output
    assert run.files() == {}
