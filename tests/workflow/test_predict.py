import json
import re
import shutil
import socket
from dataclasses import replace

import nibabel as nib
import numpy as np
import pytest

from swintcn.anatomy.norms import fit_norms
from swintcn.cli import main
from swintcn.errors import StudyError
from swintcn.facts import BundleFacts
from swintcn.files import read_json, read_tsv, write_json
from swintcn.predict import predict
from swintcn.prediction.bundle import Bundle
from swintcn.prediction.export import BundleFiles, write_bundle
from swintcn.prediction.manifest import FORMAT
from swintcn.records import part_of
from swintcn.scan_cache import read_manifests
from swintcn.scans import Anatomy, Volume
from swintcn.settings import Limits, Measuring
from swintcn.training.features import Measured
from synthetic import AFFINE, CLASSES, brain, write_scan

COLUMNS = [f"p_{name}" for name in CLASSES]


def probabilities(row):
    return [float(row[column]) for column in COLUMNS]


@pytest.fixture
def bundle(finished, here, monkeypatch):
    """Moved away from its study, on a machine with no network."""
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("used the network"))
    return shutil.copytree(finished.out / "models/swin_tcn", here / "moved model")


@pytest.mark.parametrize("model", ["swin_tcn", "anatomy", "swin_tcn_anatomy"])
def test_a_folds_model_in_the_bundle_reproduces_the_studys_predictions(
    finished, bundle, here, model
):
    shutil.rmtree(bundle)
    shutil.copytree(finished.out / "models" / model, bundle)
    volumes = {row["subject"]: row["grey_matter_ml"] for row in finished.table("anatomy.tsv")}
    scans = [str(finished.folder / f"scans/{name}.nii.gz") for name in ("000", "011")]
    assert main(["predict", "--model", str(bundle), "--out", "new", *scans]) == 0
    votes = {(r["scan"], r["fold"]): r for r in read_tsv(here / "new/predictions_by_fold.tsv")}
    study = {r["subject"]: r for r in finished.table("predictions.tsv") if r["model"] == model}
    for row in read_tsv(here / "new/predictions.tsv"):
        tested = study[row["scan"]]
        assert row["grey_matter_ml"] == volumes[row["scan"]]
        own = probabilities(votes[row["scan"], tested["fold"]])
        assert own == pytest.approx(probabilities(tested), abs=1e-4)
        first, second = (np.array(probabilities(votes[row["scan"], fold])) for fold in "01")
        assert probabilities(row) == pytest.approx((first + second) / 2, abs=1e-6)
        assert float(row["disagreement"]) == pytest.approx(abs(first - second).sum() / 4, abs=1e-6)
        for page in "report.html", row["page"]:
            assert "For research only" in (here / "new" / page).read_text()


def test_unusable_scans_get_a_reason_and_the_rest_go_on(bundle, here, monkeypatch):
    monkeypatch.setattr("swintcn.prediction.explanation.MOST_STEPS", 2)
    half = brain(50)
    half[24:] = 0
    shifted = nib.affines.from_matvec(np.eye(3), [9, 0, 0]) @ AFFINE
    (here / "broken.nii").write_text("no scan")
    (here / "notes.txt").write_text("no scan")
    good = write_scan(here / "<b>good.nii", brain(50, 2))
    scans = [write_scan(here / "half.nii", half), write_scan(here / "off.nii", brain(50), shifted)]
    *bad, row = predict(bundle, [*scans, "broken.nii", "notes.txt", good], "new", explain=True)
    causes = ["intracranial volume", "not on the grid", "unreadable", "not NIfTI"]
    assert all(cause in row["reason"] for cause, row in zip(causes, bad, strict=True))
    assert [row["p_CN"] for row in read_tsv(here / "new/predictions.tsv")[:4]] == [""] * 4
    assert (row["status"], row["predicted"]) == ("ok", "AD")
    assert "<b>good" not in (here / "new" / row["page"]).read_text()
    pictured = ["<img src" in (here / "new" / one["page"]).read_text() for one in bad]
    assert pictured == [True, True, False, False]
    maps = [nib.load(path) for path in (here / "new/maps").glob("*_native.nii.gz")]
    assert [image.shape for image in maps] == [brain(0).shape] * 2


def test_a_page_is_named_usefully_and_warns_of_an_unlike_scan(bundle, here, capsys):
    noisy = brain(51, 2) * np.random.default_rng(0).normal(1, 0.1, brain(0).shape)
    scans = [write_scan(here / "p7/mri/orig.nii", brain(51, 2)), write_scan(here / "b.nii", noisy)]
    assert main(["predict", "--model", str(bundle), "--out", "new", *map(str, scans)]) == 0
    usual, odd = read_tsv(here / "new/predictions.tsv")
    assert (usual["scan"], usual["unlike"], odd["unlike"]) == ("p7", "", "high noise")
    assert "unlike the study's" in (here / "new" / odd["page"]).read_text()
    assert re.search(r"orig.nii: AD \(CN .?0\.\d\d, MCI", capsys.readouterr().out)


