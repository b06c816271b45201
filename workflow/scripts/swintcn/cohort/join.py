"""Matching a subject's scans to their visits: by image ID, visit code, or the nearest date."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum

from swintcn.cohort.classes import IGNORED
from swintcn.cohort.dates import LAST_SHIFTED_DAY, YEAR, format_day
from swintcn.cohort.entry import EXTRA
from swintcn.cohort.identifiers import BASELINE, parse_months, session_order, visit_code
from swintcn.cohort.participants import MOST
from swintcn.cohort.scan import Scan
from swintcn.cohort.visits import LABEL, Clock, Visit, When
from swintcn.errors import StudyError

# ADNI's phases reuse codes such as y1, so a code that lies further off means another visit.
MAX_CODE_GAP = YEAR
# A two-digit birth year is in the 1900s unless that gives a greater age than this.
MAX_AGE_YEARS = 110
NOT_BASELINE = "no diagnosis for this session: the tables have only the diagnosis at baseline"
# Yearly visits; and in ADNI 2, whose v01 to v03 are screening and baseline, the later ones.
_YEARLY_CODE, _ADNI_FOLLOW_UP_CODE = re.compile(r"y[1-9]\d*"), re.compile(r"v([4-9]|\d\d)")


class By(IntEnum):
    """Best first."""

    IMAGE = 0
    CODE = 1
    BASELINE_CODE = 2
    DATE = 3
    ANY_VISIT = 4  # nothing says which it is, so they must agree
    SUBJECT = 5


WORDS = ["image ID", "visit code", "visit code", "date", "subject", "subject"]


@dataclass(frozen=True)
class Link:
    by: By
    gap: float | None  # days from the visit to the scan
    visit: Visit


@dataclass(frozen=True)
class Matched:
    """A scan, and the rows that may describe it, best first."""

    scan: Scan
    links: list[Link]
    years: float | None  # since the subject's baseline
    code: str = ""  # of its visit

    def value(self, column: str) -> str | float | None:
        """Return the value in the best row that has `column`; None if no row is the best."""
        best = next((link for link in self.links if column in link.visit.values), None)
        return None if best is None or self.find_conflict(column) else best.visit.values[column]

    def find_conflict(self, column: str) -> tuple[Visit, Visit] | None:
        """Return two visits that differ in `column`, if nothing says which is the scan's."""
        links = (link for link in self.links if column in link.visit.values)
        if (best := next(links, None)) is None or best.by != By.ANY_VISIT:
            return None
        rivals = (link.visit for link in links if link.by == By.ANY_VISIT)
        rival = next((v for v in rivals if v.values[column] != best.visit.values[column]), None)
        return (best.visit, rival) if rival else None

    def check_determined(self, column: str) -> None:
        """Raise StudyError if `find_conflict` finds two visits."""
        if visits := self.find_conflict(column):
            rows = " but ".join(f"{visit.values[column]} in {visit.place}" for visit in visits)
            raise StudyError(
                f"The {column.removeprefix(EXTRA)} of {self.scan.subject} differs between sessions "
                f"({rows}), and nothing says which is that of {self.scan.paths[0]}. List the scan "
                "with its session or date in a table that has a column `path`."
            )


@dataclass(frozen=True)
class Label:
    diagnosis: str = ""
    reason: str = ""  # why there is none
    visit: str = ""
    matched_by: str = ""
    gap_days: float | None = None


