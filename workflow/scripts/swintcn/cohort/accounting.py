"""Saying what became of every scan, from the rows of scans.tsv."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from swintcn.cohort.entry import Entry, ScanRow
from swintcn.errors import StudyError, name_some


def describe(scan: Entry) -> str:
    """A scan as `qc.include` and `qc.exclude` name it."""
    return "/".join(filter(None, (scan.subject, scan.session)))


def exclusions_by_cause(
    scans: Sequence[Entry], name: Callable[[Entry], str] = describe
) -> dict[str, list[str]]:
    causes = defaultdict(list)
    for scan in scans:
        if scan.reason:
            causes[scan.reason.partition(": ")[0]].append(name(scan))
    return causes


def failures_by_class(scans: Sequence[ScanRow]) -> dict[str, tuple[int, int]]:
    """For each diagnosis, how many scans failed and how many were tried."""
    tried = [scan for scan in scans if scan.failed or scan.volume]
    totals = Counter(scan.group or "unlabelled" for scan in tried)
    failed = Counter(scan.group or "unlabelled" for scan in tried if scan.failed)
    return {diagnosis: (failed[diagnosis], total) for diagnosis, total in totals.items()}


def copies(scans: Sequence[ScanRow]) -> list[str]:
    return sorted({f"{s.subject} = {s.person}" for s in scans if s.person != s.subject})


def summarise(scans: Sequence[ScanRow], without_scans: Sequence[str]) -> str:
    excluded = sum(bool(scan.reason) for scan in scans)
    lines = [f"{len(scans)} scans found: {len(scans) - excluded} ok, {excluded} excluded."]
    for cause, names in exclusions_by_cause(scans).items():
        lines.append(f"  {len(names)} {cause}: {name_some(names)}")
    if any(scan.failed for scan in scans):
        counts = (f"{name} {n} of {total}" for name, (n, total) in failures_by_class(scans).items())
        lines.append(f"Failed by class: {', '.join(counts)}.")
    if duplicates := copies(scans):
        lines.append(f"The same brain under two IDs, kept as one person: {name_some(duplicates)}.")
    if without_scans:
        lines.append(f"{len(without_scans)} participants have no scan: {name_some(without_scans)}.")
    return "\n".join(lines)


def add_source_paths(scans: Sequence[ScanRow], source_paths: Mapping[str, str]) -> list[ScanRow]:
    return [replace(scan, source=source_paths[scan.name]) for scan in scans]


def check_failed_share(scans: Sequence[ScanRow], limit: float, table: str) -> None:
    """Scans left out on purpose, such as by age or by hand, count on neither side."""
    failed, tried = map(sum, zip(*failures_by_class(scans).values(), strict=True))
    if failed > limit * tried or failed == tried:
        raise StudyError(
            f"{summarise(scans, [])}\n{failed} of {tried} scans failed, more than "
            f"qc.max_excluded_share ({limit:g}) allows. Each reason is in {table}."
        )
