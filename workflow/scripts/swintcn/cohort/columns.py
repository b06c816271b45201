"""The columns that participants' tables may have, and finding and reading those tables."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from swintcn.cohort.conventions import Convention, convention_of_table, recognise
from swintcn.cohort.entry import EXTRA
from swintcn.cohort.headers import Aliases, fold_header, fold_text
from swintcn.cohort.identifiers import ID_ALIASES
from swintcn.cohort.tables import ColumnTable, NoHeaderError, read_columns
from swintcn.errors import StudyError, name_some
from swintcn.records import values_of

TABLE_SUFFIXES = {".csv", ".tsv", ".txt", ".xlsx"}
MAX_TABLES = 2000  # in a folder
# What a table says which scan or visit it means by. `data.columns` adds to these headers.
KEYS: Aliases = ID_ALIASES | {
    "image": ["imagedataid", "imageid", "imageuid"],
    "date": [
        *("date", "examdate", "examinationdate", "acqdate", "acqtime"),
        *("scandate", "visitdate", "visdate", "studydate"),
    ],
    "years": ["years", "yearsbl"],
    "days": ["days", "mrdelay", "dayssincebaseline", "daystovisit"],
    "months": ["months", "monthbl", "month"],
}
# `data.columns` replaces these.
FACTS: Aliases = {
    "diagnosis": ["diagnosis", "dx", "naccudsd"],
    "cdr": ["cdr", "cdglobal", "cdrglobal", "cdrglob", "cdrtot"],
    "group": ["dxgroup", "group", "label", "class"],
    "age": ["age", "ageatvisit", "ageatscan", "naccage"],
    "entry_age": ["agebl", "ageatentry", "agesc", "agebaseline", "ageatbaseline"],
    "birth": ["ptdob", "dateofbirth", "birthdate", "ptdobyy", "birthyr", "birthyear"],
    "sex": ["sex", "gender", "mf", "ptgender", "naccsex"],
    "site": ["site", "centre", "center", "naccadc"],
    "mmse": ["mmse", "mmscore", "mms", "naccmmse"],
}
# Cohorts' own, which stand in for the column in the key.
STAND_INS: Mapping[str, Aliases] = {
    "session": {"viscode": ["viscode"]},
    "date": {"visityr": ["visityr"], "visitmo": ["visitmo"], "visitday": ["visitday"]},
    "diagnosis": {"dxcurren": ["dxcurren"], "dxchange": ["dxchange"]},
    "group": {
        "enrolment": [
            *("dxbl", "diagnosisbl", "diagnosissc", "researchgroup"),
            *("dxbaseline", "diagnosisbaseline", "baselinediagnosis"),
        ]
    },
    "site": {"site_id": ["siteid"]},
}
TIME_ROLES = ("date", "years", "days", "months", "visityr", "visitmo", "visitday")
ADVICE = "Name the column of subject IDs in data.columns, such as {subject: MRID}."


@dataclass(frozen=True)
class Table(ColumnTable):
    """A table with a column of subjects."""

    @cached_property
    def headers(self) -> set[str]:
        return set(map(fold_header, self.header.cells))

    @cached_property
    def convention(self) -> Convention:
        return convention_of_table(self.headers)

    @property
    def has_times(self) -> bool:
        return any(map(self.has, TIME_ROLES))

    @cached_property
    def is_sessions_file(self) -> bool:
        """Whether it is a BIDS subject's list of sessions."""
        return self.path.match("sub-*_sessions.tsv")

    def describe(self) -> str:
        return f"{self.path} has the columns {name_some(self.header.cells, 20)}"


def aliases_with(named: Mapping[str, str], extra: Sequence[str] = ()) -> Aliases:
    """`named` gives the user's own header for a column, and `extra` more headers to read."""
    aliases = {**KEYS, **FACTS} | {EXTRA + header: [fold_text(header)] for header in extra}
    for column, own in STAND_INS.items():
        aliases |= {} if column in named else own
    for column, header in named.items():
        aliases[column] = [fold_text(header), *KEYS.get(column, [])]
    return aliases


def read_tables(
    places: Sequence[Path], aliases: Aliases, max_rows: int | None = None
) -> list[Table]:
    """Each place is a table, or a folder in which any file with a column of subjects is one."""
    tables = []
    for place in places:
        found = (
            list(tables_in(place, aliases, max_rows))
            if place.is_dir()
            else [table_at(place, aliases, max_rows=max_rows)]
        )
        if not found:
            files = name_some(path.name for path in _table_files(place)) or "no table"
            raise StudyError(f"{place} holds {files}; none has a column of subjects. {ADVICE}")
        tables += found
    return tables


def tables_in(folder: Path, aliases: Aliases, max_rows: int | None = None) -> Iterator[Table]:
    for path in _table_files(folder):
        with suppress(NoHeaderError):
            yield table_at(path, aliases, max_rows=max_rows)


def table_at(path: Path, aliases: Aliases, subject: str = "", max_rows: int | None = None) -> Table:
    """With `subject`, the table lists that one's sessions."""
    required = ["session" if subject else "subject"]
    table = Table(**values_of(read_columns(path, aliases, required, ADVICE, max_rows)))
    if subject:
        table.columns["subject"] = [subject] * len(table.line_numbers)
        table.header.candidates.pop("subject", None)
    if table.has("group") and recognise(table.columns["group"][0]):
        # The label of a session, as in an export from XNAT.
        return _rename_role(table, "group", "session")
    if table.has("group") and "imagedataid" in table.headers:
        # The archive's list of images repeats the group at enrolment for every visit.
        return _rename_role(table, "group", "enrolment")
    return table


def _rename_role(table: Table, old_role: str, new_role: str) -> Table:
    """Drop `old_role`. Its column becomes `new_role`, unless the table has that already."""
    columns, candidates = dict(table.columns), dict(table.header.candidates)
    columns.setdefault(new_role, columns.pop(old_role))
    candidates.setdefault(new_role, candidates.pop(old_role))
    return replace(table, columns=columns, header=replace(table.header, candidates=candidates))


def _table_files(folder: Path) -> list[Path]:
    files = sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in TABLE_SUFFIXES
        and path.is_file()
        # Hidden files, and Excel's lock on an open workbook.
        and not any(part.startswith((".", "~$")) for part in path.relative_to(folder).parts)
    )
    if len(files) > MAX_TABLES:
        raise StudyError(f"{folder} holds more than {MAX_TABLES} tables. List those to use.")
    return files
