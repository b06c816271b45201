"""Public cohorts as downloaded, and the join of scans to visits."""

import csv
import runpy
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from downloads import adni_path, write_lines
from swintcn.cohort.assemble import assemble_cohort
from swintcn.cohort.join import History
from swintcn.cohort.scan import Scan
from swintcn.cohort.series import Kind, kind_of
from swintcn.cohort.visits import LABEL, Visit, When
from swintcn.errors import StudyError
from swintcn.planning.config import load_config
from swintcn.planning.study import Study

pytestmark = pytest.mark.usefixtures("here")
A, B = "011_S_0002", "127_S_4005"


def scans(*names):
    for name in names:
        write_lines(Path("d", name))


def tables(**texts):
    for name, text in texts.items():
        write_lines(Path("t", f"{name}.csv"), *text.split())


def found(*columns, task="diagnosis", **data):
    data = {"scans": "d", "participants": "t" if Path("t").exists() else None} | data
    entries = assemble_cohort(load_config({"data": data, "task": task})).entries
    return [tuple(getattr(entry, column) for column in columns) for entry in entries]


def test_an_adni_tree_meets_its_visits_by_date():
    scans(
        adni_path(A, "2006-01-10", 1, "MPR__GradWarp__B1_Correction__N3"),
        adni_path(A, "2006-01-10", 2, "MPR__GradWarp__N3__Mask"),
        adni_path(A, "2006-01-11", 3, "B1-Calibration_Body"),
        adni_path(A, "2008-02-01", 4, "Accelerated_Sagittal_MPRAGE_Phase_A-P"),
        adni_path(A, "2012-01-01", 5),
        f"ADNI/{B}/Sag_IR-SPGR/2011-05-01_08_00_00.0/S77/1.dcm",
        f"ADNI/{B}/AV45_Coreg/2011-06-01_08_00_00.0/I78/1.dcm",
    )
    tables(
        ADNIMERGE="RID,PTID,VISCODE,EXAMDATE,DX_bl,DX,AGE,PTGENDER,Years_bl "
        f"2,{A},bl,2006-02-01,LMCI,MCI,70,Male,0 2,{A},m24,2008-02-01,LMCI,Dementia,70,Male,2 "
        f"4005,{B},bl,2011-05-21,CN,CN,80,Female,0",
        MMSE="ID,RID,VISCODE2,EXAMDATE,MMSCORE 4005,2,sc,2006-01-05,27 2,4005,sc,2011-05-01,-1",
    )
    columns = "subject", "diagnosis", "visit", "gap_days", "age", "sex", "site", "mmse"
    assert found(*columns) == [
        (A, "MCI", "bl", -22, 69.94, "M", "11", 27),
        (A, "AD", "m24", 0, 72, "M", "11", None),
        (A, "", "", None, 75.91, "M", "11", None),
        (B, "CN", "bl", -20, 79.95, "F", "127", None),
    ]
    assert "within 180 days: the nearest is 1430" in found("reason")[2][0]
    assert [d for (d,) in found("diagnosis", window_days=21)] == ["", "AD", "", "CN"]


def test_a_flattened_adni_is_dated_by_the_collection_whose_group_overrides_nothing():
    scans(*(Path(adni_path(A, "", image)).name for image in (9, 10, 11, 12)))
    tables(
        DXSUM="Phase,ID,RID,VISCODE2,EXAMDATE,DXCURREN,DXCHANGE,DIAGNOSIS "
        "ADNI1,1,2,bl,2006-09-01,2,, ADNI2,2,2,m60,2011-03-01,-4,5, ADNI3,3,2,m132,2017-03-01,,,-4"
    )
    with pytest.raises(StudyError, match=r"differs between sessions.*collection's CSV"):
        found()
    write_lines(
        Path("t/collection.csv"),
        "Image Data ID,Subject,Group,Sex,Age,Visit,Acq Date",
        f"I10,{A},MCI,F,70,sc,1/02/2006",
        f"9,{A},MCI,F,75,v11,3/04/2011",
        f"I11,{A},Patient,X,81,y1,3/01/2017",
    )
    assert found("session", "diagnosis", "matched_by", "gap_days", "age") == [
        ("2006-01-02", "MCI", "visit code", -242, 70),
        ("2011-03-04", "AD", "date", 3, 75),
        ("2017-03-01", "", "", None, 81),
        ("I12", "", "", None, None),
    ]
    alone = found("diagnosis", "matched_by", participants="t/collection.csv")
    assert alone[:3] == [("MCI", "image ID"), ("", ""), ("", "")]


