"""The values of a table's columns that new scans must come with."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from swintcn.atomic import PathLike
from swintcn.cohort.headers import fold_text
from swintcn.cohort.new_scans import read_scan_values
from swintcn.cohort.participants import MOST, normalise_sex
from swintcn.cohort.tables import MISSING, as_number
from swintcn.cohort.variables import canonical, parse_censored
from swintcn.errors import StudyError, name_some
from swintcn.models.coding import ALWAYS_CATEGORIES, Coding
from swintcn.prediction.bundle import Bundle

# A table with a row for each scan; or by column, a value for each scan.
Given = PathLike | Mapping[str, Sequence[object] | object] | None


def scan_values(
    given: Given, age: object, scans: Mapping[Path, str], bundle: Bundle
) -> list[dict[str, str]]:
    """For each scan, which `scans` lists with its label: its age, and what the model needs."""
    names = {fold_text(name): name for name in ["age", *bundle.facts.columns]}
    lists: Mapping[str, object]
    if isinstance(given, PathLike):
        needed = [name for name in bundle.facts.columns if name != "age" or age is None]
        lists = read_scan_values(Path(given), scans, needed)
    else:
        lists = given or {}
    columns = {}
    for name, values in ({**lists} | ({} if age is None else {"age": age})).items():
        if (own := names.get(fold_text(canonical(name)))) is None:
            raise StudyError(
                f"The model reads no column '{name}', only {name_some(names.values())}."
            )
        columns[own] = [_cell(own, value) for value in np.atleast_1d(np.array(values, object))]
        if len(columns[own]) != len(scans):
            raise StudyError(
                f"{len(columns[own])} {own}(s) for {len(scans)} scan(s). Give one each, in order."
            )
    if absent := [name for name in bundle.facts.columns if name not in columns]:
        raise StudyError(
            f"The model needs {name_some(absent, 20)} for each scan. Give --column NAME=VALUE, "
            "with NA for a value that is unknown, or --columns TABLE."
        )
    for coding in [Coding({"age": None}), *(bundle.codings() if bundle.facts.columns else [])]:
        for name, levels in coding.levels.items():
            if name in columns:
                columns[name] = [_replace_censored(cell, levels) for cell in columns[name]]
            for cell in filter(None, columns.get(name, [])):
                _check(name, cell, levels)
    return [{name: own[at] for name, own in columns.items()} for at in range(len(scans))]


def _cell(name: str, value: object) -> str:
    text = "" if value is None or str(value).strip().casefold() in MISSING else str(value).strip()
    return normalise_sex(text) if name == "sex" else text


def _replace_censored(cell: str, levels: list[str] | None) -> str:
    """Return the limit of a cell such as >1700, unless it is one of the categories `levels`."""
    return cell if cell.casefold() in (levels or []) else parse_censored(cell) or cell


def _check(name: str, cell: str, levels: list[str] | None) -> None:
    if levels is not None:
        if cell.casefold() not in levels and name not in ALWAYS_CATEGORIES:
            raise StudyError(f"The {name} '{cell}' is none of the study's: {name_some(levels)}.")
    elif (number := as_number(cell)) is None:
        raise StudyError(f"The {name} '{cell}' is not a number, as the study's were.")
    elif name in MOST and not 0 <= number <= MOST[name]:
        raise StudyError(f"The {name} {number:g} is not between 0 and {MOST[name]}.")
