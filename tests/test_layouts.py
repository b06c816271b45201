import csv
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import pytest

from swintcn.cli import main
from swintcn.cohort.assemble import assemble_cohort
from swintcn.errors import StudyError
from swintcn.imaging.read import read_scan
from swintcn.planning.config import load_config
from synthetic import write_cohort

pytestmark = pytest.mark.usefixtures("here")


def tree(*files, **texts):
    for name in files:
        Path("d", name).parent.mkdir(parents=True, exist_ok=True)
        Path("d", name).touch()
    for name, text in texts.items():
        Path("d", f"{name}.tsv").write_text(text.replace(",", "\t"))


def cohort(qc=None, **data):
    return assemble_cohort(load_config({"data": {"scans": "d", **data}, "qc": qc}))


def found(**data):
    return [(e.subject, e.session, e.diagnosis) for e in cohort(**data).entries]


def test_bids_with_sessions_runs_and_sessions_files():
    tree(
        "sub-01/ses-M12/anat/sub-01_ses-M12_T1w.nii.gz",
        "sub-01/ses-M6/anat/sub-01_ses-M6_run-1_T1w.nii.gz",
        "sub-01/ses-M6/anat/sub-01_ses-M6_run-2_T1w.nii.gz",
        "sub-01/ses-M6/anat/sub-01_ses-M6_T2w.nii.gz",
        "sub-02/anat/sub-02_T1w.nii",
        "derivatives/x/sub-02/anat/sub-02_T1w.nii",
        participants="participant_id,diagnosis,sex\nsub-01,CN,F\nsub-02,AD,M\nsub-03,AD,M\n",
    )
    Path("d/sub-01/sub-01_sessions.tsv").write_text("session_id\tdiagnosis\nses-M12\tMCI\n")
    assert found() == [
        ("sub-01", "ses-M6", "CN"),
        ("sub-01", "ses-M6", "CN"),
        ("sub-01", "ses-M12", "MCI"),
        ("sub-02", "", "AD"),
    ]
    assert cohort().without_scans == ["sub-03"]


def test_a_flat_folder():
    tree("007.nii.gz", "b_T1w.nii", "c.hdr", "c.img", "d/1.dcm", "._007.nii.gz", "preview.png")
    assert found() == [(subject, "", "") for subject in ("007", "b", "c", "d")]


def test_any_studys_results_among_the_scans_are_not_subjects():
    tree("a.nii", "copy/.swintcn/lock", "copy/volumes/a_0.nii.gz", "old/cache/cohorts.json")
    tree("old/volumes/a_0.nii.gz", "new/predictions_by_fold.tsv", "new/maps/a_gradcam.nii.gz")
    tree("copy/scans/t1.nii")
    assert found() == [("a", "", ""), ("copy", "scans", "")]


def test_class_folders_across_a_train_and_test_split():
    tree("train/Control/a.nii", "test/AD/b.mgz", "train/emci/c/v1/t1.nii", "test/emci/c/v2/t1.nii")
    assert found() == [("a", "", "CN"), ("b", "", "AD"), ("c", "v1", "MCI"), ("c", "v2", "MCI")]


def test_an_unknown_class_folder_is_not_taken_for_a_subject():
    tree("CN/a.nii", "FTD/b.nii")
    with pytest.raises(StudyError, match=r"Unknown diagnosis.*FTD"):
        found()
    assert [e.subject for e in cohort(ignore_diagnoses=["FTD"]).wanted] == ["a"]


def test_the_oasis_download_trees():
    names = [
        f"disc1/OAS1_0061_MR{n}/{folder}/OAS1_0061_MR{n}_{name}"
        for n in (1, 2)
        for folder, name in [
            ("RAW", "mpr-1_anon"),
            ("PROCESSED/MPRAGE/SUBJ_111", "mpr_n4_anon_sbj_111"),
            ("PROCESSED/MPRAGE/T88_111", "mpr_n4_anon_111_t88_gfc"),
            ("FSL_SEG", "mpr_n4_anon_111_t88_masked_gfc_fseg"),
        ]
    ] + [f"OAS2_RAW_PART1/OAS2_0001_MR1/RAW/mpr-{n}.nifti" for n in (1, 2)]
    tree(*(f"{name}.{half}" for name in names for half in ("hdr", "img")))
    assert [entry[:2] for entry in found()] == [
        ("OAS1_0061", "MR1"),
        ("OAS1_0061", "MR2"),
        *[("OAS2_0001", "MR1")] * 2,
    ]
    sources = list(cohort().sources.values())
    assert sources[0].paths[0].name.endswith("sbj_111.hdr")
    assert [source.orientation for source in sources] == ["ASL", "ASL", None, None]


