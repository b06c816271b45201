"""Matching scans to table rows and reading their values, for a study and for `predict` alike."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from swintcn.cohort.columns import Table
from swintcn.cohort.conventions import recognise
from swintcn.cohort.entry import EXTRA, Entry
from swintcn.cohort.identifiers import match_key, parse_ids, person_key
from swintcn.cohort.join import History, Matched
from swintcn.cohort.participants import CENSORED_AGE, VisitReader
from swintcn.cohort.scan import Scan
from swintcn.cohort.variables import from_tables
from swintcn.cohort.visits import Visit
from swintcn.errors import StudyError


class SubjectIndex:
    """The scans' subjects, by the ways in which a table may spell them."""

    def __init__(self, scans: Sequence[Scan]) -> None:
        self._cohorts = {scan.cohort for scan in scans} - {""}
        self._by_key = {match_key(scan.subject): scan.subject for scan in scans}
        self._by_key |= {person_key(scan.subject): scan.subject for scan in scans}
        self._plain = {scan.subject for scan in scans if not scan.cohort}
        self._by_visit_id = {match_key(scan.visit_id): scan for scan in scans if scan.visit_id}
        numbered = [scan for scan in scans if scan.cohort and scan.subject.isdecimal()]
        self._by_key |= {f"{scan.cohort} {int(scan.subject)}": scan.subject for scan in numbered}
        if numbered and len(self._cohorts) > 1:
            raise StudyError(
                f"data.scans mixes {' and '.join(sorted(self._cohorts))}, in whose tables one "
                "number is two people. Give each cohort a folder of its own."
            )

    def find_subject(self, name: str, by_number: bool) -> str | None:
        """Return the subject that `name` means. If `by_number`, 2 can mean 011_S_0002."""
        if subject := self._by_key.get(person_key(name)) or self._by_key.get(match_key(name)):
            return subject
        if scan := self.find_visit_scan(name):
            return scan.subject
        if name.isdecimal() and by_number and len(self._cohorts) == 1:
            return self._by_key.get(f"{min(self._cohorts)} {int(name)}")
        named = recognise(name)
        number = str(int(named.number)) if named and named.number else ""
        return number if number in self._plain else None

    def find_visit_scan(self, name: str) -> Scan | None:
        """Return a scan whose `visit_id`, such as p0_visit2, is `name`."""
        return self._by_visit_id.get(match_key(name)) if self._by_visit_id else None


@dataclass(frozen=True)
class TableOwners:
    """Whose rows a table holds."""

    subjects: dict[str, str]  # by cell of the subject column, as the scans spell them
    without_scans: dict[str, str]  # the table's other subjects, by `person_key`


def find_owners(table: Table, index: SubjectIndex, is_subject_named: bool = False) -> TableOwners:
    """Look up each subject of `table`. `is_subject_named` if data.columns chose their column."""
    table.check_unambiguous(["subject"])
    # In ADNI's tables ID numbers the row.
    by_number = is_subject_named or table.header.get_folded("subject") != "id"
    subjects: dict[str, str] = {}
    without_scans: dict[str, str] = {}
    for cell in dict.fromkeys(table.columns["subject"]):
        if not cell:
            table.get_row(table.columns["subject"].index(cell)).required("subject")
        name, _ = parse_ids(cell, "")
        if subject := index.find_subject(name, by_number):
            subjects[cell] = subject
        else:
            without_scans.setdefault(person_key(name), name)
    return TableOwners(subjects, without_scans)


def iter_owned_visits(
    table: Table, reader: VisitReader, owners: TableOwners, index: SubjectIndex
) -> Iterator[tuple[str, Visit]]:
    """Yield the subject and visit of each row of `table` whose subject has a scan."""
    cells = table.columns["subject"]
    row_indices = [row_index for row_index, cell in enumerate(cells) if cell in owners.subjects]
    for row_index, visit in zip(row_indices, reader.read_visits(row_indices), strict=True):
        if scan := index.find_visit_scan(visit.subject):
            visit = replace(visit, session=scan.session)
        yield owners.subjects[cells[row_index]], visit


def build_histories(
    scans: Iterable[Scan], visits: Mapping[str, Sequence[Visit]], window_days: float
) -> dict[str, History]:
    """Match `scans` to `visits`, which are by subject, and return the histories in ID order."""
    subject_scans = defaultdict(list)
    for scan in scans:
        subject_scans[scan.subject].append(scan)
    return {
        subject: History(visits.get(subject, []), subject_scans[subject], window_days)
        for subject in sorted(subject_scans)
    }


def build_entry(
    history: History,
    matched: Matched,
    inputs: Sequence[str],
    target: str | None = None,
    strict: bool = True,
) -> Entry:
    """Return the scan's unlabelled entry, with the values of the columns `inputs` and `target`.

    A value that differs between visits that the scan fits equally well is unknown. For those
    columns that raises StudyError, if `strict`.
    """
    scan, targets = matched.scan, [target] if target else []
    for name in [*inputs, *targets] if strict else []:
        matched.check_determined(EXTRA + name if from_tables([name]) else name)
    columns = {name: history.lasting(matched, EXTRA + name) for name in from_tables(inputs)}
    columns |= {name: matched.value(EXTRA + name) for name in from_tables(targets)}
    # ADNI's SITEID changes between phases, and its IDs name the site.
    site = matched.value("site") or history.constant("site") or scan.site
    mmse, censored_age = matched.value("mmse"), matched.value(CENSORED_AGE)
    return Entry(
        scan.name,
        scan.subject,
        scan.session,
        source=scan.paths[0],
        age=history.age(matched),
        sex=str(history.constant("sex") or ""),
        site=str(site or matched.value("site_id") or history.constant("site_id") or ""),
        mmse=None if mmse is None else float(mmse),
        years=matched.years,
        columns={name: str(value or "") for name, value in columns.items()},
        censored={"age": str(censored_age)} if censored_age else {},
    )
