"""Reading CSV, TSV and xlsx tables as people save them."""

import csv
import io
import re
import zipfile
import zlib
from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from swintcn.cohort.entry import EXTRA
from swintcn.cohort.headers import Aliases, Header, fold_text, parse_header
from swintcn.errors import StudyError, name_some
from swintcn.files import unquote

MAX_TABLE_MB = 200
HEADER_SEARCH_ROWS = 30
SEPARATORS = "\t,;|"
MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "."}
# ADNI, AIBL and NACC write a missing value so.
MISSING_CODE = re.compile(r"-[14]([.,]0*)?")

NumberedCells = tuple[int, list[str]]


class NoHeaderError(StudyError):
    """The file may be no table of ours, which in a folder of tables is no fault."""


class NoRowsError(StudyError):
    """The table has only its header."""


class UnclosedQuoteError(StudyError):
    """A quoted cell runs on into the following rows."""


@dataclass(frozen=True)
class Row:
    path: Path
    line: int
    cells: dict[str, str]

    @property
    def place(self) -> str:
        return f"{self.path}, row {self.line}"

    def required(self, column: str) -> str:
        if not self.cells[column]:
            raise StudyError(f"{self.place}: the {column} is empty.")
        return self.cells[column]

    def text(self, column: str) -> str:
        """The cell, or "" where the column is absent or the cell says that it is missing."""
        cell = self.cells.get(column, "")
        return "" if cell.casefold() in MISSING else cell

    def known(self, column: str) -> str:
        """As `text`, for a column in which a negative number can only be a code for unknown."""
        cell = self.text(column)
        return "" if MISSING_CODE.fullmatch(cell) else cell

    def number(self, column: str) -> float | None:
        if not (cell := self.text(column)):
            return None
        if (number := as_number(cell)) is None:
            raise StudyError(f"{self.place}: the {column} '{cell}' is not a number.")
        return number


@dataclass(frozen=True)
class ColumnTable:
    """A table stored by column, which takes a pointer per cell and not a dictionary per row."""

    path: Path
    header: Header
    line_numbers: Sequence[int]
    columns: dict[str, list[str]]  # by role

    def has(self, role: str) -> bool:
        return role in self.columns

    def get_row(self, row_index: int, roles: Iterable[str] | None = None) -> Row:
        """Return the cells of those `roles` that the table has; by default, of all."""
        roles = self.columns if roles is None else filter(self.has, roles)
        cells = {role: self.columns[role][row_index] for role in roles}
        return Row(self.path, self.line_numbers[row_index], cells)

    def iter_distinct_rows(self, role: str) -> Iterator[Row]:
        """Yield the first row with each distinct cell of `role`, holding only that cell."""
        seen: set[str] = set()
        for cell, line_number in zip(self.columns.get(role, []), self.line_numbers, strict=False):
            if cell not in seen:
                seen.add(cell)
                yield Row(self.path, line_number, {role: cell})

    def check_unambiguous(self, roles: Iterable[str]) -> None:
        """Raise StudyError if several columns fit one of `roles` equally well."""
        problems, example = [], ""
        for role in roles:
            cells = [self.header.cells[index] for index in self.header.candidates.get(role, [])]
            if len(cells) < 2:
                continue
            count = "two" if len(cells) == 2 else len(cells)
            names = " and ".join(f"'{cell}'" for cell in cells)
            problems.append(f"{count} columns, {names}, could be the {role.removeprefix(EXTRA)}")
            if len(set(map(fold_text, cells))) == len(cells) and not example:
                example = (
                    f", or give the whole header, such as '{cells[-1]}', in the config"
                    if role.startswith(EXTRA)
                    else f", or select one, as in data.columns: {{{role}: '{cells[-1]}'}}"
                )
        if problems:
            raise StudyError(f"{self.path}: {'; '.join(problems)}. Rename the others{example}.")


def as_number(cell: str) -> float | None:
    cell = cell.replace("\N{MINUS SIGN}", "-")
    # Thousands are told from decimals by a second kind of mark, by a repeat, or by being a space.
    grouped = re.fullmatch(r"-?\d{1,3}([.,\s'])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?", cell)
    if grouped and (grouped[2] or grouped[3] or grouped[1] not in ".,"):
        cell = cell.replace(grouped[1], "")
    is_number = re.fullmatch(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d\d?)?", cell)
    return float(cell.replace(",", ".")) if is_number else None


def strip_zero_fraction(cell: str) -> str:
    """Return "1" for "1.0" or "1,00", as exports write integer codes; other text is unchanged."""
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", cell)


def read_table(
    path: Path, aliases: Aliases, required: Sequence[str], advice: str = ""
) -> list[Row]:
    """The rows below the first line that names all the `required` columns."""
    table = read_columns(path, aliases, required, advice)
    table.check_unambiguous(table.columns)
    return list(map(table.get_row, range(len(table.line_numbers))))