def test_aibl_borrows_dates_and_converts_at_a_visit_without_a_scan():
    scans(*(f"{n}/MPRAGE_SAG_ISO_p2_ND/2008-0{n}-03_10_00_00.0/S1{n}/1.dcm" for n in (2, 3, 4)))
    tables(
        pdxconv="RID,VISCODE,DXCURREN 2,bl,2 2,m18,3 3,bl,2 3,m18,-4 3,m54,2 4,bl,7",
        mrimeta="RID,VISCODE,EXAMDATE 2,bl,02/03/2008 3,bl,-4",
        mri3meta="RID,VISCODE,EXAMDATE 3,bl,03/03/2008 4,bl,04/03/2008",
        ptdemog="RID,VISCODE,PTGENDER,PTDOB 2,bl,2,/1938",
    )
    assert found("subject", "diagnosis", "sex", "age") == [
        ("2", "MCI", "F", 69.59),
        ("3", "MCI", "", None),
        ("4", "", "", None),
    ]
    assert found("diagnosis", task="conversion") == [("converter",), ("stable",), ("",)]
    scans(adni_path(A, "2006-01-10", 1))
    with pytest.raises(StudyError, match="mixes ADNI and AIBL"):
        found()


def test_oasis_3_takes_the_t1_and_the_nearest_visit():
    scans(
        "OAS30001_MR_d0129/anat1/sub-OAS30001_ses-d0129_T2w.nii.gz",
        "OAS30001_MR_d0129/anat4/sub-OAS30001_sess-d0129_run-01_T1w.nii.gz",
        "OAS30001_PIB_d0423/pet1/sub-OAS30001_ses-d0423_acq-PIB_pet.nii.gz",
        *(f"OAS30001_MR_d0757/mri/{name}.mgz" for name in ("T1", "aseg", "orig", "orig/001")),
    )
    tables(
        cdr="OASISID,OASIS_session_label,days_to_visit,CDRTOT "
        "OAS30001,OAS30001_UDSb4_d0000,0,0 OAS30001,OAS30001_UDSb4_d0722,722,0.5",
        people="OASISID,AgeatEntry,GENDER OAS30001,65,2",
        dictionary="variable,meaning CDRTOT,global",
    )
    rows = found("source", "diagnosis", "gap_days", "age", "sex")
    assert [(Path(row[0]).name[-10:], *row[1:]) for row in rows] == [
        ("T1w.nii.gz", "CN", 129, 65.35, "F"),
        ("orig.mgz", "MCI", 35, 67.07, "F"),
    ]


def test_miriad_is_labelled_by_its_names_and_aged_by_its_table():
    scans(*(f"miriad_188_AD_M_0{v}_MR_{r}.nii" for v, r in ("11", "12", "21")))
    scans("miriad_189_HC_F/miriad_189_HC_F_01_MR_1/miriad_189_HC_F_01_MR_1.nii")
    tables(ages="Label,Subject,Age miriad_188_1_MR_1,miriad_188,70 miriad_188_2_MR_1,miriad_188,71")
    assert found("subject", "session", "diagnosis", "age", "sex") == [
        *[("188", "01", "AD", 70, "M")] * 2,
        ("188", "02", "AD", 71, "M"),
        ("189", "01", "CN", None, "F"),
    ]


