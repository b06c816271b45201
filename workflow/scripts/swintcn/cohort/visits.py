"""A row of any table, as what it says about a subject at some time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import median

from swintcn.cohort.dates import YEAR, BirthDate
from swintcn.cohort.identifiers import BASELINE, parse_months

LABEL = "label"


@dataclass(frozen=True, slots=True)
class When:
    """Tables keep either of two clocks, or both. None is unknown."""

    date: float | None = None  # a day's number
    day: float | None = None  # since the subject entered the study

    def __bool__(self) -> bool:
        return self.date is not None or self.day is not None

    def since(self, other: "When") -> float | None:
        for ours, theirs in (self.date, other.date), (self.day, other.day):
            if ours is not None and theirs is not None:
                return ours - theirs
        return None


@dataclass(frozen=True, slots=True)
class Visit:
    subject: str
    # What is known, by column. An empty LABEL overrides that of the whole subject.
    values: Mapping[str, str | float]
    session: str = ""
    when: When = When()
    image: str = ""
    place: str = field(default="", compare=False)
    table: str = ""
    birth: BirthDate | None = None
    has_enrolment_label: bool = False  # the label holds at baseline, whatever the row's time
    dates_scan: bool = False  # the row is a session's own, so its time is that of the scan

    @property
    def is_general(self) -> bool:
        """Whether it holds for all the subject's sessions."""
        return not (self.session or self.when or self.image)


@dataclass(frozen=True)
class Clock:
    """Joins a subject's two clocks."""

    origin: float | None  # the date of day 0
    from_entry: bool  # whether day 0 is known to be the baseline

    @classmethod
    def of(cls, times: Sequence[tuple[str, When]]) -> "Clock":
        """From the code and time of each of the subject's visits and scans."""
        dated = [(code, when.date, when.day) for code, when in times if when.date is not None]
        if origins := [date - day for _, date, day in dated if day is not None]:
            return cls(median(origins), True)
        if baselines := [date for code, date, _ in dated if code in BASELINE]:
            return cls(max(baselines), True)
        if not dated or any(when.day is not None for _, when in times):
            return cls(None, True)
        due = [(months, date) for code, date, _ in dated if (months := parse_months(code))]
        if due:
            months, date = min(due)
            return cls(date - months * YEAR / 12, True)
        return cls(min(date for _, date, _ in dated), False)

    def filled(self, when: When) -> When:
        if self.origin is None or not when:
            return when
        if when.date is None:
            return When(self.origin + (when.day or 0), when.day)
        return when if when.day is not None else When(when.date, when.date - self.origin)

    def years(self, when: When, code: str) -> float | None:
        """Since day 0. Without a time, a code such as m24 says when the visit was due."""
        if when.day is not None:
            return when.day / YEAR
        if when or not self.from_entry:
            return None
        if (months := parse_months(code)) is not None:
            return months / 12
        return 0.0 if code in BASELINE else None
