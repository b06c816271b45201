"""What is known of a scan: before preprocessing, and as its row of scans.tsv afterwards."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from swintcn.atomic import PathLike
from swintcn.files import read_tsv, write_tsv
from swintcn.records import values_of

COLUMNS = (
    *("subject", "session", "status", "reason", "volume"),
    *("diagnosis", "age", "sex", "site", "mmse"),
    *("brain_ml", "dice", "correlation", "coverage", "failed", "duplicate_of", "name", "source"),
    *("visit", "matched_by", "gap_days", "motion", "noise", "contrast"),
    *("cohort", "target", "third"),
)
EXTRA = "column:"  # before the name of one of the user's own
HEAD_SIZE = "head_size"
FIRST_COLUMNS = COLUMNS[: COLUMNS.index("source") + 1]  # which every release has written
SCORES = ("brain_ml", "dice", "correlation", "coverage", "motion", "noise", "contrast")
_NUMBERS = ("age", "mmse", "gap_days", "target", *SCORES)


@dataclass(frozen=True)
class Entry:
    name: str
    subject: str
    session: str = ""
    source: str = ""
    reason: str = ""  # why it is left out
    diagnosis: str = ""
    age: float | None = None
    sex: str = ""
    site: str = ""
    mmse: float | None = None
    years: float | None = None  # the time of the session, for the conversion task
    forced: bool = False  # by qc.include
    # The row that gave the diagnosis.
    visit: str = ""
    matched_by: str = ""
    gap_days: float | None = None  # from the visit to the scan
    cohort: str = ""  # where there are several
    columns: dict[str, str] = field(default_factory=dict)  # the user's own
    # For regression: the value, and the third of the study's values in which it lies.
    target: float | None = None
    third: str = ""
    # By column, the cells such as >1700 that were read as their limit.
    censored: dict[str, str] = field(default_factory=dict)

    @property
    def group(self) -> str:
        """What subjects are stratified and described by; "" without a label."""
        return self.third or self.diagnosis

    def values(self) -> dict[str, str]:
        """What `features` and `adjust_for` can name."""
        own = {name: getattr(self, name) for name in ("age", "sex", "site", "mmse", "cohort")}
        own[HEAD_SIZE] = getattr(self, "brain_ml", None)
        return self.columns | {name: "" if v is None else str(v) for name, v in own.items()}


@dataclass(frozen=True)
class ScanRow(Entry):
    volume: Path | None = None
    brain_ml: float | None = None
    dice: float | None = None
    correlation: float | None = None
    coverage: float | None = None
    motion: float | None = None
    noise: float | None = None
    contrast: float | None = None
    failed: bool = False  # reading or quality control, and not left out on purpose
    duplicate_of: str = ""

    @property
    def person(self) -> str:
        """Subjects who share an image are one person, under the first of their IDs."""
        return self.duplicate_of or self.subject


def write_scans(path: PathLike, scans: Sequence[ScanRow]) -> None:
    """A volume's path starts at the table's folder."""
    rows = (
        values_of(scan)
        | {EXTRA + name: value for name, value in scan.columns.items()}
        | {
            "status": "excluded" if scan.reason else "ok",
            "failed": "yes" if scan.failed else "",
            "volume": scan.volume and os.path.relpath(scan.volume, Path(path).parent),
        }
        for scan in scans
    )
    extra = dict.fromkeys(EXTRA + name for scan in scans for name in scan.columns)
    write_tsv(path, rows, [*COLUMNS, *extra])


def read_scans(path: PathLike) -> list[ScanRow]:
    def record(cells: dict[str, str]) -> ScanRow:
        cells = dict.fromkeys(COLUMNS, "") | cells
        volume = cells["volume"] and os.path.normpath(Path(path).parent / cells["volume"])
        values: dict = {column: cells[column] for column in COLUMNS if column != "status"}
        values |= {column: float(cells[column]) if cells[column] else None for column in _NUMBERS}
        values |= {"failed": bool(cells["failed"]), "volume": Path(volume) if volume else None}
        extra = {n.removeprefix(EXTRA): cell for n, cell in cells.items() if n.startswith(EXTRA)}
        return ScanRow(**values, columns=extra)

    return list(map(record, read_tsv(path)))
