"""Finding scans among XNAT downloads, annexed files, archives and several series of a visit."""

import shutil
from pathlib import Path

import pytest
from pydicom import Dataset

from downloads import adni_path
from studies import build_cohort, get_fields, touch_files, write_csv
from swintcn.errors import StudyError

pytestmark = pytest.mark.usefixtures("here")
XNAT_SERIES = "1-localizer", "2-MPRAGE", "3-FLAIR", "4-ep2d_bold"


def write_dangling_symlinks(*paths):
    for path in paths:
        Path("scans", path).parent.mkdir(parents=True, exist_ok=True)
        Path("scans", path).symlink_to(".git/annex/objects/absent")


@pytest.mark.parametrize(
    ("directory", "sessions"),
    [
        ("P01/", ["P01_MR1", "P01_MR2"]),
        ("project/P01/", ["P01_MR1", "P01_MR2"]),
        ("", ["MR1", "MR2"]),
    ],
)
def test_an_xnat_download_has_one_scan_for_each_experiment_with_a_t1(directory, sessions):
    experiments = {"P01_MR1": XNAT_SERIES, "P01_MR2": XNAT_SERIES, "P01_MR3": XNAT_SERIES[2:]}
    for experiment, names in experiments.items():
        touch_files(
            *(f"{directory}{experiment}/scans/{n}/resources/DICOM/files/1.dcm" for n in names)
        )
    assert get_fields("subject", "session") == [("P01", session) for session in sessions]
    assert all("2-MPRAGE" in source for (source,) in get_fields("source"))


def test_numbered_xnat_series_are_identified_by_their_dicom_description():
    for number, description in enumerate(["localizer", "t1_mprage_sag", "FLAIR"], start=1):
        touch_files(path := f"P01/MR1/SCANS/{number}/DICOM/1.dcm")
        dataset = Dataset()
        dataset.SeriesDescription = description
        dataset.save_as(f"scans/{path}", implicit_vr=True)
    assert get_fields("session", "source") == [("MR1", "scans/P01/MR1/SCANS/2/DICOM/1.dcm")]


def test_directories_of_other_series_are_no_sessions():
    touch_files(*(f"a/{series}/DICOM/1.dcm" for series in ("FLAIR", "MPRAGE", "localizer")))
    touch_files("b/T1/scan.nii", "b/T2/scan.nii", "b/pet/t1.nii")
    assert get_fields("session") == [("MPRAGE",), ("pet",), ("T1",), ("T2",)]


@pytest.mark.parametrize("has_table", [False, True])
def test_a_dangling_symlink_stops_the_study_only_if_its_scan_is_used(has_table):
    paths = {subject: f"{subject}/anat/{subject}_T1w.nii.gz" for subject in ("sub-1", "sub-2")}
    touch_files(paths["sub-1"])
    write_dangling_symlinks(paths["sub-2"])
    if has_table:
        write_csv("scans.csv", "subject,path", *(f"{s},scans/{path}" for s, path in paths.items()))
    with pytest.raises(StudyError, match=r"sub-2_T1w.nii.gz: a broken link.*'sub-2' in qc.exclude"):
        build_cohort()
    write_csv("table.csv", "subject,dx", "sub-1,CN")
    assert [entry.subject for entry in build_cohort().wanted] == ["sub-1"]
    Path("table.csv").unlink()
    write_dangling_symlinks("sub-2/sub-2_sessions.tsv")
    assert [entry.subject for entry in build_cohort(qc={"exclude": ["sub-2"]}).wanted] == ["sub-1"]


def test_dangling_symlinks_of_other_files_and_repeats_are_not_needed():
    touch_files("a.nii", "b/t1_run2.nii")
    write_dangling_symlinks("protocol.pdf", "README", "a_mask.nii", "b/t1_run1.nii", "old.zip")
    assert [entry.source for entry in build_cohort().wanted] == [
        "scans/a.nii",
        "scans/b/t1_run2.nii",
    ]
    write_dangling_symlinks("c/IM0001")
    with pytest.raises(StudyError, match="c/IM0001: a broken link"):
        build_cohort()


@pytest.mark.parametrize(
    ("archive_format", "name"), [("zip", "more.zip"), ("gztar", "more.tar.gz")]
)
@pytest.mark.parametrize("scan", ["a.nii", "sub-a/anat/sub-a_T1w.nii"])
def test_an_archive_of_scans_is_named_until_it_is_extracted(archive_format, name, scan):
    touch_files("sub-b/anat/sub-b_T1w.nii", directory="packed")
    shutil.make_archive("scans/more", archive_format, "packed")
    with pytest.raises(StudyError, match=f"extract scans/{name}"):
        build_cohort()
    with pytest.raises(StudyError, match=f"scans/{name} is an archive"):
        build_cohort({"scans": f"scans/{name}"})
    touch_files(scan)
    used, archive = build_cohort().entries
    assert (used.reason, archive.subject) == ("", name)
    assert "once it is extracted" in archive.reason
    touch_files("sub-b/anat/sub-b_T1w.nii")
    assert name not in {entry.subject for entry in build_cohort().entries}


def test_archives_of_documents_or_beside_a_subjects_scan_are_ignored():
    touch_files("protocol.pdf", directory="documents")
    touch_files("1.dcm", directory="series")
    touch_files("a/t1.nii")
    shutil.make_archive("scans/documents", "zip", "documents")
    shutil.make_archive("scans/a/dicom", "zip", "series")
    assert get_fields("source") == [("scans/a/t1.nii",)]


def test_the_bids_suffix_states_the_contrast():
    names = {
        "sub-1": ["acq-pet"],
        "sub-2": ["acq-pet", "run-1", "acq-localizer", "ce-gad"],
        "sub-3": ["acq-mpr_part-phase", "acq-mpr_part-mag"],
    }
    touch_files(*(f"{s}/anat/{s}_{name}_T1w.nii" for s in names for name in names[s]))
    assert [Path(source).name for (source,) in get_fields("source")] == [
        "sub-1_acq-pet_T1w.nii",
        "sub-2_run-1_T1w.nii",
        "sub-2_acq-pet_T1w.nii",
        "sub-3_acq-mpr_part-mag_T1w.nii",
    ]


@pytest.mark.parametrize("is_flattened", [False, True])
def test_adnis_corrected_series_precede_the_raw_one_and_its_repeat(is_flattened):
    descriptions = [
        "MPR-R__GradWarp__B1_Correction__N3",
        "MPR__GradWarp__B1_Correction__N3__Scaled",
        "MPR__GradWarp__B1_Correction__N3__Scaled_2",
        "MPR__GradWarp__B1_Correction",
        "MPR__GradWarp",
        "MPRAGE",
        "MP-RAGE_REPEAT",
    ]
    paths = [adni_path("011_S_0002", "2006-01-10", 9 - n, d) for n, d in enumerate(descriptions)]
    paths = [Path(path).name for path in paths] if is_flattened else paths
    touch_files(*paths)
    rows = (f"I{9 - n},011_S_0002,CN,1/10/2006" for n in range(len(paths)))
    write_csv("table.csv", "Image Data ID,Subject,Group,Acq Date", *rows)
    assert get_fields("source", "reason") == [(f"scans/{path}", "") for path in paths]