def test_a_wrong_bundle_or_folder_is_refused_before_any_work(finished, bundle, here):
    scan = finished.folder / "scans/000.nii.gz"

    def refused(message, model=bundle, scan=scan, out="new", **options):
        with pytest.raises(StudyError, match=message):
            predict(model, scan, out, **options)

    refused("not a whole model bundle", model=here)
    refused("no such file", scan="absent.nii")
    refused("such as LAS", orientation="LRS")
    refused(r"2 age\(s\) for 1 scan", age=[70, 71])
    refused("not between 0 and 120", age=700)
    refused("this model has none", model=finished.out / "models/anatomy", explain=True)
    refused("would be overwritten", out=finished.out)
    (bundle / "fold-1.safetensors").write_bytes(b"cut short")
    refused(r"fold-1\.safetensors is damaged")
    (bundle / "bundle.json").write_text(json.dumps({"format": FORMAT + 1}))
    refused("Upgrade swintcn")
    assert not (here / "new").exists()


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda facts: facts["classes"].reverse(), "was edited"),
        (lambda facts: facts["preprocessing"].update(axis="coronal"), "was edited"),
        (lambda facts: facts.pop("checksum"), "'checksum' is missing"),
        (lambda facts: facts.pop("classes"), "classes: Field required"),
        (lambda facts: facts["preprocessing"].pop("slices"), "preprocessing.slices"),
    ],
)
def test_an_edited_bundle_is_refused(bundle, edit, message):
    edit(facts := read_json(bundle / "bundle.json"))
    write_json(bundle / "bundle.json", facts)
    with pytest.raises(StudyError, match=message):
        Bundle(bundle)


def test_a_raw_head_meets_the_same_preprocessing_as_in_training(
    phantoms, bundle, here, monkeypatch
):
    facts = part_of(Bundle(bundle).facts, BundleFacts)
    raw = replace(
        facts.preprocessing, state="raw", qc=Limits(0.9, 0.25, 0.9), measuring=Measuring(True, None)
    )
    write_json(here / "precision.json", {"precision": "fp32"})
    by_fold = (sorted(bundle.glob(f"{name}-*")) for name in ("fold", "typical"))
    volumes, anatomy = (
        list(phantoms.out.glob(f"demo/{name}/batch-*")) for name in ("volumes", "anatomy")
    )
    study = phantoms.out / "demo/scans.tsv", None, volumes, anatomy, here / "precision.json"
    files = BundleFiles(*study, bundle / "encoder.safetensors", *by_fold, [], [])
    made = list(read_manifests(volumes, Volume).values())
    # Ten like it, of different ages, stand in for the controls.
    own = read_manifests(anatomy, Anatomy)[made[0].name]
    sizes = ({name: ml * (1 + n % 3 / 100) for name, ml in own.ml.items()} for n in range(10))
    norms = fit_norms(
        [
            (replace(own, ml=ml | {"intracranial_ml": own.ml["intracranial_ml"]}), 60 + n)
            for n, ml in enumerate(sizes)
        ]
    )
    monkeypatch.setattr("swintcn.prediction.export.fit_norms", lambda _: norms)
    write_bundle(here / "raw", replace(facts, synthetic=True, preprocessing=raw), files, None)
    head = nib.load(phantoms.folder / "results/demo/phantoms" / f"{made[0].name[:9]}.nii.gz")
    nib.save(
        nib.MGHImage.from_image(head.as_reoriented([[2, -1], [0, 1], [1, -1]])), here / "a.mgz"
    )
    nib.save(head.slicer[:, :, 55:], here / "top.nii")
    whole, top = predict(
        here / "raw", [here / "a.mgz", here / "top.nii"], here / "new", age=[75, 60]
    )
    expected = Bundle(here / "raw").probabilities(Measured(made[0].path, None))
    assert probabilities(whole) == pytest.approx(expected.mean(axis=0).tolist(), abs=0.02)
    assert whole["dice"] == pytest.approx(made[0].brain.placement.match.dice, abs=0.002)
    assert "coverage" in top["reason"]
    assert whole["left_hippocampus_ml"] == pytest.approx(own.ml["left_hippocampus_ml"], rel=0.03)
    page = (here / "new" / whole["page"]).read_text()
    for phrase in "synthetic phantoms", "Hippocampi", "an age of 75", "aged 60 to 69":
        assert phrase in page
