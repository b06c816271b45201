import zipfile
from collections import Counter
from datetime import date

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from swintcn.cohort.classes import Classes
from swintcn.cohort.columns import aliases_with, table_at
from swintcn.cohort.participants import LABEL_COLUMNS, VisitReader, build_time_reader, has_labels
from swintcn.cohort.tables import as_number
from swintcn.cohort.visits import LABEL
from swintcn.errors import StudyError
from swintcn.files import read_tsv, write_tsv
from swintcn.frames import read_frame
from swintcn.planning.config import load_config

CLASSES = Classes(load_config({}).classes)
EXPECTED = [("007", "CN", 71.5, "F"), ("NA", "MCI", 80, "M"), ("9", "", 66, "F")]


def visits_in(path):
    table = table_at(path, aliases_with({}))
    label = next(kind for kind in LABEL_COLUMNS if has_labels(table, kind))
    return VisitReader(table, label, CLASSES, timed=True).read_visits(
        range(len(table.line_numbers))
    )


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "p.csv").write_bytes(text.encode(encoding))
    return visits_in(tmp_path / "p.csv")


def facts(visits):
    return [
        (v.subject, v.values[LABEL], v.values.get("age") or v.values["entry_age"], v.values["sex"])
        for v in visits
    ]


@pytest.mark.parametrize(
    "text",
    [
        "subject,cdr,age,sex\n007,0,71.5,F\nNA,0.5,80,M\n9,,66,F\n",
        "subject\tcdr\tage\tsex\r\n007\t0.0\t71.5\tF\r\nNA\t.5\t8E+01\tM\r\n9\tn/a\t66\tF",
        "\ufeffSubject ID;CDR;Age (years);Gender\n007;0;71,5;female\nNA;0,5;80;Male\n9;;66;f\n",
        "A, b\n\n SUBJECT , CDR , AGE , M/F\n 007 , 0,71.5, F\n,,,\nNA,0.5,80,M\n9,,66,F\n\n",
        "PTID,DX_bl,DX,AGE,PTGENDER\n007,CN,NL,71.5,Female\nNA,CN,lmci,80,Male\n9,AD,,66,Female\n",
    ],
)
def test_every_way_of_saving_reads_the_same(tmp_path, text):
    assert facts(read(tmp_path, text)) == EXPECTED


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_excels_encodings_read_the_same(tmp_path, encoding):
    visits = read(tmp_path, "subject\tdx\tsite\r\na\tCN\tZürich\r\nb\tAD\tMontréal\r\n", encoding)
    assert [visit.values["site"] for visit in visits] == ["Zürich", "Montréal"]


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("subject,date", ["2010-03-04T10:11:12", "2011/12/25"]),
        ("subject,date", ["04/03/2010", "25/12/2011"]),
        ("subject,date", ["3/4/10", "12/25/11"]),
        ("subject,date", ["04-Mar-2010", "25.12.2011"]),
        ("subject,date", ["20100304", '"Dec 25, 2011"']),
        ("RID,EXAMDATE", ["03/04/2010", "2011-12-25"]),
        ("RID,EXAMDATE", ["04/03/2010", "25/12/2011"]),
    ],
)
def test_a_date_is_read_where_the_table_or_cohort_settles_its_order(tmp_path, header, cells):
    (tmp_path / "p.csv").write_text(f"{header}\n1,{cells[0]}\n2,{cells[1]}\n3,-4\n")
    get_time = build_time_reader(table_at(tmp_path / "p.csv", aliases_with({})))
    days = [get_time(row_index).date for row_index in range(3)]
    assert days == [date(2010, 3, 4).toordinal(), date(2011, 12, 25).toordinal(), None]


def test_thousands_are_read_where_they_cannot_be_decimals():
    cells = ["1,200.5", "1.200,5", "1\xa0200,5", "1,200,300", "1 200", "1.200", "1,2,3"]
    assert list(map(as_number, cells)) == [1200.5] * 3 + [1200300, 1200, 1.2, None]


def test_ages_that_hide_a_person_are_read(tmp_path):
    visits = read(tmp_path, "subject,dx,age\na,CN,35-40\nb,CN,89+\nc,CN,>89\nd,CN,-4\n")
    assert [visit.values.get("age") for visit in visits] == [37.5, 89, 89, None]


