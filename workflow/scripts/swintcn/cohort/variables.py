"""The columns that a study names as features, to adjust for, or as its target."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from swintcn.cohort.columns import FACTS, KEYS, STAND_INS, Table
from swintcn.cohort.entry import EXTRA, HEAD_SIZE, Entry
from swintcn.cohort.headers import fold_text
from swintcn.cohort.participants import LABEL_COLUMNS
from swintcn.cohort.tables import as_number
from swintcn.errors import StudyError, name_some

# Those that every scan has a value of its own for, by any of their headers.
BUILT_IN = {header: name for name in ("age", "sex", "site", "mmse") for header in FACTS[name]}
BUILT_IN |= {"siteid": "site", "cohort": "cohort", "headsize": HEAD_SIZE}
# Tests that clinicians make their diagnoses by, as parts of names.
DIAGNOSTIC = ("mmse", "moca", "cdr", "cdglobal", "adas", "faq", "ravlt", "ldeltotal", "limmtotal")
MAX_COLUMNS, MAX_LEVELS = 2000, 200
_COMPARISON = re.compile(r"^(?:[<>]=?|[\u2264\u2265]) ?")


def canonical(name: str) -> str:
    return BUILT_IN.get(fold_text(name), name)


def from_tables(names: Sequence[str]) -> list[str]:
    return [name for name in names if name not in BUILT_IN.values()]


def is_diagnostic(name: str) -> bool:
    return any(part in fold_text(name) for part in DIAGNOSTIC)


def expand(names: Sequence[str], tables: Sequence[Table]) -> list[str]:
    """A * stands for any text, but never reaches an ID, a time or a label."""
    labels = (header for kind in ("diagnosis", "cdr", "group") for header in FACTS[kind])
    stand_ins = (header for own in STAND_INS.values() for one in own.values() for header in one)
    barred = {*labels, *stand_ins, *(header for own in KEYS.values() for header in own)}
    roles = [*KEYS, *(role for kind in LABEL_COLUMNS.values() for role in kind)]
    barred |= {fold_text(table.header.get_cell(role)) for table in tables for role in roles}
    headers = [cell for table in tables for cell in table.header.cells]
    free = [header for header in headers if fold_text(header) not in {"", "path", "slice", *barred}]
    found: dict[str, str] = {}
    for name in names:
        matches = [h for h in free if fnmatchcase(h.casefold(), name.casefold())]
        if "*" in name and not matches:
            raise StudyError(f"No column matches '{name}'. The tables have {name_some(free, 20)}.")
        for one in map(canonical, matches if "*" in name else [name]):
            found.setdefault(fold_text(one), one)
    if len(found) > MAX_COLUMNS:
        raise StudyError(f"{len(found):,} columns are named, and the limit is {MAX_COLUMNS:,}.")
    return list(found.values())


def check_not_the_label(names: Sequence[str], table: Table, kind: str) -> None:
    labels = {table.header.get_cell(role) for role in (*LABEL_COLUMNS[kind], "enrolment")} - {""}
    if given := [name for name in names if table.header.get_cell(EXTRA + name) in labels]:
        raise StudyError(
            f"The label comes from '{given[0]}' in {table.path}, so it cannot be among `features` "
            "or `adjust_for`: the model would be given the answer."
        )


def parse_censored(cell: str) -> str | None:
    """Return the limit of a censored number, such as "1700" for ">1700"; None for other text."""
    limit = _COMPARISON.sub("", cell)
    return limit if limit != cell and as_number(limit) is not None else None


def replace_censored(entries: Sequence[Entry]) -> list[Entry]:
    """Replace censored numbers by their limits, and record them in `Entry.censored`.

    In a column without any plain number, cells such as <65 and >65 are categories and stay.
    """
    cells = {(name, cell) for entry in entries for name, cell in entry.columns.items()}
    numeric_names = {name for name, cell in cells if as_number(cell) is not None}
    limits = {
        (name, cell): limit
        for name, cell in cells
        if name in numeric_names and (limit := parse_censored(cell))
    }

    def replace_cells(entry: Entry) -> Entry:
        censored = {name: cell for name, cell in entry.columns.items() if (name, cell) in limits}
        columns = entry.columns | {name: limits[name, cell] for name, cell in censored.items()}
        return replace(entry, columns=columns, censored=entry.censored | censored)

    return list(map(replace_cells, entries)) if limits else list(entries)


def normalise_numbers(entries: Sequence[Entry]) -> list[Entry]:
    """Write the cells of numeric columns with a decimal point and no other marks: -1,5 as -1.5."""
    cells = {(name, cell) for entry in entries for name, cell in entry.columns.items() if cell}
    text_names = {name for name, cell in cells if as_number(cell) is None}
    numbers = {
        (name, cell): str(as_number(cell))
        for name, cell in cells
        if name not in text_names and not re.fullmatch(r"-?\d*\.?\d*([eE][+-]?\d+)?", cell)
    }
    return [
        replace(
            entry, columns={n: numbers.get((n, cell), cell) for n, cell in entry.columns.items()}
        )
        for entry in entries
    ]


def check_values(names: Sequence[str], entries: Sequence[Entry], headers: Sequence[str]) -> None:
    """Each column must be numbers or categories, and not a mixture."""
    values = [entry.values() for entry in entries]
    for name in (name for name in names if name not in (HEAD_SIZE, "cohort")):
        cells = Counter(own[name] for own in values if own.get(name))
        if not cells:
            found = name_some(headers, 20) or "no columns"
            raise StudyError(f"No scan has a value of '{name}'. The tables have {found}.")
        with_commas = [cell for cell in cells if re.fullmatch(r"-?\d+,\d+", cell)]
        if with_commas and all(re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", c) for c in with_commas):
            raise StudyError(
                f"The column '{name}' holds '{with_commas[0]}', whose comma could mark thousands "
                "or decimals. Write its numbers without commas."
            )
        text = [cell for cell in cells if as_number(cell) is None]
        negatives = [cell for cell in text if re.fullmatch(r"\([\d.,]+\)|[\d.,]+-", cell)]
        if name != "site" and negatives and len(text) == len(negatives) < len(cells):
            raise StudyError(
                f"The column '{name}' holds numbers, but also '{negatives[0]}'. If that is a "
                "negative number, write it with a leading minus sign."
            )
        if name != "site" and text and len(cells) - len(text) > max(len(text), 5):
            raise StudyError(
                f"The column '{name}' holds numbers, but also {name_some(map(repr, text), 3)}. "
                "If that stands for unknown, leave those cells empty."
            )
        if len(text) > MAX_LEVELS:
            raise StudyError(f"The column '{name}' has over {MAX_LEVELS} categories. Is it an ID?")
