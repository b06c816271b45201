"""Table values for scans that are given one by one, as to `predict`, and not as a directory."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from swintcn.cohort import scan_table
from swintcn.cohort.bids import with_acquisition_date
from swintcn.cohort.classes import Classes
from swintcn.cohort.columns import FACTS, KEYS, Table, aliases_with, table_at
from swintcn.cohort.conventions import recognise
from swintcn.cohort.entry import EXTRA, Entry
from swintcn.cohort.folders import identify_scan, scan_paths
from swintcn.cohort.headers import Aliases
from swintcn.cohort.identifiers import person_key
from swintcn.cohort.join import History, Matched
from swintcn.cohort.matching import (
    SubjectIndex,
    build_entry,
    build_histories,
    find_owners,
    iter_owned_visits,
)
from swintcn.cohort.participants import VisitReader
from swintcn.cohort.scan import Scan
from swintcn.cohort.variables import from_tables
from swintcn.cohort.visit_names import parse_visit_name, with_visit_name
from swintcn.cohort.visits import Visit
from swintcn.errors import StudyError, name_some
from swintcn.formats import is_volume, volume_stem

WINDOW_DAYS = 180  # the default of data.window_days
MAX_DEPTH = 8  # of a scan below its subject's directory, as in XNAT's layout
_PATH_HEADERS = ["scan", *scan_table.ALIASES["path"]]
# The roles that each built-in value is read from.
_ROLES = {
    "age": ["age", "entry_age", "birth"],
    "sex": ["sex"],
    "site": ["site", "site_id"],
    "mmse": ["mmse"],
    "cohort": [f"{EXTRA}cohort"],
}
_NO_CLASSES = Classes([])
_ADVICE = "Add a column `path` that holds each scan's path."


def read_scan_values(
    path: Path, labels: Mapping[Path, str], names: Sequence[str], window_days: float = WINDOW_DAYS
) -> dict[str, list[str]]:
    """Read the columns `names`, and age, from the table `path` as a study would.

    `labels` maps each scan's path to its display name. Returns each column that the table has,
    with a cell for each scan in order. Raises StudyError for a scan without a row of its own.
    """
    table = table_at(path, _build_aliases(names))
    listed_rows = _find_listed_rows(table, labels)
    scans = _identify_scans([scan for scan in labels if scan not in listed_rows], table)
    session_visits = {scan.subject: _read_session_visits(scan) for scan in scans.values()}
    is_timed = any(session_visits.values()) or any(
        scan.when or scan.image for scan in scans.values()
    )
    reader = VisitReader(table, None, _NO_CLASSES, timed=is_timed)
    matches = _match_by_subject(scans, session_visits, table, reader, window_days)
    matches |= _match_listed(listed_rows, table, reader, window_days)
    # A table's column `cohort` is read as one of the user's own.
    inputs = [name for name in names if name != "cohort"]
    entries: list[Entry] = []
    for history, matched in (matches[scan_path] for scan_path in labels):
        entry = build_entry(history, matched, inputs)
        entries.append(replace(entry, cohort=str(history.constant(f"{EXTRA}cohort") or "")))
    values = [entry.values() for entry in entries]
    return {
        name: [cells[name] for cells in values]
        for name in dict.fromkeys(["age", *names])
        if any(map(table.has, _ROLES.get(name, [EXTRA + name])))
        or (name in _ROLES and all(cells[name] for cells in values))
    }


def _build_aliases(names: Sequence[str]) -> Aliases:
    """Return the aliases of the roles that identify a row, and of those that `names` need."""
    aliases = aliases_with({}, [*from_tables(names), *{"cohort"} & set(names)])
    needed = {role for name in ["age", *names] for role in _ROLES.get(name, [])}
    unused = {*FACTS, "site_id", "dxcurren", "dxchange", "enrolment"} - needed
    return {role: headers for role, headers in aliases.items() if role not in unused} | {
        # Without a column of subjects, each listed scan is a subject.
        "subject": [*KEYS["subject"], *_PATH_HEADERS],
        "path": _PATH_HEADERS,
    }


def _find_listed_rows(table: Table, labels: Mapping[Path, str]) -> dict[Path, int]:
    """Return the row index of each scan that `table` lists by its path or by the end of it."""
    role = "path" if table.has("path") else "subject"
    table.check_unambiguous([role])
    has_both = table.has("path") and table.header.get_cell("subject") != table.header.get_cell(role)
    by_name, by_location = defaultdict(list), defaultdict(list)
    for row_index, cell in enumerate(table.columns[role]):
        cell = cell.replace("\\", "/")
        # Any other cell is an ID, which may have several rows and is matched as a subject.
        if has_both or "/" in cell or is_volume(cell) or cell.lower().endswith((".dcm", ".ima")):
            by_name[os.path.normpath(cell).casefold()].append(row_index)
            location = os.path.abspath(table.path.parent / os.path.expanduser(cell))
            by_location[location].append(row_index)
    scans_by_row: dict[int, Path] = {}
    for scan_path, label in labels.items():
        absolute = Path(os.path.abspath(scan_path))
        endings = ("/".join(absolute.parts[start:]) for start in range(1, len(absolute.parts)))
        names = [os.path.normpath(scan_path), *endings, volume_stem(absolute.name), label]
        named_rows = (by_name.get(name.casefold(), []) for name in names)
        row_indices = by_location.get(str(absolute)) or next(filter(None, named_rows), [])
        if len(row_indices) > 1:
            lines = name_some(table.line_numbers[row_index] for row_index in row_indices)
            raise StudyError(f"{table.path}: the rows {lines} all list {scan_path}. Keep one.")
        for row_index in row_indices:
            if (other := scans_by_row.setdefault(row_index, scan_path)) != scan_path:
                raise StudyError(
                    f"{table.get_row(row_index).place}: '{table.columns[role][row_index]}' fits "
                    f"both {other} and {scan_path}. Give each scan a row with its whole path."
                )
    return {scan_path: row_index for row_index, scan_path in scans_by_row.items()}


def _list_identities(scan_path: Path) -> list[list[Scan]]:
    """Return what a study would take `scan_path` for, with each of its parents as data.scans.

    The groups are in order of preference. Within a group, the outermost directory comes last.
    """
    path = Path(os.path.abspath(scan_path))
    files = scan_paths(path) or (str(path),)
    path = path if path.is_dir() or is_volume(path) else path.parent
    scans = [identify_scan(root, path, files, _NO_CLASSES) for root in path.parents[:MAX_DEPTH]]
    scans = [scan for scan in scans if not scan.subject.casefold().startswith("ses-")]
    scans = [with_acquisition_date(s, path) if s.subject.startswith("sub-") else s for s in scans]
    # Beside an ID of a known form, other directories' names are no subjects.
    recognised = [
        scan
        for scan in scans
        if scan.cohort or (recognise(scan.subject) and any(map(str.isdigit, scan.subject)))
    ]
    split = [
        replace(with_visit_name(scan, name), visit_id="")
        for scan in scans
        if (name := parse_visit_name(scan.subject)) and name.is_certain
    ]
    whole_name = Scan(volume_stem(path.name), "", files)
    is_session_name = whole_name.subject.casefold().startswith("ses-")
    if recognised:
        return [recognised, [whole_name] if recognise(whole_name.subject) else []]
    return [scans, [] if is_session_name else [whole_name], split]


def _identify_scans(paths: Sequence[Path], table: Table) -> dict[Path, Scan]:
    """Return for each of `paths` the one identity that is a subject of `table`."""
    spellings: dict[tuple[str, str], str] = {}

    def unify_spelling(scan: Scan) -> Scan:
        subject = spellings.setdefault((scan.cohort, person_key(scan.subject)), scan.subject)
        return replace(scan, subject=subject)

    identities = {
        path: [list(map(unify_spelling, group)) for group in _list_identities(path)]
        for path in paths
    }
    candidates = [scan for groups in identities.values() for group in groups for scan in group]
    listed = {
        (cohort, subject)
        for cohort, index in _build_indices(candidates).items()
        for subject in find_owners(table, index).subjects.values()
    }
    scans = {}
    for path, groups in identities.items():
        listed_groups = (
            {scan.subject: scan for scan in group if (scan.cohort, scan.subject) in listed}
            for group in groups
        )
        by_subject = next(filter(None, listed_groups), {})
        if not by_subject:
            raise StudyError(
                f"{table.path} has no row for {path}. Its column "
                f"'{table.header.get_cell('subject')}' has "
                f"{name_some(dict.fromkeys(table.columns['subject']), 4)}. {_ADVICE}"
            )
        if len(by_subject) > 1:
            raise StudyError(
                f"{path} could be a scan of {' or '.join(by_subject)}, which are all in "
                f"{table.path}. {_ADVICE}"
            )
        (scans[path],) = by_subject.values()
    _check_not_sessions(scans, table)
    return scans


def _check_not_sessions(scans: Mapping[Path, Scan], table: Table) -> None:
    """Refuse a/01/t1.nii beside b/01/t1.nii as scans of the subject 01: it may number sessions."""
    first_paths: dict[tuple[str, str], Path] = {}
    for path, scan in scans.items():
        if scan.subject.isdecimal() and len(scan.subject) <= 2 and not scan.cohort:
            first_path = first_paths.setdefault((scan.subject, scan.run), path)
            if first_path != path:
                raise StudyError(
                    f"{first_path} and {path} both fit the subject {scan.subject} of {table.path}, "
                    f"but that number could be a session's. {_ADVICE}"
                )


def _build_indices(scans: Sequence[Scan]) -> dict[str, SubjectIndex]:
    """Index each cohort's subjects separately, because cohorts reuse each other's numbers."""
    return {
        cohort: SubjectIndex([scan for scan in scans if scan.cohort == cohort])
        for cohort in {scan.cohort for scan in scans}
    }


def _read_session_visits(scan: Scan) -> list[Visit]:
    """Return the times in the BIDS sessions file of the scan's subject, if there is one."""
    for directory in Path(scan.paths[0]).parents[:3]:
        if (path := directory / f"{directory.name}_sessions.tsv").is_file():
            table = table_at(path, KEYS, scan.subject)
            reader = VisitReader(table, None, _NO_CLASSES, timed=False)
            return [v for v in reader.read_visits(range(len(table.line_numbers))) if v.when]
    return []


