"""One scan as found on disk."""

import re
from dataclasses import dataclass, field, replace

from swintcn.cohort.conventions import Named
from swintcn.cohort.dates import day_of
from swintcn.cohort.visits import When
from swintcn.keys import digest


@dataclass(frozen=True)
class Scan:
    subject: str
    session: str
    paths: tuple[str, ...]  # a volume's file(s), a DICOM series, or pictures in slice order
    run: str = ""  # tells apart the scans of one session
    class_folder: str = ""
    orientation: str | None = None  # set where the layout knows better than the file
    named_file: str = ""  # of DICOM: the one whose series is meant
    # What a cohort's naming says.
    cohort: str = ""
    when: When = field(default_factory=When)
    image: str = ""
    series: str = ""
    site: str = ""
    sex: str = ""
    is_declared_t1: bool = False  # by a BIDS suffix, whatever else `series` says
    is_named_by_time: bool = False  # `session` only repeats `when`, so it is no visit code
    visit_id: str = ""  # the name that `subject` and `session` were split from, such as p0_visit2

    @property
    def name(self) -> str:
        """A file name that is safe whatever the IDs hold, and distinct for distinct scans."""
        readable = re.sub(r"[^A-Za-z0-9]+", "_", f"{self.subject}_{self.session}").strip("_")
        return f"{readable[:60]}_{digest(self.subject, self.session, self.run)[:8]}"


def with_named(scan: Scan, named: Named | None) -> Scan:
    if named is None:
        return scan
    return replace(
        scan,
        cohort=named.cohort,
        when=When(day_of(named.date), float(named.day) if named.day else None),
        image=named.image,
        series=named.series,
        site=named.site.lstrip("0"),
        sex=named.sex,
    )