def test_a_table_orders_slices_and_sessions():
    tree("a10.png", "a2.png", "m.nii", "b.nii")
    tree(
        scans="Subject,Session,Path,Slice\na,,a10.png,10\na,,a2.png,2\nb,m06,m.nii,\nb,bl,b.nii,\n"
    )
    sources = cohort(scans="d/scans.tsv", orientation="LAS").sources.values()
    assert [list(map(str, s.paths)) for s in sources] == [
        ["d/a2.png", "d/a10.png"],
        ["d/b.nii"],
        ["d/m.nii"],
    ]
    with pytest.raises(StudyError, match="which side is left"):
        cohort(scans="d/scans.tsv")


def test_pictures_need_a_subject():
    tree("CN/s1/1.png", "CN/s1/2.png", "AD/OAS1_0003_MR1_mpr-1_100.jpg")
    assert found(orientation="LAS") == [("OAS1_0003", "MR1", "AD"), ("s1", "", "CN")]
    tree("AD/img1.jpg")
    with pytest.raises(StudyError, match=r"img1.jpg is a loose picture.*leak"):
        found(orientation="LAS")


def test_a_partial_kaggle_folder_is_refused():
    tree(*(f"train/MildDemented/mildDem{n}.jpg" for n in range(64)))
    with pytest.raises(StudyError, match="whole, unchanged download"):
        found()


def test_every_scan_left_out_has_its_reason():
    tree(*(f"{name}.nii" for name in "abcde"), p="subject,cdr,age\na,0,70\nb,,70\nc,0,50\nd,0,70\n")
    entries = cohort({"exclude": ["d"]}, participants="d/p.tsv", min_age=60).entries
    assert [entry.reason for entry in entries] == [
        "",
        "no diagnosis for this session",
        "younger than data.min_age (60)",
        "excluded by hand in qc.exclude",
        "not in the participants table",
    ]
    with pytest.raises(StudyError, match="names no scan: z"):
        cohort({"exclude": ["z"]})


def test_check_shows_counts_problems_and_size(here, capsys):
    Path("s.yaml").write_text(f"data: {write_cohort(here)}\nfolds: 4")
    assert main(["check", "--configfile", "s.yaml"]) == 0
    shown = capsys.readouterr().out
    assert "12 scans of 12 subjects" in shown
    assert "F: 2, M: 2" in shown
    assert "12 scans to preprocess" in shown
    Path("scans/003.nii.gz").write_bytes(b"")
    Path("more.yaml").write_text("folds: 5")
    assert main(["check", "--configfile", "s.yaml", "more.yaml"]) == 1
    shown = capsys.readouterr()
    assert "003 will be excluded" in shown.out
    assert "Too few subjects" in shown.err


@pytest.mark.realdata
def test_the_kaggle_folder_regroups_as_image_matching_did(real_data):
    folder = real_data / "oasis1-slices"
    stacks = defaultdict(list)
    with open(folder / "slices.csv") as file:
        for row in sorted(csv.DictReader(file), key=lambda row: int(row["slice"])):
            stacks[row["subject"]].append(str(folder / row["path"]))
    kaggle = cohort(scans=str(folder / "jpg"))
    assert sorted(list(map(str, source.paths)) for source in kaggle.sources.values()) == sorted(
        stacks.values()
    )
    labels = [entry.diagnosis for entry in kaggle.wanted]
    assert [labels.count(name) for name in ("CN", "MCI", "AD")] == [100, 70, 30]
    assert kaggle.state == "aligned"

    first, second = list(kaggle.sources.values())[:2]
    assert read_scan(first)[0].data.shape == (176, 208, 32)
    first = replace(first, paths=(*first.paths[:25], second.paths[25], *first.paths[26:]))
    with pytest.raises(Exception, match="not continuous"):
        read_scan(first)