def _match_by_subject(
    scans: Mapping[Path, Scan],
    session_visits: Mapping[str, list[Visit]],
    table: Table,
    reader: VisitReader,
    window_days: float,
) -> dict[Path, tuple[History, Matched]]:
    """Match `scans` to their subjects' rows of `table`, by image ID, session or date."""
    matches = {}
    for cohort, index in _build_indices(list(scans.values())).items():
        visits = defaultdict(list, {key: list(rows) for key, rows in session_visits.items()})
        for subject, visit in iter_owned_visits(table, reader, find_owners(table, index), index):
            visits[subject].append(visit)
        paths = {str(path): path for path, scan in scans.items() if scan.cohort == cohort}
        cohort_scans = (replace(scans[path], run=name) for name, path in paths.items())
        for history in build_histories(cohort_scans, visits, window_days).values():
            for matched in history.scans:
                _check_has_row(history, matched, table, window_days)
                matches[paths[matched.scan.run]] = history, matched
    return matches


def _check_has_row(history: History, matched: Matched, table: Table, window_days: float) -> None:
    if not any(link.visit.table == str(table.path) for link in matched.links):
        rows = (visit.place for visit in history.visits if visit.table == str(table.path))
        raise StudyError(
            f"{table.path} has no row for {matched.scan.run}: none of {matched.scan.subject}'s "
            f"({name_some(rows, 3)}) has the session '{matched.scan.session}' or is within "
            f"{window_days:g} days of the scan. {_ADVICE}"
        )


def _match_listed(
    listed_rows: Mapping[Path, int], table: Table, reader: VisitReader, window_days: float
) -> dict[Path, tuple[History, Matched]]:
    """Match each scan to its own row and its subject's other visits, as in a table of scans."""
    subject_rows = defaultdict(list)
    for row_index, subject in enumerate(table.columns["subject"] if listed_rows else []):
        subject_rows[subject].append(row_index)
    matches = {}
    for path, row_index in listed_rows.items():
        visit = reader.read_visit(row_index)
        others = map(reader.read_visit, subject_rows[table.columns["subject"][row_index]])
        visits = [visit, *(other for other in others if not (other.is_general or visit.is_general))]
        scan = Scan(visit.subject, visit.session, (str(path),), when=visit.when, image=visit.image)
        history = History(visits, [scan], window_days)
        matches[path] = history, history.scans[0]
    return matches
