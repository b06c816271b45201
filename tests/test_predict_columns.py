"""`predict --columns` gives each scan the values that a study would."""

from pathlib import Path
from types import SimpleNamespace

import pytest

from downloads import adni_path
from studies import build_cohort, touch_files, write_csv
from swintcn.errors import StudyError
from swintcn.models.coding import Coding
from swintcn.prediction.columns import scan_values

pytestmark = pytest.mark.usefixtures("here")


def read_values(paths, levels, table="table.csv", age=None):
    """Return each scan's values for a model with the columns and categories `levels`."""
    touch_files(*paths)
    bundle = SimpleNamespace(
        facts=SimpleNamespace(columns=list(levels)), codings=lambda: [Coding(levels)]
    )
    # `predict` labels T1w.nii.gz by its directory.
    labels = {
        path: path.parent.name if path.name.casefold().startswith("t1") else path.name.split(".")[0]
        for path in (Path("scans", name) for name in paths)
    }
    return scan_values(table, age, labels, bundle)


def read_tau(*paths):
    return [values["tau"] for values in read_values(paths, {"tau": None})]


@pytest.mark.parametrize(
    "template",
    [
        "sub-{}/ses-01/T1w.nii.gz",
        "{}/ses-01/anat/T1w.nii.gz",
        "sub-{0}/ses-01/anat/sub-{0}_ses-01_T1w.nii.gz",
        "{}_T1w.nii",
        "{}_visit1.nii",
        "{}/MR1/scans/2-MPRAGE/resources/DICOM/files/1.dcm",
    ],
)
@pytest.mark.parametrize("header", ["subject", "scan"])
def test_each_scan_gets_its_own_subjects_row(template, header):
    write_csv("table.csv", f"{header},tau", "sub-02,2", "sub-01,1")
    assert read_tau(template.format("01"), template.format("02")) == ["1", "2"]
    with pytest.raises(StudyError, match=r"table.csv has no row for .*03"):
        read_tau(template.format("03"))


@pytest.mark.parametrize("header", ["scan", "subject", "path"])
@pytest.mark.parametrize(
    "cell", ["scans/{}/x.nii", "{}/x.nii", "{}\\x.nii", "{cwd}/scans/{}/x.nii"]
)
def test_a_row_can_list_a_scans_path(header, cell):
    rows = (f"{cell.format(name, cwd=Path.cwd())},{tau}" for name, tau in ("b2", "a1"))
    write_csv("table.csv", f"{header},tau", *rows)
    assert read_tau("a/x.nii", "b/x.nii") == ["1", "2"]


@pytest.mark.parametrize("suffix", ["", ".nii"])
def test_a_row_can_list_a_scans_name(suffix):
    names = ["sub-a_run-1_T1w", "sub-a_run-2_T1w", "b_T1w"]
    write_csv("table.csv", "scan,tau", *(f"{name}{suffix},{n}" for n, name in enumerate(names)))
    assert read_tau(*(f"{name}.nii" for name in names)) == ["0", "1", "2"]


@pytest.mark.parametrize(
    ("lines", "paths", "message"),
    [
        (["scan,tau", "x.nii,1"], ["a/x.nii", "b/x.nii"], "row 2: 'x.nii' fits both"),
        (["scan,tau", "x.nii,1", "x.nii,2"], ["x.nii"], "rows 2, 3 all list"),
        (["subject,tau", "01,1", "02,2"], ["02/01/T1w.nii"], "could be a scan of 01 or 02"),
        (["subject,tau", "01,1"], ["a/01/T1w.nii", "b/01/T1w.nii"], "could be a session's"),
        (["subject,tau", "01,1"], ["sub-02/01/T1w.nii"], "has no row for"),
        (["subject,visit,tau", "a,v1,1"], ["a/v2/T1w.nii"], "none of a's .* the session 'v2'"),
        (["subject,visit,tau", "a,v1,1", "a,v2,2"], ["a.nii"], "tau of a differs between"),
    ],
)
def test_an_ambiguous_row_is_refused(lines, paths, message):
    write_csv("table.csv", *lines)
    with pytest.raises(StudyError, match=message):
        read_tau(*paths)


@pytest.mark.parametrize(
    ("paths", "files"),
    [
        (
            [adni_path("011_S_0002", day, n) for n, day in enumerate(["2006-01-10", "2008-02-01"])],
            {
                "table.csv": "RID,VISCODE,EXAMDATE,DX,AGE,PTGENDER,Years_bl,tau,apoe\n"
                "2,bl,2006-02-01,CN,70,1,0,900,1\n2,m24,2008-02-01,AD,70,1,2,>1700,-4"
            },
        ),
        (
            ["sub-a/ses-1/anat/sub-a_ses-1_T1w.nii", "sub-a/ses-2/anat/sub-a_ses-2_T1w.nii"],
            {
                "table.csv": "subject,date,dx,birthyear,sex,tau,apoe\n"
                "a,2010-06-01,CN,45,Male,900,1\na,2020-06-01,AD,45,Male,>1700,",
                "scans/sub-a/sub-a_sessions.tsv": "session_id\tacq_time\nses-1\t2010-06-05",
                "scans/sub-a/ses-2/sub-a_ses-2_scans.tsv": "filename\tacq_time\n"
                "anat/sub-a_ses-2_T1w.nii\t2020-06-05",
            },
        ),
        (
            ["x.nii", "y.nii"],
            {
                "scans.csv": "subject,date,path,dx,birthyear,sex,tau,apoe\n"
                "a,2010-06-01,scans/x.nii,CN,1945,m,900,1\na,2020-06-01,scans/y.nii,AD,,,>1700,"
            },
        ),
    ],
    ids=["ADNI", "BIDS", "scan table"],
)
def test_the_values_are_those_of_the_study(paths, files):
    for name, text in files.items():
        write_csv(name, text)
    levels = {"age": None, "sex": ["f", "m"], "tau": None, "apoe": None}
    values = read_values(paths, levels, next(iter(files)))
    assert [(v["sex"], v["tau"], v["apoe"]) for v in values] == [
        ("M", "900", "1"),
        ("M", "1700", "1"),
    ]
    entries = build_cohort(features=list(levels)).entries
    assert values == [{name: entry.values()[name] for name in levels} for entry in entries]


def test_a_table_needs_only_the_models_columns():
    write_csv("table.csv", "subject,cohort,site,dx,MMSE (a),MMSE (b)", "a,aibl,3,FTD,99,99")
    levels = {"cohort": ["aibl"], "site": ["1"], "age": None}
    assert read_values(["a.nii"], levels, age=70) == [{"cohort": "aibl", "site": "3", "age": "70"}]
    with pytest.raises(StudyError, match="needs age"):
        read_values(["a.nii"], levels)


def test_values_given_directly_are_decoded_as_in_a_table():
    columns = {"sex": 2.0, "tau": ">1700", "onset": "<65"}
    levels = {"sex": None, "tau": None, "onset": ["<65", ">65"]}
    assert read_values(["a.nii"], levels, columns) == [{"sex": "2", "tau": "1700", "onset": "<65"}]
