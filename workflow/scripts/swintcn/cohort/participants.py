"""Turning a table's rows into visits: decoded, dated, and labelled with the study's classes."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache, cached_property, partial

from swintcn.cohort.classes import Classes
from swintcn.cohort.columns import TIME_ROLES, Table
from swintcn.cohort.conventions import UNCLASSED, recognise
from swintcn.cohort.dates import (
    YEAR,
    BirthDate,
    day_of,
    format_day,
    infer_month_first,
    parse_birth_date,
    read_dates,
)
from swintcn.cohort.entry import EXTRA
from swintcn.cohort.identifiers import ids_in_row, match_key, visit_code
from swintcn.cohort.missing_codes import find_missing_codes, is_uds_missing_code
from swintcn.cohort.tables import Row, as_number, strip_zero_fraction
from swintcn.cohort.visits import LABEL, Visit, When
from swintcn.errors import StudyError

DAYS_IN = {"years": YEAR, "days": 1, "months": YEAR / 12}
# A kind of label, best first, and its columns: ADNI fills one of three, by phase. A group describes
# the whole follow-up (OASIS-2's "Converted") and not the visit.
LABEL_COLUMNS = {
    "diagnosis": ("diagnosis", "dxcurren", "dxchange"),
    "cdr": ("cdr",),
    "group": ("group",),
    "enrolment": ("enrolment",),
}
SEXES = {"M": "M", "MALE": "M", "MAN": "M", "F": "F", "FEMALE": "F", "WOMAN": "F"}
# Above these a value is a code for "unknown", or in another unit.
MOST = {"age": 120, "entry_age": 120, "mmse": 30}
CENSORED_AGE = "censored_age"  # in `Visit.values`, the cell of an age such as >89
_UNKNOWN_SEX_CODE = re.compile(r"-\d+|8+|9+")


def has_labels(table: Table, kind: str) -> bool:
    return any(map(table.has, LABEL_COLUMNS[kind]))


def list_used_roles(table: Table, label: str | None) -> list[str]:
    """Return the roles of `table` without those of other kinds of label than `label`."""
    unused = {role for kind, roles in LABEL_COLUMNS.items() if kind != label for role in roles}
    return [role for role in table.columns if role not in unused | {"path", "slice"}]


def normalise_sex(cell: str) -> str:
    """Return M or F for a word, an integer for a numeric code, and "" for a missing-value code."""
    code = strip_zero_fraction(cell).upper()
    return "" if _UNKNOWN_SEX_CODE.fullmatch(code) else SEXES.get(code, code)


class VisitReader:
    """Decodes each distinct cell of a table once, and builds visits for selected rows."""

    def __init__(self, table: Table, label: str | None, classes: Classes, timed: bool) -> None:
        """`label` is the kind to take from `table`. Unless `timed`, nothing depends on its times,
        and those that cannot be read are done without."""
        self._table, self._label, self._classes = table, label, classes
        table.check_unambiguous(r for r in list_used_roles(table, label) if r not in TIME_ROLES)
        try:
            self._get_time = build_time_reader(table)
        except StudyError:
            if timed:
                raise
            self._get_time = lambda row_index: When()
        decoders: dict[str, Callable[[Row], str | float | None]] = {
            "entry_age": partial(_measure, table, column="entry_age"),
            "age": partial(_measure, table, column="age"),
            "mmse": partial(_measure, table, column="mmse"),
            "sex": lambda row: normalise_sex(_decoded(table, row, "sex")) or None,
            "site": lambda row: row.known("site") or None,
            "site_id": lambda row: row.known("site_id") or None,
        }
        self._values = {
            role: {row.cells[role]: decode(row) for row in table.iter_distinct_rows(role)}
            for role, decode in decoders.items()
            if table.has(role)
        }
        self._missing_codes = {
            role: find_missing_codes(table, role)
            for role in table.columns
            if role.startswith(EXTRA)
        }
        self._age_name = "entry_age" if _age_stands_still(table, self._get_time) else "age"
        self._labels: dict[tuple[str, ...], str] = {}

    @cached_property
    def _birth_dates(self) -> dict[str, BirthDate | None]:
        cells = [row.known("birth") for row in self._table.iter_distinct_rows("birth")]
        month_first = infer_month_first(cells)
        if month_first is None and self._table.convention.month_first:
            month_first = True
        return {cell: parse_birth_date(cell, month_first) for cell in cells}

    def read_visits(self, row_indices: Iterable[int]) -> list[Visit]:
        """Return the visits of `row_indices`. Raises StudyError if two of them conflict."""
        visits = list(map(self.read_visit, row_indices))
        _check_agree(visits)
        return visits

    def read_visit(self, row_index: int) -> Visit:
        row = self._table.get_row(row_index)
        subject, session = ids_in_row(row)
        values: dict[str, str | float] = {}
        for role, decoded in self._values.items():
            if (value := decoded[row.cells[role]]) is not None:
                values[self._age_name if role == "age" else role] = value
        if (age := row.cells.get("age", "")) != age.strip("+>"):
            values[CENSORED_AGE] = age
        if self._label:
            key = tuple(row.cells.get(role, "") for role in LABEL_COLUMNS[self._label])
            if key not in self._labels:
                self._labels[key] = _label(self._table, row, self._label, self._classes)
            values[LABEL] = self._labels[key]
        # Only in the public cohorts are -1 and -4 sure to be no measurements.
        decode = partial(_decoded, self._table) if self._table.convention.name else Row.text
        for role, codes in self._missing_codes.items():
            if row.cells[role] not in codes and (cell := decode(row, role)):
                values[role] = cell
        return Visit(
            subject,
            values,
            session or row.known("viscode"),
            self._get_time(row_index),
            image_in(row),
            row.place,
            str(self._table.path),
            self._birth_dates.get(row.cells.get("birth", "")),
            has_enrolment_label=self._label == "enrolment",
            dates_scan=self._table.is_sessions_file,
        )


def image_in(row: Row) -> str:
    return re.sub(r"^[Ii]|\.0$", "", cell) if (cell := row.known("image")) else ""


def build_time_reader(table: Table) -> Callable[[int], When]:
    """Validate the times of `table`, and return a function from a row's index to its time."""
    unit = next(filter(table.has, DAYS_IN), "days")
    table.check_unambiguous(["date", unit])
    dates = read_dates(table.iter_distinct_rows("date"), table.convention.month_first)
    elapsed = {row.cells[unit]: row.number(unit) for row in table.iter_distinct_rows(unit)}
    roles = list(filter(table.has, ["subject", "session", *TIME_ROLES]))

    def get_time(row_index: int) -> When:
        row = table.get_row(row_index, roles)
        date = dates.get(row.cells.get("date", ""))
        if row.known("visityr"):
            fields = (row.known(role) for role in ("visityr", "visitmo", "visitday"))
            date = day_of("-".join(map(strip_zero_fraction, fields)))
        if (passed := elapsed.get(row.cells.get(unit, ""))) is not None:
            return When(date, passed * DAYS_IN[unit])
        named = recognise(row.text("session")) or recognise(row.text("subject"))
        return When(date, float(named.day) if named and named.day else None)

    return get_time