def test_naccs_columns():
    scans(*(f"NACC00000{n}/MPRAGE/2015-06-01_10_00_00.0/I{n}/1.dcm" for n in (1, 2)))
    tables(
        uds="NACCID,VISITMO,VISITDAY,VISITYR,NACCUDSD,SEX,NACCMMSE,CDRGLOB "
        "NACC000001,5,2,2014,3,2,26,0.5 NACC000001,5,2,2015,4,2,96,1 NACC000002,6,1,2015,2,1,28,99"
    )
    columns = "diagnosis", "gap_days", "sex", "mmse"
    assert found(*columns) == [("AD", 30, "F", None), ("", None, "M", 28)]


def test_clinicas_bids_is_added_to_by_other_tables():
    subject = "sub-ADNI011S0002"
    scans(*(f"{subject}/{s}/anat/{subject}_{s}_T1w.nii.gz" for s in ("ses-M048", "ses-M000")))
    write_lines(
        Path("d/participants.tsv"),
        "participant_id\tsex\tage_bl\tdiagnosis_sc",
        f"{subject}\tM\t70\tCN",
    )
    write_lines(
        Path("d/phenotype/dx.tsv"), "participant_id\tsession_id\tdx", f"{subject}\tses-M48\tAD"
    )
    expected = [("", 70, "M"), ("AD", 74, "M")]
    assert found("diagnosis", "age", "sex") == expected
    assert found("diagnosis", "age", "sex", participants="d/phenotype/dx.tsv") == expected
    tables(DXSUM="RID,VISCODE2,DIAGNOSIS 2,bl,1 2,m48,2")
    assert found("diagnosis", "sex") == [("CN", "M"), ("MCI", "M")]


def test_sessions_are_ordered_by_time():
    scans(*(f"sub-1/ses-{s}/anat/sub-1_ses-{s}_T1w.nii" for s in ("after", "before")))
    write_lines(
        Path("d/sub-1/sub-1_sessions.tsv"),
        "session_id\texamination_date",
        "ses-after\t2011-01-01",
        "ses-before\t2010-01-01",
    )
    assert found("session") == [("ses-before",), ("ses-after",)]


def test_labels_belong_to_sessions():
    scans(*(f"sub-a_ses-M{month}_T1w.nii" for month in ("00", 12, 24, 36)))
    tables(p="subject,session,cdr a,M00,0 a,M12,0.5 a,M24,")
    assert found("diagnosis") == [("CN",), ("MCI",), ("",), ("",)]
    scans("sub-a_T1w.nii")
    with pytest.raises(StudyError, match="differs between sessions"):
        found()


def test_tables_that_disagree_label_nothing():
    scans(adni_path(A, "2006-01-10", 1), adni_path(B, "2006-01-10", 2))
    header = "RID,EXAMDATE,DIAGNOSIS 2,2006-02-01,1 "
    tables(one=header + "4005,2006-02-01,1", two=header + "4005,2006-02-01,3")
    assert found("diagnosis") == [("CN",), ("",)]
    assert "CN in t/one.csv, row 3 but AD in t/two.csv, row 3" in found("reason")[1][0]


@pytest.mark.parametrize(
    ("text", "data", "message"),
    [
        ("subject,age a,70", {}, "neither a diagnosis nor a cdr.*subject, age.*data.columns"),
        ("MRID,Status a,CN", {}, "holds p.csv; none has a column of subjects.*MRID"),
        ("ID,MRID,dx 1,a,CN", {}, "table's subjects are 1; the scans' are a.*ID, MRID, dx"),
        ("subject,visit,dx a,v1,CN", {}, "sessions 'one', and the tables have 'v1'"),
        ("subject,dx a,CN", {"columns": {"age": "Alter"}}, "no column is named 'Alter'"),
        ("subject,dx a,1", {}, "unknown diagnosis '1'"),
    ],
)
def test_a_failed_header_or_join_shows_both_sides(text, data, message):
    scans("a/one/t1.nii")
    tables(p=text)
    with pytest.raises(StudyError, match=message):
        found(**data)


