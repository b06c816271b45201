"""Who is one person, and which of a subject's scans speaks for them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from swintcn.cohort.entry import Entry, ScanRow


def in_use[Listed: Entry](scans: Iterable[Listed]) -> list[Listed]:
    return [scan for scan in scans if not scan.reason]


def first_sessions[Listed: Entry](scans: Iterable[Listed]) -> dict[str, Listed]:
    """Each subject's first labelled session in use. `scans` are in session order."""
    first: dict[str, Listed] = {}
    for scan in in_use(scans):
        if scan.group:
            first.setdefault(scan.subject, scan)
    return first


def first_labels(scans: Iterable[Entry]) -> dict[str, str]:
    return {subject: scan.group for subject, scan in first_sessions(scans).items()}


def one_scan_each(scans: Iterable[ScanRow]) -> list[ScanRow]:
    """The scan that each person is scored on, however many IDs they have."""
    return [scan for scan in first_sessions(scans).values() if scan.person == scan.subject]


@dataclass(frozen=True)
class People:
    of_subject: dict[str, str]
    first: dict[str, ScanRow]  # of each person, in the order of their IDs

    @classmethod
    def among(cls, scans: Sequence[ScanRow]) -> "People":
        of_subject = {scan.subject: scan.person for scan in in_use(scans)}
        first = {scan.person: scan for scan in one_scan_each(scans)}
        return cls(of_subject, dict(sorted(first.items())))