def _age_stands_still(table: Table, get_time: Callable[[int], When]) -> bool:
    """As in ADNIMERGE, whose every row repeats the age at baseline."""
    if not table.has("age"):
        return False
    ages = table.columns["age"]
    known_ages = {row.known("age") for row in table.iter_distinct_rows("age")} - {""}
    first_indices: dict[str, int] = {}
    get_first_time = cache(get_time)
    is_long_span = bool(table.headers & {"yearsbl", "dxbl"})
    for row_index, subject in enumerate(table.columns["subject"]):
        if ages[row_index] not in known_ages:
            continue
        first_index = first_indices.setdefault(subject, row_index)
        if ages[first_index] != ages[row_index]:
            return False
        if not is_long_span and first_index != row_index:
            is_long_span = abs(get_time(row_index).since(get_first_time(first_index)) or 0) > YEAR
    return is_long_span


def _decoded(table: Table, row: Row, column: str) -> str:
    cell, header = row.known(column), table.header.get_folded(column)
    if is_uds_missing_code(table.convention, header, cell):
        return ""
    return table.convention.codes.get(header, {}).get(strip_zero_fraction(cell), cell)


def _label(table: Table, row: Row, kind: str, classes: Classes) -> str:
    if kind == "cdr":
        cdr = _measure(table, row, kind)
        return "" if cdr is None else classes.label(cdr, row.place)
    column = next(filter(row.known, LABEL_COLUMNS[kind]), kind)
    # A code that the study's own classes list means what they say.
    text = row.text(column) if classes.knows(row.text(column)) else _decoded(table, row, column)
    if not text or (text in UNCLASSED and table.convention.name and not classes.knows(text)):
        return ""
    return classes.label(text, row.place)


def _measure(table: Table, row: Row, column: str) -> float | None:
    # To hide who is who, ages are given as 35-40, 89+ or >89.
    cell = _decoded(table, row, column).strip("+> ")
    ends = re.split(r"(?<=\d) ?[-\u2013] ?(?=\d)", cell) if "age" in column else [cell]
    if not cell:
        return None
    numbers = [number for end in ends if (number := as_number(end)) is not None]
    if len(numbers) != len(ends) or len(ends) > 2:
        raise StudyError(f"{row.place}: the {column} '{row.cells[column]}' is not a number.")
    value = sum(numbers) / len(numbers)
    if value > MOST.get(column, math.inf):
        raise StudyError(
            f"{row.place}: the {column} {value:g} is above {MOST[column]}. If it stands for "
            "unknown, leave the cell empty."
        )
    return None if value < 0 else value


def _check_agree(visits: Sequence[Visit]) -> None:
    """Of rows that nothing tells apart. Dated rows are compared when a scan is matched to them."""
    first: dict[tuple[str, ...], tuple[str | float, str]] = {}
    for visit in (visit for visit in visits if not visit.when):
        occasion = match_key(visit.subject), visit_code(visit.session), visit.image
        birth = {"date of birth": format_day(visit.birth.day)} if visit.birth else {}
        for name, value in (item for item in {**visit.values, **birth}.items() if item[1] != ""):
            earlier, place = first.setdefault((*occasion, name), (value, visit.place))
            if earlier != value:
                raise StudyError(
                    f"Conflicting rows for {visit.subject} {visit.session}".rstrip()
                    + f": the {name} is {earlier} in {place} but {value} in {visit.place}. "
                    "Mend one, or tell them apart with a session or date column."
                )
