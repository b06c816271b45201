"""Gathering what is known of the scans' subjects: which tables count, and whose rows are whose."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from swintcn.cohort.bids import is_bids
from swintcn.cohort.classes import Classes
from swintcn.cohort.columns import ADVICE, Table, aliases_with, read_tables, table_at, tables_in
from swintcn.cohort.entry import EXTRA
from swintcn.cohort.headers import Aliases, fold_text
from swintcn.cohort.matching import SubjectIndex, find_owners, iter_owned_visits
from swintcn.cohort.participants import LABEL_COLUMNS, VisitReader, has_labels, list_used_roles
from swintcn.cohort.scan import Scan
from swintcn.cohort.variables import check_not_the_label, expand, from_tables
from swintcn.cohort.visits import LABEL, Visit
from swintcn.errors import StudyError, name_some
from swintcn.settings import Config, Data


@dataclass(frozen=True)
class Known:
    visits: dict[str, list[Visit]]  # by subject, as the scans spell it
    without_scans: list[str]
    is_labelled: bool
    features: list[str]
    adjust_for: list[str]
    headers: list[str]
    headers_by_table: dict[str, dict[str, str]] = field(default_factory=dict)


def gather(config: Config, scans: Sequence[Scan], classes: Classes) -> Known:
    data, is_regression = config.data, config.task == "regression"
    named = [*config.features, *config.adjust_for, *filter(None, [config.target])]
    # Only a pattern needs the headers before the columns are read.
    has_pattern = any("*" in name for name in named)
    given, own = _read(config, [], max_rows=1) if has_pattern else ([], [])
    given, own = _read(config, from_tables(expand(named, given + own)))
    inputs = [expand(names, given + own) for names in (config.features, config.adjust_for)]
    _check_named(data, given + own)
    labels = _label_kinds(given, own, data)
    for table in (table for table in given + own if table.path in labels and not is_regression):
        check_not_the_label([*inputs[0], *inputs[1]], table, labels[table.path])
    by_folder = _folder_visits(scans, classes, labelled=not labels)
    has_label = labels or is_regression or any(LABEL in visit.values for visit in by_folder)
    if given and not has_label:
        raise StudyError(
            f"Found neither a diagnosis nor a cdr column: {_describe(given)}. Name one in "
            "data.columns, such as {diagnosis: Status}."
        )
    timed = config.task == "conversion" or _needs_times(scans, given + own, Path(data.scans))
    # Without visit codes, only dates say which of a subject's scans is the baseline.
    if "enrolment" in labels.values() and len({scan.subject for scan in scans}) < len(scans):
        timed = timed or not any(table.has("session") for table in given + own)
    index, visits = SubjectIndex(scans), defaultdict(list)
    absent: dict[str, str] = {}
    for table in given + own:
        owners = find_owners(table, index, "subject" in data.columns)
        if not owners.subjects and (
            table.path in data.participants or labels.keys() == {table.path}
        ):
            raise _unjoined(table, list(owners.without_scans.values()), scans)
        reader = VisitReader(table, labels.get(table.path), classes, timed)
        for subject, visit in iter_owned_visits(table, reader, owners, index):
            visits[subject].append(visit)
        if table.path in labels or not labels:
            for key, name in owners.without_scans.items():
                absent.setdefault(key, name)
    for visit in by_folder:
        visits[visit.subject].append(visit)
    is_labelled = any(v.values.get(LABEL) for rows in visits.values() for v in rows)
    headers = list(dict.fromkeys(cell for table in given + own for cell in table.header.cells))
    is_labelled = is_labelled or bool(given and labels)
    headers_by_table = {
        str(table.path): {
            role: table.header.get_cell(role)
            for role in list_used_roles(table, labels.get(table.path))
            if table.header.get_cell(role) and not role.startswith(EXTRA)
        }
        for table in given + own
    }
    without_scans = list(absent.values())
    return Known(
        visits, without_scans, is_labelled, inputs[0], inputs[1], headers, headers_by_table
    )


def _needs_times(scans: Sequence[Scan], tables: Sequence[Table], scans_path: Path) -> bool:
    """Return whether matching `scans` to the rows of `tables` depends on dates."""
    if any(scan.image or (scan.cohort and scan.when) for scan in scans):
        return True
    dated_tables = [table for table in tables if table.has_times]
    clinical_tables = [t for t in dated_tables if t.path != scans_path and not t.is_sessions_file]
    has_dated_scans = len(clinical_tables) < len(dated_tables) or any(scan.when for scan in scans)
    is_matched_by_code = all(table.has("session") for table in dated_tables) and all(
        scan.session and not scan.is_named_by_time for scan in scans
    )
    return has_dated_scans and bool(clinical_tables) and not is_matched_by_code


def _read(
    config: Config, extra: Sequence[str], max_rows: int | None = None
) -> tuple[list[Table], list[Table]]:
    """The tables that the user gave, and those that come with the scans."""
    data = config.data
    aliases = aliases_with(data.columns, extra)
    own = _own_tables(Path(data.scans), aliases, config.qc.exclude, max_rows)
    ours = {table.path.resolve() for table in own}
    given = read_tables(data.participants, aliases, max_rows)
    return [table for table in given if table.path.resolve() not in ours], own


def _own_tables(
    source: Path, aliases: Aliases, excluded: Sequence[str], max_rows: int | None
) -> list[Table]:
    """The table of the scans, or those of a BIDS folder."""
    if source.is_file():
        return [table_at(source, aliases, max_rows=max_rows)]
    if not is_bids(source):
        return []
    # An excluded subject's annexed files need not be present.
    sessions = sorted(source.glob("sub-*/sub-*_sessions.tsv"))
    sessions = [path for path in sessions if path.exists() or path.parent.name not in excluded]
    return [
        *(table_at(path, aliases, max_rows=max_rows) for path in source.glob("participants.tsv")),
        *(table_at(path, aliases, path.parent.name, max_rows) for path in sessions),
        *tables_in(source / "phenotype", aliases, max_rows),
    ]


def _label_kinds(given: list[Table], own: list[Table], data: Data) -> dict[Path, str]:
    """The tables that give labels, and their kind. Kinds are not mixed: a visit without a
    diagnosis is not labelled by its CDR."""
    kinds = [kind for kind in LABEL_COLUMNS if kind in data.columns] or list(LABEL_COLUMNS)
    *of_visits, last = kinds
    general = [table for table in own if table.path.name == "participants.tsv"]

    def best(tables: list[Table], among: list[str]) -> dict[Path, str]:
        found = ({t.path: kind for t in tables if has_labels(t, kind)} for kind in among)
        return next(filter(None, found), {})

    # BIDS labels the subject in one file, and in others only those sessions that differ.
    others = [table for table in own if not any(table is one for one in general)]
    refined = best(general, of_visits) | best(others, of_visits)
    return best(given, of_visits) or refined or best(given, [last]) or best(own, [last])


def _folder_visits(scans: Sequence[Scan], classes: Classes, labelled: bool) -> list[Visit]:
    """What the scans' own paths say. A table's diagnoses replace theirs."""
    strays = [scan.paths[0] for scan in scans if not scan.class_folder]
    if labelled and 0 < len(strays) < len(scans):
        raise StudyError(
            f"Unknown diagnosis: other scans are in folders named by class, but not "
            f"{name_some(strays, 3)}. List the folder's name under `classes` or "
            "`data.ignore_diagnoses`."
        )
    visits = []
    for scan in scans:
        values = {"sex": scan.sex} if scan.sex else {}
        if labelled and scan.class_folder:
            values[LABEL] = classes.label(scan.class_folder, scan.paths[0])
        if values:
            path = scan.paths[0]
            visits.append(Visit(scan.subject, values, scan.session, image=scan.image, place=path))
    return visits


def _check_named(data: Data, tables: Sequence[Table]) -> None:
    headers = {fold_text(cell) for table in tables for cell in table.header.cells}
    for column, header in data.columns.items():
        if fold_text(header) not in headers.union(*(table.headers for table in tables)):
            found = _describe(tables) or "there is no table"
            raise StudyError(f"data.columns.{column}: no column is named '{header}': {found}.")


def _describe(tables: Sequence[Table]) -> str:
    return "; ".join(table.describe() for table in tables[:4])


def _unjoined(table: Table, subjects: Sequence[str], scans: Sequence[Scan]) -> StudyError:
    theirs, ours = name_some(subjects, 4), name_some(dict.fromkeys(s.subject for s in scans), 4)
    return StudyError(
        f"No subject in {table.path} has a scan. The table's subjects are {theirs}; the scans' are "
        f"{ours}. {table.describe()}. {ADVICE} If no column holds these IDs, list the scans in a "
        "table of subject and path."
    )
