"""The cohort: every scan found, with its label, and why it is left out if it is."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from swintcn.cohort import demo
from swintcn.cohort.accounting import describe
from swintcn.cohort.archives import is_archive
from swintcn.cohort.classes import IGNORED, Classes
from swintcn.cohort.conversion import label_conversion
from swintcn.cohort.entry import Entry
from swintcn.cohort.folders import ScanListing, find_scans, is_kaggle_scan
from swintcn.cohort.identifiers import natural_order, person_key, session_order
from swintcn.cohort.join import History, Label, Matched
from swintcn.cohort.matching import build_entry, build_histories
from swintcn.cohort.people import in_use
from swintcn.cohort.scan import Scan
from swintcn.cohort.scan_table import read_scan_table
from swintcn.cohort.series import rank_series
from swintcn.cohort.sources import Known, gather
from swintcn.cohort.targets import with_target
from swintcn.cohort.variables import (
    canonical,
    check_values,
    expand,
    normalise_numbers,
    replace_censored,
)
from swintcn.cohort.visits import LABEL
from swintcn.errors import StudyError, name_some
from swintcn.formats import is_picture
from swintcn.records import values_of
from swintcn.scans import Source
from swintcn.settings import Config, Data, Qc, State

MAX_SCANS = 50_000
IN_ARCHIVE = "an archive, whose scans are read only once it is extracted"


@dataclass(frozen=True)
class Cohort:
    sources: dict[str, Source]  # by scan name
    entries: list[Entry]  # first sessions first
    without_scans: list[str]
    state: State
    numbered_by: str = ""  # the public cohort whose IDs these are, if any
    features: list[str] = field(default_factory=list)
    adjust_for: list[str] = field(default_factory=list)
    # By the path of each table, the header that was read for each role.
    headers_by_table: dict[str, dict[str, str]] = field(default_factory=dict)

    @property
    def wanted(self) -> list[Entry]:
        """The entries that go on to preprocessing."""
        return in_use(self.entries)


def assemble_cohort(config: Config) -> Cohort:
    data = config.data
    classes = Classes(config.classes, data.ignore_diagnoses, strict=not config.target)
    archives: list[Scan] = []
    if data.scans == demo.DEMO:
        (scans, visits), root = demo.demo_cohort(config), config.outdir
        inputs = expand(config.features, []), expand(config.adjust_for, [])
        known = Known(
            {visit.subject: [visit] for visit in visits}, [], True, *inputs, ["age", "sex"]
        )
    else:
        listing, root = _find(data, classes, config.outdir), Path()
        scans = listing.scans
        archives = [
            Scan(path.name, "", (str(path),), run=str(path.relative_to(data.scans)))
            for path in listing.unread_archives
        ]
        _check_orientations(scans, data)
        _check_spellings(scans)
        known = gather(config, scans, classes)
    histories = build_histories(scans, known.visits, data.window_days)
    matches = [(history, one) for history in histories.values() for one in _in_order(history.scans)]
    entries = replace_censored([_entry(history, one, known, config) for history, one in matches])
    if config.target:
        check_values([canonical(config.target)], entries, known.headers)
        entries = [with_target(entry, canonical(config.target)) for entry in entries]
    elif known.is_labelled and not any(entry.matched_by for entry in entries):
        raise _unmatched(histories, entries)
    if data.min_age is not None and all(entry.age is None for entry in entries):
        raise StudyError("data.min_age is set, but no scan has an age in data.participants.")
    entries = _with_choices(entries, config.qc)
    if config.task == "conversion":
        entries = label_conversion(entries, histories, config)
    matched_scans = [matched.scan for _, matched in matches]
    if data.scans != demo.DEMO:
        entries = _exclude_unreadable(entries, matched_scans)
    entries += [Entry(a.name, a.subject, source=a.paths[0], reason=IN_ARCHIVE) for a in archives]
    state = "aligned" if is_kaggle_scan(scans[0]) else data.state
    data = replace(data, state=state)
    cohort = Cohort(
        sources={scan.name: _source(scan, data, root) for scan in matched_scans + archives},
        entries=entries,
        without_scans=known.without_scans,
        state=state,
        numbered_by=scans[0].cohort,
        features=known.features,
        adjust_for=known.adjust_for,
        headers_by_table=known.headers_by_table,
    )
    if not cohort.wanted:
        examples = (f"{describe(entry)} ({entry.reason})" for entry in entries)
        raise StudyError(f"Every scan in {data.scans} is left out: {name_some(examples, 3)}.")
    # A cohort without sites is one site.
    named = [name for name in known.features + known.adjust_for if name != "site"]
    check_values(named, cohort.wanted, known.headers)
    return replace(cohort, entries=normalise_numbers(entries))


def _source(scan: Scan, data: Data, root: Path) -> Source:
    paths = tuple(root / path for path in scan.paths)
    if scan.orientation:
        return Source(scan.name, paths, scan.orientation, state=data.state)
    named = Path(scan.named_file).name
    return Source(scan.name, paths, data.orientation, data.spacing, named, data.state)


def _find(data: Data, classes: Classes, outdir: Path) -> ScanListing:
    source = Path(data.scans)
    if not source.exists():
        raise StudyError(f"data.scans: no such file or folder: {source}")
    if source.resolve() == outdir.resolve():
        raise StudyError(f"outdir must not be the folder of the scans, {source}.")
    if source.is_file() and is_archive(source):
        raise StudyError(f"data.scans: {source} is an archive. Extract it, and name the directory.")
    listing = (
        find_scans(source, classes, outdir)
        if source.is_dir()
        else ScanListing(read_scan_table(source, data.columns))
    )
    if not listing.scans:
        archives = name_some(listing.unread_archives, 3)
        raise StudyError(
            f"{source}: found no T1 scans (NIfTI, MGZ, Analyze, DICOM or pictures)."
            + (f" Archives are not read: extract {archives}." if archives else "")
        )
    if len(listing.scans) > MAX_SCANS:
        raise StudyError(f"{source}: {len(listing.scans):,} scans, and the limit is {MAX_SCANS:,}.")
    return listing


def _exclude_unreadable(entries: Sequence[Entry], scans: Sequence[Scan]) -> list[Entry]:
    """Exclude each used scan with an unreadable file, if its session has a readable scan.

    `scans` are those of `entries`, in order. Raises StudyError if the session has no other.
    """
    unreadable = {
        entry.name: path
        for entry, scan in zip(entries, scans, strict=True)
        if not entry.reason
        for path in reversed(scan.paths)
        if not os.access(path, os.R_OK)
    }
    readable_sessions = {describe(e) for e in in_use(entries) if e.name not in unreadable}
    for entry in entries:
        if entry.name in unreadable and describe(entry) not in readable_sessions:
            raise StudyError(
                f"{unreadable[entry.name]}: a broken link, or not readable. Fetch the file, as "
                f"with `datalad get`, or list '{describe(entry)}' in qc.exclude."
            )
    reason = "a broken link or unreadable file, and its session has another scan"
    return [replace(e, reason=reason) if e.name in unreadable else e for e in entries]


def _check_orientations(scans: list[Scan], data: Data) -> None:
    for scan in scans:
        if is_picture(scan.paths[0]) and not (scan.orientation or data.orientation):
            raise StudyError(
                f"{scan.paths[0]}: a picture cannot say which side is left. Set data.orientation "
                "to the directions in which columns, rows and slices run, such as LAS."
            )


def _check_spellings(scans: list[Scan]) -> None:
    """Refuse IDs such as a1 and A1: as one person or two, either guess could be wrong."""
    spellings: dict[str, str] = {}
    for scan in scans:
        first = spellings.setdefault(person_key(scan.subject), scan.subject)
        if first != scan.subject:
            raise StudyError(
                f"{scan.paths[0]}: the subjects '{first}' and '{scan.subject}' differ only in "
                "letter case or prefix. Spell one person one way, or give two people distinct IDs."
            )


def _in_order(scans: Sequence[Matched]) -> list[Matched]:
    """A subject's scans by time where that is known for all, or else by their sessions' names."""
    is_timed = all(one.years is not None for one in scans)
    return sorted(
        scans,
        key=lambda one: (
            one.years if is_timed else 0,
            bool(one.scan.image and not one.scan.when),
            session_order(one.scan.session),
            rank_series(one.scan.series),
            natural_order(one.scan.run),
        ),
    )


def _entry(history: History, matched: Matched, known: Known, config: Config) -> Entry:
    label, min_age = history.label(matched) if known.is_labelled else Label(), config.data.min_age
    target = canonical(config.target) if config.target else None
    if target:
        label = replace(label, reason="")
    # A scan that is left out needs no values, so theirs cannot be ambiguous.
    scan, excluded = matched.scan, set(config.qc.exclude)
    is_used = not label.reason and not excluded & {scan.subject, f"{scan.subject}/{scan.session}"}
    entry = build_entry(history, matched, known.features + known.adjust_for, target, is_used)
    if label.diagnosis == IGNORED:
        label = replace(label, diagnosis="", reason="diagnosis is in data.ignore_diagnoses")
    elif min_age is not None and not label.reason:
        if entry.age is None:
            label = replace(label, reason="age unknown, and data.min_age is set")
        elif entry.age < min_age:
            label = replace(label, reason=f"younger than data.min_age ({min_age:g})")
    return replace(entry, **values_of(label))


def _unmatched(histories: dict[str, History], entries: Sequence[Entry]) -> StudyError:
    entry = max(entries, key=lambda entry: len(histories[entry.subject].visits))
    visits = [visit for visit in histories[entry.subject].visits if LABEL in visit.values]
    rows = (f"'{v.session}' ({v.values[LABEL] or 'no label'}, {v.place})" for v in visits)
    sessions = (f"'{one.scan.session}'" for one in histories[entry.subject].scans)
    return StudyError(
        f"Every scan is left out, such as {describe(entry)}: {entry.reason}. That subject's scans "
        f"have the sessions {name_some(sessions, 4)}, and the tables have "
        f"{name_some(rows, 4) or 'no visit'}. Name the column of sessions or dates in "
        "data.columns, or widen data.window_days."
    )


def _with_choices(entries: list[Entry], qc: Qc) -> list[Entry]:
    known = {name for entry in entries for name in (entry.subject, describe(entry))}
    include, exclude = set(qc.include), set(qc.exclude)
    if unknown := sorted((include | exclude) - known):
        raise StudyError(f"qc.include or qc.exclude names no scan: {name_some(unknown)}.")
    if both := sorted(include & exclude):
        raise StudyError(f"Both qc.include and qc.exclude name {name_some(both)}.")

    def chosen(entry: Entry) -> Entry:
        names = {entry.subject, describe(entry)}
        reason = "excluded by hand in qc.exclude" if names & exclude else entry.reason
        return replace(entry, reason=reason, forced=bool(names & include))

    return list(map(chosen, entries))
