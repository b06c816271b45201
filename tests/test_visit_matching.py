"""Each scan gets the values of its own subject and its own visit."""

import pytest

from downloads import adni_path
from studies import build_cohort, get_fields, touch_files, write_csv
from swintcn.errors import StudyError

pytestmark = pytest.mark.usefixtures("here")
VISITS = "subject,date,dx,age,mmse", "a,2010-06-01,CN,65,29", "a,2020-06-05,AD,75,21"


@pytest.mark.parametrize("date", ["2020-06-01", "01-Jun-2020", "2020-06-01T10:30:00"])
def test_the_date_in_a_scan_table_selects_the_visit(date):
    touch_files("a.nii", "b.nii")
    write_csv("scans.csv", "subject,date,path", f"a,{date},scans/a.nii", f"b,{date},scans/b.nii")
    write_csv("table.csv", *VISITS, "b,2010-06-01,CN,65,29")
    assert get_fields("diagnosis", "age", "mmse", "matched_by", "gap_days") == [
        ("AD", 74.99, 21, "date", -4),
        ("", 75, None, "", None),
    ]


@pytest.mark.parametrize(
    ("column", "scan_times", "visit_times"),
    [
        ("date", ["25/05/2020", "25/05/2010"], ["2010-06-01", "2020-06-05"]),
        ("days", [3640, 10], [0, 3650]),
        ("months", [119, 1], [0, 120]),
    ],
)
def test_times_without_sessions_separate_a_subjects_scans(column, scan_times, visit_times):
    touch_files("0.nii", "1.nii")
    scan_rows = (f"a,{time},scans/{index}.nii" for index, time in enumerate(scan_times))
    write_csv("scans.csv", f"subject,{column},path", *scan_rows)
    write_csv(
        "table.csv", f"subject,{column},dx", f"a,{visit_times[0]},CN", f"a,{visit_times[1]},AD"
    )
    assert get_fields("source", "diagnosis") == [("scans/1.nii", "CN"), ("scans/0.nii", "AD")]
    assert len(set(get_fields("session"))) == 2


def test_a_session_code_does_not_override_a_distant_scan_date():
    touch_files("a.nii")
    write_csv("scans.csv", "subject,session,date,path", "a,v1,2020-06-01,scans/a.nii")
    write_csv("table.csv", "subject,session,date,dx", "a,v1,2010-06-01,CN", "a,v9,2020-06-05,AD")
    assert get_fields("diagnosis", "gap_days") == [("AD", -4)]


def test_an_ambiguous_scan_date_is_refused_only_where_it_selects_a_visit():
    touch_files("a.nii")
    write_csv("scans.csv", "subject,date,path", "a,01/06/2020,scans/a.nii")
    write_csv("table.csv", "subject,dx", "a,CN")
    assert get_fields("diagnosis") == [("CN",)]
    write_csv("table.csv", "subject,date,dx", "a,2020-01-06,CN")
    with pytest.raises(StudyError, match=r"scans.csv, row 2: write the date '01/06/2020'"):
        build_cohort()


def test_a_dated_scan_takes_its_time_since_baseline_from_its_session():
    touch_files("a.nii", "b.nii")
    scan_rows = "a,v2,2020-06-01,scans/a.nii", "b,m24,2020-06-01,scans/b.nii"
    write_csv("scans.csv", "subject,session,date,path", *scan_rows)
    write_csv("table.csv", "subject,session,years,age_bl,dx", "a,v2,3,70,CN", "b,m24,,70,CN")
    assert get_fields("age") == [(73,), (72,)]


def test_an_undated_scan_takes_no_value_that_differs_between_visits():
    touch_files("a.nii")
    write_csv("table.csv", "subject,visit,dx,age,mmse,apoe", "a,v1,CN,65,29,1", "a,v2,CN,75,21,1")
    assert get_fields("age", "mmse", "columns", features=["apoe"]) == [(None, None, {"apoe": "1"})]
    with pytest.raises(StudyError, match=r"mmse of a differs.*29.* row 2 but 21.*scans/a.nii"):
        build_cohort(task="regression", target="MMSE")