class History:
    """One subject's visits, from every table, and scans."""

    def __init__(self, visits: Sequence[Visit], scans: Sequence[Scan], window_days: float) -> None:
        self._window = window_days
        # AIBL dates its visits in other tables than those that diagnose them.
        dated = {visit_code(v.session): v.when for v in reversed(visits) if v.session and v.when}
        visits = [
            v if v.when else replace(v, when=dated.get(visit_code(v.session), When()))
            for v in visits
        ]
        dates = [visit.when.date for visit in visits if visit.when.date is not None]
        if min(dates, default=0) > LAST_SHIFTED_DAY:
            scans = list(map(_drop_shifted_date, scans))
        occasions: list[Visit | Scan] = [*visits, *scans]
        self._clock = Clock.of([(visit_code(one.session), one.when) for one in occasions])
        self.visits = [replace(visit, when=self._clock.filled(visit.when)) for visit in visits]
        self.scans = [self._matched(scan) for scan in scans]

    def _matched(self, scan: Scan) -> Matched:
        listed = [visit for visit in self.visits if scan.image and visit.image == scan.image]
        when = scan.when or next((visit.when for visit in listed if visit.when), When())
        is_code = not scan.is_named_by_time and scan.session != _iso(scan.when)
        own = scan.session if is_code else ""
        code = visit_code(own or next((v.session for v in listed if v.session), ""))
        if not scan.session and scan.image:
            scan = replace(scan, session=_iso(when) or f"I{scan.image}")
        when = self._clock.filled(when)
        links = self._links(scan, code, when)
        if when.day is None:
            # A session's own row dates the scan more exactly than a clinical visit does.
            coded = [
                link.visit for link in links if link.by <= By.BASELINE_CODE and link.visit.when
            ]
            if visit := min(coded, key=lambda visit: not visit.dates_scan, default=None):
                when = When(when.date or visit.when.date, visit.when.day)
                links = self._links(scan, code, when)
        scan = replace(scan, when=when)
        return Matched(scan, links, self._clock.years(when, code), code)

    def _links(self, scan: Scan, code: str, when: When) -> list[Link]:
        links, unsure, settled = [], [], set()
        for visit in self.visits:
            gap, theirs = when.since(visit.when), visit_code(visit.session)
            is_near = abs(gap or 0) <= max(MAX_CODE_GAP, self._window)
            if visit.is_general:
                by = By.SUBJECT
            elif scan.image and visit.image == scan.image:
                by = By.IMAGE
            elif theirs and theirs in (code, visit_code(scan.session)) and is_near:
                by = By.CODE
            elif {code, theirs} <= BASELINE and is_near:
                by = By.BASELINE_CODE
            elif gap is not None and abs(gap) <= self._window:
                by = By.DATE
            elif gap is not None or (code and theirs) or (scan.image and visit.image):
                settled.add(visit.table)
                continue
            else:
                unsure.append(Link(By.ANY_VISIT, None, visit))
                continue
            links.append(Link(by, gap, visit))
            settled |= {visit.table} if by != By.SUBJECT else set()
        links += [link for link in unsure if link.visit.table not in settled]
        return sorted(links, key=_closeness)

    def label(self, matched: Matched) -> Label:
        links = [link for link in matched.links if LABEL in link.visit.values]
        own = [link for link in links if link.by != By.SUBJECT]
        # An empty label at the scan's own visit overrides that of the whole subject.
        labelled = [link for link in own or links if link.visit.values[LABEL]]
        if not labelled:
            return Label(reason=self._why_unlabelled(matched, bool(own)))
        best = labelled[0]
        if best.visit.has_enrolment_label and not self._is_baseline(matched):
            is_ignored = best.visit.values[LABEL] == IGNORED
            return Label(IGNORED) if is_ignored else Label(reason=NOT_BASELINE)
        rivals = (link for link in labelled if (link.by, link.gap) == (best.by, best.gap))
        if rival := next(
            (r for r in rivals if r.visit.values[LABEL] != best.visit.values[LABEL]), None
        ):
            return Label(reason=self._disagreement(matched.scan, best, rival))
        visit, gap = best.visit, None if best.gap is None else round(best.gap)
        name = "" if best.by == By.ANY_VISIT else visit.session or _iso(visit.when)
        return Label(
            str(visit.values[LABEL]), "", name, WORDS[best.by] if visit.table else "path", gap
        )

    def _is_baseline(self, matched: Matched) -> bool:
        """Return whether the scan belongs to the subject's first visit."""
        nearest = next((link for link in matched.links if link.by <= By.DATE), None)
        code = matched.code or (visit_code(nearest.visit.session) if nearest else "")
        if matched.code in BASELINE:
            return True
        is_adni_follow_up = matched.scan.cohort == "ADNI" and _ADNI_FOLLOW_UP_CODE.fullmatch(code)
        if parse_months(code) or _YEARLY_CODE.fullmatch(code) or is_adni_follow_up:
            return False
        if matched.years is not None:
            first_years = min(scan.years for scan in self.scans if scan.years is not None)
            return matched.years == first_years and matched.years * YEAR <= self._window
        if matched.scan.image and not matched.code:
            return len(self.scans) == 1
        if matched.scan.when.date is not None:
            return all(matched.scan.when.date <= (s.scan.when.date or math.inf) for s in self.scans)
        sessions = [other.scan.session for other in self.scans]
        if nearest:
            sessions += [v.session for v in self.visits if v.table == nearest.visit.table]
        first_order = min(map(session_order, filter(None, sessions)), default=session_order(""))
        return session_order(matched.scan.session) <= first_order

    def _why_unlabelled(self, matched: Matched, has_visit: bool) -> str:
        labelled = [visit for visit in self.visits if LABEL in visit.values]
        if not labelled:
            return "not in the participants table"
        gaps = (matched.scan.when.since(v.when) for v in labelled if v.values[LABEL])
        nearest = min((abs(gap) for gap in gaps if gap is not None), default=None)
        if has_visit or nearest is None:
            return "no diagnosis for this session"
        return f"no diagnosis within {self._window:g} days: the nearest is {nearest:.0f} days away"

    def _disagreement(self, scan: Scan, first: Link, second: Link) -> str:
        rows = " but ".join(f"{x.visit.values[LABEL]} in {x.visit.place}" for x in (first, second))
        if first.by != By.ANY_VISIT:
            if first.visit.when:
                return f"the tables disagree on the diagnosis: {rows}"
            raise StudyError(f"Conflicting rows for {scan.subject}: the diagnosis is {rows}.")
        if scan.image and not scan.when and any(visit.image for visit in self.visits):
            return f"the date of the scan is unknown: no table lists the image I{scan.image}"
        advice = "Give the scan a session or date in a scan table"
        if scan.when:
            advice = "Add a table that dates the visits to data.participants"
        elif scan.image:
            advice = "Add the image collection's CSV, which dates each image, to data.participants"
        raise StudyError(
            f"The diagnosis of {scan.subject} differs between sessions ({rows}), and nothing says "
            f"which is that of {scan.paths[0]}. {advice}."
        )

    def age(self, matched: Matched) -> float | None:
        """At the scan."""
        return next((round(age, 2) for age in self._ages(matched)), None)

    def _ages(self, matched: Matched) -> Iterator[float]:
        when, years = matched.scan.when, matched.years
        is_determined = len(self.scans) == 1 and not matched.find_conflict("age")
        for link in matched.links:
            is_own = link.by <= By.DATE or (link.by == By.ANY_VISIT and is_determined)
            if "age" in link.visit.values and is_own:
                yield float(link.visit.values["age"]) + (link.gap or 0) / YEAR
        for visit in self.visits:
            if "age" in visit.values and (gap := when.since(visit.when)) is not None:
                yield float(visit.values["age"]) + gap / YEAR
        if (entry := self.constant("entry_age")) is not None and years is not None:
            yield float(entry) + years
        if (age_from_birth := self._compute_age_from_birth(matched.scan)) is not None:
            yield age_from_birth
        # One age for the whole subject is that at their first scan.
        if (age := self._general_age() or entry) is not None:
            first = min((one.years for one in self.scans if one.years is not None), default=0)
            yield float(age) + (0 if years is None else years - first)

    def _compute_age_from_birth(self, scan: Scan) -> float | None:
        visit = next((visit for visit in self.visits if visit.birth), None)
        date = scan.when.date
        if not (visit and visit.birth and date) or date <= LAST_SHIFTED_DAY:
            return None
        age = (date - visit.birth.day) / YEAR
        scanned = f"at the scan of {format_day(date)}"
        if not visit.birth.has_century and age > MAX_AGE_YEARS:
            return age - 100
        if not visit.birth.has_century and age >= 100:
            raise StudyError(
                f"{visit.place}: with a two-digit birth year, {scan.subject} is {age - 100:.0f} or "
                f"{age:.0f} years old {scanned}. Write the year with four digits."
            )
        if not 0 <= age <= MOST["age"]:
            raise StudyError(
                f"{visit.place}: the date of birth {format_day(visit.birth.day)} makes "
                f"{scan.subject} {age:.0f} years old {scanned}. Correct one of the dates."
            )
        return age

    def _general_age(self) -> str | float | None:
        general = (visit.values for visit in self.visits if visit.is_general)
        return next((values["age"] for values in general if "age" in values), None)

    def lasting(self, matched: Matched, column: str) -> str | float | None:
        """The value at the scan; or else one that never changes, such as a genotype, if it was
        known by then."""
        if (value := matched.value(column)) is not None:
            return value
        holding = [visit for visit in self.visits if column in visit.values]
        was_known = any((matched.scan.when.since(visit.when) or -1) >= 0 for visit in holding)
        values = {visit.values[column] for visit in holding}
        return values.pop() if was_known and len(values) == 1 else None

    def constant(self, column: str) -> str | float | None:
        """What holds at every visit, such as sex, from any row."""
        return next((visit.values[column] for visit in self.visits if column in visit.values), None)

    def course(self) -> list[tuple[float, str]]:
        """The time in years, or NaN, and the diagnosis of each visit, with or without a scan."""
        visits = [v for v in self.visits if v.values.get(LABEL) and not v.is_general]
        visits = [visit for visit in visits if not visit.has_enrolment_label]
        times = (self._clock.years(visit.when, visit_code(visit.session)) for visit in visits)
        return [
            (math.nan if years is None else years, str(visit.values[LABEL]))
            for years, visit in zip(times, visits, strict=True)
        ]


def _closeness(link: Link) -> tuple[object, ...]:
    """Between two visits as near as each other, the earlier."""
    visit, gap = link.visit, link.gap or 0
    order = (visit.when.day or 0, session_order(visit.session)) if link.by == By.ANY_VISIT else ()
    return link.by, abs(gap), -gap, order


def _drop_shifted_date(scan: Scan) -> Scan:
    """A date that was shifted for anonymity cannot be compared with the tables' true dates."""
    is_shifted = scan.when.date is not None and scan.when.date <= LAST_SHIFTED_DAY
    return replace(scan, when=When(day=scan.when.day)) if is_shifted else scan


def _iso(when: When) -> str:
    return "" if when.date is None else format_day(when.date)
