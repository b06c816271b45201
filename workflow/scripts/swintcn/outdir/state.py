"""What an outdir remembers between runs, beside its job records."""

import re
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from swintcn import paths
from swintcn.atomic import PARTIAL
from swintcn.cohort.assemble import Cohort
from swintcn.cohort.several import FIRST, HELD_OUT
from swintcn.errors import StudyError, name_some
from swintcn.records import read_if_whole, read_record


@dataclass(frozen=True)
class KnownScan:
    subject: str
    cohort: str
    # Of the first run with it, and of the first since then without it.
    addition_time: float = 0
    removal_time: float | None = None


@dataclass
class OutdirState:
    scans: dict[str, KnownScan] = field(default_factory=dict)  # by name, used or not
    is_synthetic: bool = False
    is_audited: bool = False
    # By job ID, how often its files were found damaged. It is a param, so that the job reruns.
    repair_counts: dict[str, int] = field(default_factory=dict)
    # By file in earlier_results/ or edited by the user, when its job finished; 0 if unknown.
    archived: dict[str, float] = field(default_factory=dict)

    def update_scans(self, scans: dict[str, KnownScan]) -> None:
        now = time.time()
        for name, scan in self.scans.items():
            self.scans[name] = replace(scan, removal_time=scan.removal_time or now)
        for name, scan in scans.items():
            addition_time = self.scans[name].addition_time if name in self.scans else now
            self.scans[name] = replace(scan, addition_time=addition_time)

    def check_removed_scans(self, scans: dict[str, KnownScan], limit: float, outdir: Path) -> None:
        """Many scans of a cohort gone at once means a wrong path or a lost mount."""
        for cohort in [] if self.is_synthetic else {scan.cohort for scan in scans.values()}:
            known = [n for n, s in self.scans.items() if s.cohort == cohort and not s.removal_time]
            removed = [name for name in known if name not in scans]
            if len(removed) > limit * len(known):
                source = "data.scans" if cohort == FIRST else f"the cohort {cohort}"
                raise StudyError(
                    f"{len(removed)} of the {len(known)} scans in {outdir} are no longer in "
                    f"{source} ({name_some(removed, 3)}), so nothing was changed. Is the path "
                    "right, and its disk mounted? For another cohort, choose another outdir. If "
                    "they are really gone, set max_removed_share to 1 for one run."
                )


def read_state(outdir: Path) -> OutdirState:
    """Return the stored state, or what release 0.2 or 0.3 stored of it."""
    if state := read_if_whole(outdir / paths.STATE, OutdirState):
        return state
    if not ((outdir / paths.ROSTER).exists() and (outdir / paths.COHORTS).exists()):
        return OutdirState()
    roster = read_record(outdir / paths.ROSTER, dict)
    scans = index_scans(read_record(outdir / paths.COHORTS, dict[str, Cohort]))
    return OutdirState(scans, roster["synthetic"], roster["audited"])


def index_scans(cohorts: dict[str, Cohort]) -> dict[str, KnownScan]:
    entries = [entry for cohort in cohorts.values() for entry in cohort.entries]
    # A held-out scan is also listed under the cohort that it was taken from.
    listed = (entry for entry in entries if entry.cohort != HELD_OUT)
    return {entry.name: KnownScan(entry.subject, entry.cohort or FIRST) for entry in listed}


def glob_pattern(outdir: Path, pattern: str) -> Iterator[Path]:
    """Yield what exists of a path with wildcards."""
    return outdir.glob(re.sub(r"{\w+}", "*", pattern))


def find_scan_files(outdir: Path) -> Iterator[tuple[str, Path]]:
    """Yield each file that looks like a scan's own, with the name of that scan."""
    for pattern in paths.BATCHES:
        for path in glob_pattern(outdir, str(Path(pattern).with_name("*"))):
            name, _, suffix = path.name.removeprefix(PARTIAL).partition(".")
            if suffix in paths.SCAN_SUFFIXES:
                yield name, path
