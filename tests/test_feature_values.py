"""Feature columns: which are read, their codes and censored values, and what is reported."""

import tracemalloc
from pathlib import Path

import pandas as pd
import pytest

from studies import build_cohort, get_fields, touch_files, write_csv
from swintcn.cohort.assemble import Cohort
from swintcn.cohort.column_summary import describe_columns
from swintcn.cohort.entry import ScanRow, write_scans
from swintcn.errors import StudyError
from swintcn.records import read_record, values_of, write_record
from swintcn.report import markup, page
from swintcn.training.features import FEATURES, Measured

pytestmark = pytest.mark.usefixtures("here")


def write_column(header, cells, id_header="subject"):
    """Write a scan and a row for each of `cells`."""
    subjects = [f"NACC{n:06}" if id_header == "NACCID" else f"s{n:02}" for n in range(len(cells))]
    touch_files(*(f"{subject}.nii" for subject in subjects))
    rows = (f"{subject};CN;{cell}" for subject, cell in zip(subjects, cells, strict=True))
    write_csv("table.csv", f"{id_header};dx;{header}", *rows)


def read_column(header):
    return [entry.columns[header] for entry in build_cohort(features=[header]).entries]


def test_data_columns_resolves_ambiguous_headers_and_unused_ones_need_no_choice():
    write_column("CDR (memory);CDR (global)", ["0.5;1"])
    assert get_fields("diagnosis") == [("CN",)]
    data = {"columns": {"cdr": "CDR (global)"}}
    fields = get_fields("diagnosis", "columns", data=data, features=["CDR (memory)"])
    assert fields == [("AD", {"CDR (memory)": "0.5"})]
    with pytest.raises(StudyError, match=r"label comes from 'CDR \(global\)'"):
        build_cohort(data, features=["CDR (global)"])


def test_a_feature_that_fits_two_columns_is_refused():
    write_column("Hippocampus (left);Hippocampus (right)", ["3;4"])
    with pytest.raises(StudyError, match=r"'Hippocampus \(left\)' and 'Hippocampus \(right\)'"):
        read_column("Hippocampus")


@pytest.mark.parametrize(
    ("header", "value", "codes"),
    [
        ("EDUC", "9", ["99", "99.0", "-4"]),
        ("NACCNE4S", "2", ["9"]),
        ("NACCMOCA", "8", ["88", "99"]),
        ("TRAILB", "99", ["995", "998"]),
        ("NACCBMI", "28.8", ["888.8"]),
        ("DECAGE", "70", ["888", "999"]),
        ("CVHATT", "2", ["9"]),
    ],
)
def test_naccs_missing_value_codes_are_missing(header, value, codes):
    write_column(header, [value] * 5 + codes, "NACCID")
    assert read_column(header) == [value] * 5 + [""] * len(codes)


def test_naccsex_is_the_sex():
    write_column("NACCSEX", ["1", "2", "9"], "NACCID")
    assert get_fields("sex") == [("M",), ("F",), ("",)]


@pytest.mark.parametrize("codes", [["99"], ["-999"], ["-9"], ["888.0"], ["97", "97"]])
def test_a_suspected_code_in_another_table_is_refused(codes):
    write_column("school", ["12", "16", "18", "10", "20", *codes])
    with pytest.raises(StudyError, match=f"row 7: '{codes[0]}' in the column 'school'.*10 to 20"):
        read_column("school")


def test_minus_one_and_minus_four_are_missing_among_positive_values():
    write_column("school", ["12", "16", "18", "10", "20", "-4", "-1"])
    assert read_column("school")[4:] == ["20", "", ""]


@pytest.mark.parametrize(
    "cells",
    ["60 70 80 85 90 99", "-4 -3 -1 0 2 3 5", "1 1 1 1 1 -1 -1", "0 1 2 1 0 9", "1 2 3 4 5 99e0"],
)
def test_measurements_that_resemble_codes_are_kept(cells):
    write_column("score", cells.split())
    assert read_column("score") == cells.split()


