"""Conversion labels, and the external cohort before any scan is opened."""

from pathlib import Path

import pytest

from swintcn.errors import StudyError
from swintcn.planning.study import Study
from synthetic import write_table

pytestmark = pytest.mark.usefixtures("here")

# Each visit's years and diagnosis, and the outcome within three years.
COURSES = {
    "converts": ([(0, "MCI"), (1, "MCI"), (2, "AD")], "converter"),
    "stays": ([(0, "MCI"), (4, "MCI")], "stable"),
    "late": ([(0, "MCI"), (3.5, "MCI"), (5, "AD")], "stable"),
    "reverts": ([(0, "MCI"), (4, "CN")], "stable"),
    "declines": ([(0, "CN"), (5, "MCI"), (7, "AD")], "converter"),
    "lost": ([(0, "MCI"), (2, "MCI")], None),
    "unseen": ([(0, "MCI"), (2, "MCI"), (6, "AD")], None),
    "recovered": ([(0, "AD"), (1, "MCI"), (5, "MCI")], None),
    "undated": ([(0, "MCI"), (None, "AD"), (4, "MCI")], None),
    "healthy": ([(0, "CN"), (4, "CN")], None),
}


def scan_table(name, rows):
    for row in rows:
        row["path"] = f"{name}-{row['subject']}-{row.get('session')}.nii"
        Path(row["path"]).touch()
    return str(write_table(f"{name}.tsv", rows))


def conversion(column, written):
    rows = [
        {"subject": subject, "session": f"v{n}", "diagnosis": diagnosis, "Group": "Converted"}
        | {column: "" if years is None else written(years)}
        for subject, (visits, _) in COURSES.items()
        for n, (years, diagnosis) in enumerate(visits)
    ]
    write_table("visits.tsv", rows)
    # Later visits count whether or not they have a scan.
    scans = scan_table("scans", [row for row in rows if row["session"] != "v2"])
    return Study({"task": "conversion", "data": {"scans": scans, "participants": "visits.tsv"}})


@pytest.mark.parametrize(
    ("column", "written"),
    [
        ("Years_bl", str),
        ("MR Delay", lambda years: round(365.25 * years)),
        ("Month", lambda years: 12 * years),
        ("EXAMDATE", lambda years: f"{2010 + int(years)}-{1 + int(years % 1 * 12):02}-01"),
    ],
)
def test_conversion_follows_each_sessions_diagnosis(column, written):
    study = conversion(column, written)
    assert study.classes == ["stable", "converter"]
    assert sorted((entry.subject, entry.diagnosis) for entry in study.cohort.wanted) == sorted(
        (subject, outcome) for subject, (_, outcome) in COURSES.items() if outcome
    )


def test_conversion_needs_times_that_cannot_be_misread():
    with pytest.raises(StudyError, match="a column of days, months, years or date"):
        conversion("note", str)
    with pytest.raises(StudyError, match="row 2: write the date '01/02/2010' as YYYY-MM-DD"):
        conversion("date", lambda years: "01/02/2010")


@pytest.mark.realdata
def test_oasis_2_converters_are_not_its_converted_group(real_data):
    import pandas as pd

    path = real_data / "oasis-tables/oasis_longitudinal.csv"
    table = pd.read_csv(path)
    scans = scan_table("scans", [{"subject": name} for name in table["MRI ID"]])
    study = Study({"task": "conversion", "data": {"scans": scans, "participants": str(path)}})
    start = table[table.CDR == 0.5].groupby("Subject ID")["MR Delay"].min()
    gap = table[table.CDR >= 1].groupby("Subject ID")["MR Delay"].min() - start
    converters = {e.subject for e in study.cohort.wanted if e.diagnosis == "converter"}
    assert converters == set(gap[gap.between(1, 3 * 365.25)].index) != set()


def test_an_external_cohort_may_not_share_subjects():
    def study(**external):
        data, other = (
            scan_table(name, [{"subject": subject, "diagnosis": "CN"} for subject in subjects])
            for name, subjects in (("ours", ["sub-01", "sub-02"]), ("theirs", ["02", "03"]))
        )
        return Study({"data": {"scans": data}, "external": {"scans": other} | external})

    with pytest.raises(StudyError, match="shares subjects with the study: 02"):
        study()
    assert len(study(exclude=["02"]).cohorts["external"].wanted) == 1
    assert len(study(shared_ids=False).cohorts["external"].wanted) == 2
    with pytest.raises(StudyError, match=r"external\.scans: no such file"):
        study(scans="absent")