@pytest.mark.parametrize(
    ("sessions", "lines"),
    [
        (["bl", "m03"], ["subject,DX_bl", "a,MCI"]),
        (["1", "2"], ["subject,DX (bl)", "a,MCI"]),
        (["v1", "v2"], ["subject,session,diagnosis_bl", "a,v1,MCI", "a,v2,MCI"]),
        (["x", "w"], ["subject,session,days,DX_bl", "a,x,0,MCI", "a,w,100,MCI"]),
    ],
)
def test_a_baseline_diagnosis_labels_only_the_baseline_scan(sessions, lines):
    touch_files(*(f"a/{session}/t1.nii" for session in sessions))
    write_csv("table.csv", *lines)
    first, second = build_cohort().entries
    assert (first.session, first.diagnosis, second.diagnosis) == (sessions[0], "MCI", "")
    assert "only the diagnosis at baseline" in second.reason


def test_a_baseline_diagnosis_labels_no_subject_who_has_only_later_scans():
    first, second = "011_S_0002", "011_S_0003"
    touch_files(adni_path(first, "2006-01-10", 1), adni_path(first, "2008-02-01", 2))
    touch_files(adni_path(second, "2006-07-20", 3))
    visits = "bl,2006-02-01,0", "m06,2006-07-25,0.48", "m24,2008-02-01,2"
    rows = (f"{rid},{visit},LMCI" for rid in (2, 3) for visit in visits)
    write_csv("table.csv", "RID,VISCODE,EXAMDATE,Years_bl,DX_bl", *rows)
    assert get_fields("diagnosis", "gap_days") == [("MCI", -22), ("", None), ("", None)]
    assert get_fields("diagnosis", data={"columns": {"diagnosis": "DX_bl"}}) == [("MCI",)] * 3
    with pytest.raises(StudyError, match="not seen unconverted"):
        build_cohort(task="conversion", conversion={"horizon_years": 1})


@pytest.mark.parametrize(
    ("template", "sessions"),
    [
        ("{subject}_{session}.nii", ["visit1", "visit2"]),
        ("{subject}-{session}_T1w.nii.gz", ["baseline", "followup"]),
        ("{subject}_{session}_mprage.nii", ["tp1", "tp2"]),
        ("{session}_{subject}.nii", ["Visit1", "Visit2"]),
        ("{subject}_{session}/t1.nii", ["MR1", "MR2"]),
        ("{subject}_{session}.nii", ["2010-06-01", "2020-06-01"]),
    ],
)
def test_names_that_differ_in_a_visit_token_are_one_subject(template, sessions):
    expected = [("p0", sessions[0]), ("p0", sessions[1]), ("p1", sessions[0])]
    touch_files(*(template.format(subject=s, session=v) for s, v in expected))
    assert get_fields("subject", "session") == expected


@pytest.mark.parametrize(
    "lines",
    [
        ["subject,dx", "p0_visit1,CN", "p0_visit2,AD"],
        ["subject,visit,dx", "p0,visit1,CN", "p0,visit2,AD"],
        ["subject,visit,dx", "p0,1,CN", "p0,2,AD"],
    ],
)
def test_a_table_lists_such_scans_by_whole_name_or_by_subject_and_visit(lines):
    touch_files("p0_visit1.nii", "p0_visit2.nii")
    write_csv("table.csv", *lines)
    assert get_fields("subject", "diagnosis") == [("p0", "CN"), ("p0", "AD")]


def test_a_repeat_scan_is_not_another_subject():
    touch_files("p0.nii", "p0_rescan.nii", "p1_run-1.nii")
    assert get_fields("subject", "session") == [("p0", ""), ("p0", ""), ("p1", "")]