def test_sex_codes_with_decimals_are_encoded_as_integers_are():
    write_column("sex", ["1", "1.0", "1,00", "2", "2.0", "9.0"])
    assert get_fields("sex") == [("1",)] * 3 + [("2",)] * 2 + [("",)]
    scans = (Measured(Path(), None, 70, entry.sex) for entry in build_cohort().entries[:5])
    assert [FEATURES["demographics"].read(scan)[0, 1] for scan in scans] == [1, 1, 1, -1, -1]


def test_censored_values_are_read_as_their_limit_and_reported():
    write_column("abeta;age", ["900;70", ">1700;>89", "< 200;71", "≥1700,5;72"])
    assert read_column("abeta") == ["900", "1700", "200", "1700.5"]
    assert describe_columns(build_cohort(features=["abeta"]))[-2:] == [
        "  Censored values of age, read as their limit (1): s01 (>89)",
        "  Censored values of abeta, read as their limit (3): "
        "s01 (>1700), s02 (< 200), s03 (≥1700,5)",
    ]


def test_categories_with_comparison_signs_stay_distinct():
    write_column("onset", ["<65", ">65"])
    assert read_column("onset") == ["<65", ">65"]


def test_negative_numbers_are_numbers_in_the_table_of_scans():
    write_column("z", ["-1.5", "-0,25", "\N{MINUS SIGN}2", "+3"])
    entries = build_cohort(features=["z"]).entries
    write_scans("scans.tsv", [ScanRow(**values_of(entry)) for entry in entries])
    assert pd.read_csv("scans.tsv", sep="\t")["column:z"].tolist() == [-1.5, -0.25, -2, 3]


@pytest.mark.parametrize("cell", ["(0.25)", "0.25-"])
def test_an_accounting_negative_does_not_make_a_column_categorical(cell):
    write_column("z", ["1.5", cell])
    with pytest.raises(StudyError, match=r"'z' holds numbers, but also '.?0.25.'.*minus sign"):
        read_column("z")


@pytest.fixture
def incomplete_cohort():
    """Ten subjects, of whom two have no row of features and a third is excluded."""
    write_column("Age (years)", ["70"] * 10)
    write_csv("volumes.csv", "ID,left,right", *(f"s{n:02},3,4" for n in range(3, 10)))
    data = {"participants": ["table.csv", "volumes.csv"]}
    features = ["age", "left", "right", "head_size"]
    return build_cohort(data, features=features, qc={"exclude": ["s00"]})


def test_check_names_the_columns_and_counts_missing_features(incomplete_cohort):
    write_record("cohort.json", incomplete_cohort)
    assert describe_columns(read_record("cohort.json", Cohort)) == [
        "  Read in table.csv: subject from 'subject', diagnosis from 'dx', age from 'Age (years)'.",
        "  Read in volumes.csv: subject from 'ID'.",
        "  2 of 9 used subjects lack left, right (imputed with the training mean): s01, s02",
        "  0 of 9 used subjects lack age.",
    ]


def test_the_report_counts_missing_features(incomplete_cohort):
    scans = [ScanRow(**values_of(entry)) for entry in incomplete_cohort.entries]
    summary = page._cohort(scans, scans, incomplete_cohort.features)
    parts = {"figure": lambda *_: "", "as_stored": lambda _: "", "headings": lambda _: ""}
    html = markup.render(
        "report.cohort",
        cohort=summary,
        external={"aibl": summary},
        parts=parts,
        table=lambda path: [],
        files=dict.fromkeys(["without_scans", "demographics", "quality", "sheet"]),
        figures={"flow": None},
    )
    assert html.count("<td>2 of 9</td><td>left, right</td>") == 2
    assert "Missing values in the study" in html
    assert "aibl" in html


def test_memory_is_proportional_to_a_large_table():
    row_count = 30_000
    touch_files("S0000007.nii")
    rows = (f"S{n:07},CN,{60 + n % 30},F" for n in range(row_count))
    write_csv("table.csv", "subject,dx,age,sex", "S9999999,AD,70,M")
    touch_files("S9999999.nii")
    build_cohort()  # imports the readers
    write_csv("table.csv", "subject,dx,age,sex", *rows)
    tracemalloc.start()
    try:
        cohort = build_cohort()
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert (cohort.wanted[0].age, len(cohort.without_scans)) == (67, row_count - 1)
    assert peak_bytes < 400 * row_count
