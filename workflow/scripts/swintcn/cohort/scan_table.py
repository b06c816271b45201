"""Scans listed in a table of subject, path and optionally session and slice."""

import os
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from swintcn.cohort.columns import ADVICE, Table, aliases_with
from swintcn.cohort.conventions import recognise
from swintcn.cohort.folders import NOT_A_SCAN, scan_paths
from swintcn.cohort.identifiers import ids_in_row
from swintcn.cohort.participants import DAYS_IN, build_time_reader, image_in
from swintcn.cohort.scan import Scan, with_named
from swintcn.cohort.tables import Row, read_columns
from swintcn.cohort.visits import When
from swintcn.errors import StudyError
from swintcn.formats import is_picture, is_volume
from swintcn.records import values_of

ALIASES = {
    "path": ["path", "filepath", "file", "filename", "imagepath"],
    "slice": ["slice", "slicenumber", "sliceindex"],
}


def read_scan_table(path: Path, named: Mapping[str, str]) -> list[Scan]:
    """Return the scans of the table `path`, with their times. `named` is data.columns."""
    aliases = ALIASES | dict(aliases_with(named))
    table = Table(**values_of(read_columns(path, aliases, ["subject", "path"], ADVICE)))
    table.check_unambiguous(["subject", "session", "image", "path", "slice"])
    all_rows = list(map(table.get_row, range(len(table.line_numbers))))
    get_time = _build_lenient_time_reader(table)
    row_indices = {row.line: row_index for row_index, row in enumerate(all_rows)}
    time_labels = defaultdict(set)
    for row in all_rows:
        time_labels[row.cells["subject"]].add(_format_time(row))
    sessions: defaultdict[tuple[str, str], list[Row]] = defaultdict(list)
    for row in all_rows:
        subject, session = ids_in_row(row)
        if not session and len(time_labels[row.cells["subject"]]) > 1:
            session = _format_time(row)
        sessions[subject, session].append(row)
    scans = []
    for (subject, session), rows in sessions.items():
        slices = [row for row in rows if is_picture(row.cells["path"])]
        found = {_files(row): row for row in rows if not is_picture(row.cells["path"])}
        found |= {(_stack(slices), ""): slices[0]} if slices else {}
        for run, ((paths, one), row) in enumerate(found.items()):
            scan = Scan(subject, session, paths, run=str(run + 1) if run else "", named_file=one)
            scan = with_named(scan, recognise(f"{row.cells['subject']}/{session}"))
            when = get_time(row_indices[row.line])
            scans.append(
                replace(
                    scan,
                    image=image_in(row),
                    series="",
                    when=when or scan.when,
                    is_named_by_time=bool(when) and not ids_in_row(row)[1],
                )
            )
    return scans


def _build_lenient_time_reader(table: Table) -> Callable[[int], When]:
    """Times that cannot be read are unknown here. `gather` raises if the study needs them."""
    try:
        return build_time_reader(table)
    except StudyError:
        return lambda row_index: When()


def _format_time(row: Row) -> str:
    """Return the name of a session that only its time identifies, such as 2020-06-01 or days365."""
    elapsed = (f"{unit}{row.text(unit)}" for unit in DAYS_IN if row.text(unit))
    return row.known("date") or next(elapsed, "")


def _existing_path(row: Row) -> Path:
    # Tables written on Windows separate folders with backslashes.
    path = row.path.parent / Path(row.required("path").replace("\\", "/")).expanduser()
    # A broken link stops the study only if its scan is used.
    if not os.path.lexists(path):
        raise StudyError(f"{row.place}: no such file: {path}")
    return path


def _files(row: Row) -> tuple[tuple[str, ...], str]:
    """And the DICOM file that the row names, if it does."""
    path = _existing_path(row)
    if not (paths := scan_paths(path)):
        raise StudyError(f"{row.place}: {path} is {NOT_A_SCAN}.")
    return paths, str(path) if not (path.is_dir() or is_volume(path)) else ""


def _stack(rows: list[Row]) -> tuple[str, ...]:
    by_position: dict[float, Row] = {}
    for row in rows:
        position = row.number("slice")
        if position is None:
            raise StudyError(f"{row.place}: a picture needs a number in the `slice` column.")
        first = by_position.setdefault(position, row)
        if first.cells["path"] != row.cells["path"]:
            raise StudyError(f"{row.place}: slice {position:g} is also given in row {first.line}.")
    return tuple(str(_existing_path(by_position[position])) for position in sorted(by_position))