def test_the_user_names_columns_and_codes():
    scans("a.nii", "b.nii")
    tables(p="ID,MRID,dx,Status 1,a,AD,1.0 2,b,AD,-1")
    data = {"scans": "d", "participants": ["t/p.csv"]}
    data["columns"] = {"subject": "MRID", "diagnosis": "Status"}
    classes = [{"name": "well", "diagnoses": [1]}, {"name": "ill", "diagnoses": [4]}]
    entries = assemble_cohort(load_config({"data": data, "classes": classes})).entries
    assert [entry.diagnosis for entry in entries] == ["well", ""]


@pytest.mark.parametrize(
    ("kind", "names"),
    [
        (Kind.T1, "t1.nii MP-RAGE_REPEAT MT1__N3m sT1W_3D_TFE 3DT1 T1_pre-contrast MP2RAGE_UNI"),
        (Kind.UNNAMED, "anat1/scan.nii visit1.nii"),
        (Kind.ENHANCED, "ce-gad_T1w t1ce T1+C MPRAGE_post_Gd"),
        (Kind.OTHER, "pet1/x part-phase_T1w T1_ph T1_localizer t1_mask inv-2_MP2RAGE T1map"),
    ],
)
def test_a_series_is_known_by_its_name(kind, names):
    assert [kind_of(name) for name in names.split()] == [kind] * len(names.split())


def test_the_plain_t1_is_chosen_and_ids_are_no_description():
    scans(
        "a/anat1.nii", "a/t1_gd.nii", "a/t1_plain.nii", "PET01/post/t1c.nii", "PET01/post/flair.nii"
    )
    scans("b_T1w.nii", "b_mask.nii", "b_T2w.nii")
    assert found("source") == [("d/PET01/post/t1c.nii",), ("d/a/t1_plain.nii",), ("d/b_T1w.nii",)]


def test_one_person_is_known_across_spellings_but_not_across_cohorts():
    scans(
        adni_path(A, "2006-01-10", 1),
        "../e/AD/sub-ADNI011S0002_T1w.nii",
        "../f/miriad_2_AD_M_01_MR_1.nii",
    )
    tables(dx="RID,EXAMDATE,DIAGNOSIS 2,2006-02-01,1")
    data = {"scans": "d", "participants": "t"}
    with pytest.raises(StudyError, match="shares subjects"):
        Study({"data": data, "external": {"scans": "e"}})
    assert Study({"data": data, "external": {"scans": "f"}}).cohorts["external"].wanted


@given(st.lists(st.integers(0, 2000), min_size=1, unique=True), st.integers(0, 2000), st.randoms())
def test_a_scan_takes_the_nearest_visit_in_the_window_in_any_row_order(days, day, random):
    visits = [Visit("a", {LABEL: str(d)}, when=When(day=d), table="t") for d in days]
    random.shuffle(visits)
    history = History(visits, [Scan("a", "x", ("a.nii",), when=When(day=day))], 180)
    nearest = min(sorted(days), key=lambda d: abs(d - day))
    assert history.label(history.scans[0]).diagnosis == str(nearest) * (abs(nearest - day) <= 180)


@pytest.mark.realdata
def test_the_downloads_and_tables_from_the_field(real_data, here):
    field = real_data.parent / "field"
    for case in runpy.run_path(field / "downloads.py")["build"](here):
        given = str(case.folder / "tables") if (case.folder / "tables").exists() else None
        data = {"scans": str(case.folder / "scans"), "participants": given}
        rows = found("source", "subject", "diagnosis", **data)
        with open(case.folder / "expected.tsv") as file:
            expected = list(csv.reader(file, delimiter="\t"))[1:]
        assert sorted([Path(r[0]).name, *r[1:]] for r in rows if r[2]) == sorted(expected)
    scans("P1.nii", "P2.nii", "P3.nii")
    for table in (field / "tables").iterdir():
        assert found("diagnosis", participants=str(table)) == [("CN",), ("MCI",), ("AD",)]