def test_a_workbook_reads_as_it_shows(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    hidden = book.create_sheet()
    hidden.sheet_state = "hidden"
    hidden.append(["ID", "CDR"])
    hidden.append(["007", 2])
    sheet = book.create_sheet()
    rows = [[7, 0, 71.5, "F"], [], ["NA", 0.5, 80, "M"], [9, None, 66, "F"]]
    for row in [["Title"], ["ID", "CDR", "Age", "Sex"], *rows]:
        sheet.append(row)
    sheet["A3"].number_format = "000"
    book.save(tmp_path / "p.xlsx")
    assert facts(visits_in(tmp_path / "p.xlsx")) == EXPECTED


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("subject,diagnosis\na,CN\nb,FTD\n", r"p.csv, row 3: unknown diagnosis 'FTD'"),
        ("subject,cdr\na,0.7\n", "unknown CDR '0.7'"),
        ("subject,cdr\na,0,5\n", "row 2: more cells"),
        ("subject,cdr,age\na,0,old\n", "'old' is not a number"),
        ("subject,cdr,age\na,0,70\nb,0,999\n", "row 3: the age 999 is above 120"),
        ("subject,cdr,mmse\na,0,99\n", "row 2: the mmse 99 is above 30"),
        ("subject,cdr\n,0\n", "row 2: the subject is empty"),
        ("subject,cdr,CDR\na,0,1\n", "two columns"),
        ('subject,cdr\n"a,0\nb,1\n', "quote"),
        ("name,cdr\na,0\n", "no header row.*'name', 'cdr'.*data.columns"),
        ("subject,cdr,date\na,0,13/01/2010\nb,0,01/13/2010\n", "not written like the others"),
        ("subject,cdr\na,0\nb,0\na,1\n", "CN in .*row 2 but AD in .*row 4"),
    ],
)
def test_a_bad_table_is_refused_with_the_place(tmp_path, text, message):
    with pytest.raises(StudyError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize("member", ["notes.txt", "[Content_Types].xml"])
def test_a_zip_that_is_no_workbook_is_refused_by_name(tmp_path, member):
    with zipfile.ZipFile(tmp_path / "p.xlsx", "w") as archive:
        archive.writestr(member, "subject,cdr")
    with pytest.raises(StudyError, match=r"p\.xlsx: not an Excel workbook"):
        visits_in(tmp_path / "p.xlsx")


@given(st.text(st.characters(exclude_categories=["Cs", "Cc"]), min_size=1))
def test_text_survives_our_tables_and_is_never_a_formula(tmp_path_factory, text):
    path = tmp_path_factory.mktemp("tsv") / "t.tsv"
    values = [text, f"={text}", f"'@{text}"]
    write_tsv(path, [{"id": value} for value in values], ["id"])
    assert [row["id"] for row in read_tsv(path)] == values
    write_tsv(path, [{"id": value, "other": ""} for value in values], ["id", "other"])
    assert read_frame(path)["id"].tolist() == values
    for line in path.read_text("utf-8").split("\n"):
        if line.lstrip('"').startswith(tuple("=+-@")):
            assert line.startswith("-")
            assert float(line) <= 0


def test_a_negative_number_is_written_as_a_number_and_a_formula_as_text(tmp_path):
    cells = ["-1.5", "-4", "-.5e-3", "-1+2", "-", "-inf"]
    write_tsv(tmp_path / "t.tsv", [{"cell": cell} for cell in cells], ["cell"])
    lines = (tmp_path / "t.tsv").read_text().split()[1:]
    assert lines == ["-1.5", "-4", "-.5e-3", "'-1+2", "'-", "'-inf"]


@pytest.mark.parametrize(
    "rows",
    [
        'b,AD,"fell\nc,MCI,\nd,CN,\n',
        'b,AD,"fell\nc,MCI,"ok, seen"\nd,CN,\n',
        'b,AD,"fell, twice\nc,MCI,\nd,CN,height 5"\ne,CN,\n',
        'b,AD,"fell\n' + "c,MCI,\n" * 30_000,
        '"b,AD,',
    ],
    ids=["to the end", "to a quoted cell", "to a second stray quote", "long", "last row"],
)
def test_an_unclosed_quote_in_any_column_is_refused_by_line(tmp_path, rows):
    with pytest.raises(StudyError, match=r"p.csv, line 3: a quote in .*b,AD.* is not closed"):
        read(tmp_path, "subject,dx,notes\na,CN,\n" + rows)


@pytest.mark.parametrize(
    "note", ['"seen twice, stable,\nno change"', '"a ""b""\n\nc, d" ', '5" tall', '"Bob" called']
)
def test_line_breaks_and_quotes_within_an_unused_cell_are_read(tmp_path, note):
    visits = read(tmp_path, f"subject,notes,dx\na,{note},CN\nb,,AD\n")
    assert [(v.subject, v.values[LABEL]) for v in visits] == [("a", "CN"), ("b", "AD")]


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ("CDR (memory),CDR (global),x", r"'CDR \(memory\)' and 'CDR \(global\)', could be the cdr"),
        ("CDR (memory),CDGLOBAL,x", r"'CDR \(memory\)' and 'CDGLOBAL'.*data.columns: {cdr: "),
        ("cdr,Age (at onset),Age (at scan)", r"'Age \(at onset\)' and 'Age \(at scan\)'"),
        ("cdr,Date (visit),Date (entered)", r"'Date \(visit\)' and 'Date \(entered\)'"),
    ],
)
def test_columns_that_fit_a_role_equally_are_refused_by_name(tmp_path, header, message):
    with pytest.raises(StudyError, match=message):
        read(tmp_path, f"subject,{header}\na,0,1,1\n")


@pytest.mark.realdata
def test_the_oasis_tables_as_downloaded(real_data):
    first = visits_in(real_data / "oasis-tables/oasis_cross-sectional.csv")
    assert (len(first), len({visit.subject for visit in first})) == (436, 416)
    assert [visit.session for visit in first if visit.subject == "OAS1_0061"] == ["MR1", "MR2"]
    assert Counter(v.values[LABEL] for v in first) == {
        "CN": 135,
        "MCI": 70,
        "AD": 30,
        "": 201,
    }

    second = visits_in(real_data / "oasis-tables/oasis_longitudinal.csv")
    labels = {(visit.subject, visit.values[LABEL]) for visit in second}
    classes_each = Counter(subject for subject, _ in labels)
    assert (len(classes_each), sum(n > 1 for n in classes_each.values())) == (150, 31)