def read_columns(
    path: Path,
    aliases: Aliases,
    required: Sequence[str],
    advice: str = "",
    max_rows: int | None = None,
) -> ColumnTable:
    """Read the columns that `aliases` name, below the first line with all the `required` roles.

    The caller runs `check_unambiguous` on the roles that it uses. `advice` ends the message of
    NoHeaderError, and `max_rows` limits the rows that are read.
    """
    widest: list[str] = []
    if not path.is_file():
        raise StudyError(f"{path}: no such file.")
    if path.stat().st_size > MAX_TABLE_MB * 2**20:
        raise StudyError(f"{path}: tables are limited to {MAX_TABLE_MB} MB.")
    quote_error = None
    try:
        for records in _sheets(path) if path.suffix.lower() == ".xlsx" else _splittings(path):
            header = None
            try:
                for _, cells in islice(records, HEADER_SEARCH_ROWS):
                    if (parsed := parse_header(cells, aliases)).candidates.keys() >= set(required):
                        header = parsed
                        break
                    widest = max(widest, list(filter(None, cells)), key=len)
            except UnclosedQuoteError as error:
                # The separator may be the wrong one, or the file no table.
                quote_error = quote_error or error
            if header:
                return _collect_columns(path, header, records, max_rows)
    except (zipfile.BadZipFile, zlib.error, SyntaxError, PermissionError) as error:
        raise StudyError(f"{path}: cannot be read as a table ({error}).") from None
    if quote_error:
        raise NoHeaderError(str(quote_error))
    found = name_some((ascii(cell[:30]) for cell in widest), 20) or "nothing"
    raise NoHeaderError(
        f"{path}: found no header row with the columns {' and '.join(required)}. "
        f"Its widest line has {found}. {advice}".rstrip()
    )


def _splittings(path: Path) -> Iterator[Iterator[NumberedCells]]:
    from bs4 import UnicodeDammit

    # A byte order mark decides first, as in Excel's "Unicode Text".
    decoded = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "windows-1252"])
    text = decoded.unicode_markup or ""
    # With a blank line at the end, a quote that opens in the last row spans lines too.
    lines = io.StringIO(f"{text}\n\n", None).readlines()
    # The separator that splits the opening lines most is tried first.
    for separator in sorted(SEPARATORS, key=text[:4096].count, reverse=True):
        yield _parse_records(path, lines, separator)


def _parse_records(path: Path, lines: list[str], separator: str) -> Iterator[NumberedCells]:
    """Yield each record's first line number and stripped cells."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line_count = 0
    try:
        for cells in reader:
            is_multiline = reader.line_num > line_count + 1
            if is_multiline and _has_unclosed_quote(
                lines[line_count : reader.line_num], separator, len(cells)
            ):
                break
            yield line_count + 1, list(map(str.strip, cells))
            line_count = reader.line_num
        else:
            return
    except csv.Error as error:  # a cell is longer than csv.field_size_limit
        if reader.line_num == line_count + 1:
            raise StudyError(f"{path}, line {reader.line_num}: not a table ({error}).") from None
    raise UnclosedQuoteError(
        f"{path}, line {line_count + 1}: a quote in {lines[line_count].strip()[:80]!r} is not "
        "closed, so the following rows would be read as one cell. Close or remove it."
    )


def _has_unclosed_quote(record_lines: list[str], separator: str, cell_count: int) -> bool:
    """Distinguish a stray quote from a cell with line breaks, in a record of several lines."""
    padding = re.escape(separator)
    unpadded = (re.sub(rf'" +(?={padding}|$)', '"', line) for line in record_lines)
    try:
        list(csv.reader(unpadded, delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        return True
    # A second stray quote closes the first. Each line is then a complete row by itself.
    first, *others = (line.count(separator) for line in record_lines if line.strip())
    return len(set(others)) == 1 and first >= others[0] >= max(cell_count - 1, 1)


def _sheets(path: Path) -> Iterator[Iterator[NumberedCells]]:
    import openpyxl

    content = io.BytesIO(path.read_bytes())
    try:
        book = openpyxl.load_workbook(content, read_only=True, data_only=True)
    except (KeyError, OSError, SyntaxError, TypeError, ValueError) as error:  # a zip of other parts
        raise StudyError(f"{path}: not an Excel workbook ({error}).") from None
    for sheet in (sheet for sheet in book.worksheets if sheet.sheet_state == "visible"):
        yield enumerate(([_shown(cell) for cell in row] for row in sheet.iter_rows()), start=1)


def _shown(cell: Any) -> str:
    """A cell as the spreadsheet shows it: the number 7 in the format 000 is the ID 007."""
    text = "" if cell.value is None else str(cell.value).strip().removesuffix(" 00:00:00")
    padded = text.isdigit() and set(cell.number_format) == {"0"}
    return text.zfill(len(cell.number_format)) if padded else text


def _collect_columns(
    path: Path, header: Header, records: Iterator[NumberedCells], max_rows: int | None
) -> ColumnTable:
    by_index: dict[int, list[str]] = {indices[0]: [] for indices in header.candidates.values()}
    line_numbers, width = array("L"), len(header.cells)
    # Equal cells share one string, and are validated once.
    cleaned: dict[str, str] = {}
    for line_number, cells in records:
        if not any(cells) or cells == header.cells:
            continue
        if len(cells) != width:
            if any(cells[width:]):
                raise StudyError(
                    f"{path}, row {line_number}: more cells than the header has. "
                    "Quote any cell that holds the separator, such as a decimal comma."
                )
            cells += [""] * (width - len(cells))
        for index, column in by_index.items():
            if (cell := cleaned.get(cells[index])) is None:
                if "\n" in cells[index]:
                    raise StudyError(
                        f"{path}, row {line_number}: the cell of '{header.cells[index]}' spans "
                        "lines. Remove the line break, or close the quote."
                    )
                cell = cleaned[cells[index]] = unquote(cells[index])
            column.append(cell)
        line_numbers.append(line_number)
        if len(line_numbers) == max_rows:
            break
    if not line_numbers:
        raise NoRowsError(f"{path}: there are no rows below the header.")
    columns = {role: by_index[indices[0]] for role, indices in header.candidates.items()}
    return ColumnTable(path, header, line_numbers, columns)