@pytest.mark.parametrize(
    "names",
    [
        ["p0_visit1", "p1_visit1"],
        ["AD_M01", "AD_M02", "AD_M03"],
        ["site1_001", "site1_002"],
        ["scan_20200601", "scan_20200602"],
        ["study_visit1_p0", "study_visit1_p1"],
    ],
)
def test_names_of_distinct_subjects_stay_whole(names):
    touch_files(*(f"{name}.nii" for name in names))
    assert get_fields("subject") == [(name,) for name in names]


@pytest.mark.parametrize("tokens", [("v1", "v2"), ("m00", "m12"), ("post", "pre")])
def test_an_abbreviation_that_could_be_a_visit_is_refused(tokens):
    touch_files(*(f"p0_{token}.nii" for token in tokens))
    with pytest.raises(StudyError, match=f"'p0_{tokens[1]}' two visits of the subject 'p0'"):
        build_cohort()


@pytest.mark.parametrize(
    ("birth", "age"),
    [
        ("12-Mar-45", 76.23),
        ("25/03/45", 76.19),
        ("3/25/1945", 76.19),
        ("03/12/45", 75.92),
        ("45", 75.92),
        ("1945.0", 75.92),
        ("Mar-45", 76.22),
        ("12-Mar-75", 46.23),
        ("12-Mar-01", 20.23),
    ],
)
def test_a_birth_year_of_two_digits_precedes_the_scan(birth, age):
    touch_files("a.nii")
    write_csv("scans.csv", "subject,path,date_of_birth,date", f"a,scans/a.nii,{birth},03-Jun-21")
    assert get_fields("age") == [(age,)]


@pytest.mark.parametrize(
    ("birth", "message"),
    [("12-Mar-19", "row 2: .* 2 or 102 years old"), ("2045-03-12", "row 2: .* -24 years old")],
)
def test_an_ambiguous_or_impossible_birth_date_is_refused(birth, message):
    touch_files("a.nii")
    write_csv("scans.csv", "subject,path,date_of_birth,date", f"a,scans/a.nii,{birth},2021-06-03")
    with pytest.raises(StudyError, match=message):
        build_cohort()


@pytest.mark.parametrize(
    ("path", "lines"),
    [
        (
            "ses-2/sub-a_ses-2_scans.tsv",
            [
                "filename\tacq_time",
                "func/sub-a_ses-2_bold.nii\t2010-06-01T09:00:00",
                "anat/sub-a_ses-2_T1w.nii.gz\t2020-06-01T10:30:00.5",
            ],
        ),
        ("sub-a_sessions.tsv", ["session_id\tacq_time", "ses-2\t2020-06-01T10:30:00"]),
    ],
)
def test_a_bids_acquisition_time_selects_the_visit(path, lines):
    touch_files("sub-a/ses-2/anat/sub-a_ses-2_T1w.nii.gz")
    write_csv(f"scans/sub-a/{path}", *lines)
    write_csv("table.csv", "subject,session,date,dx", "a,2,2010-06-01,CN", "a,9,2020-06-05,AD")
    assert get_fields("diagnosis", "gap_days") == [("AD", -4)]


@pytest.mark.parametrize(
    "cells",
    [
        "acq_time\n{}\t1900-01-01T10:00:00",
        "acq_time\n{}\tn/a",
        "acq_time\n{}\t10:30:00",
        "x\n{}\t1",
    ],
)
def test_a_shifted_or_absent_acquisition_time_leaves_the_match_by_session(cells):
    touch_files("sub-a/ses-2/anat/sub-a_ses-2_T1w.nii")
    text = "filename\t" + cells.format("anat/sub-a_ses-2_T1w.nii")
    write_csv("scans/sub-a/ses-2/sub-a_ses-2_scans.tsv", text)
    write_csv("table.csv", "subject,session,date,dx,birthyear", "a,2,2010-07-02,CN,1940")
    assert get_fields("diagnosis", "age") == [("CN", 70)]
