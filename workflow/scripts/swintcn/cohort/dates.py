"""Reading a table's dates, where the table or its cohort settles the order of day and month."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from functools import lru_cache

from swintcn.cohort.tables import Row, strip_zero_fraction
from swintcn.errors import StudyError

YEAR = 365.25  # days
_PLAIN = ("%Y-%m-%d", "%Y%m%d", "%d-%b-%Y", "%d-%b-%y", "%b-%d-%Y", "%d-%B-%Y", "%B-%d-%Y")
_ORDERS = {True: ("%m-%d-%Y", "%m-%d-%y"), False: ("%d-%m-%Y", "%d-%m-%y")}  # by month first
# BIDS marks dates that were shifted for anonymity by a year of 1925 or earlier.
LAST_SHIFTED_DAY = date(1925, 12, 31).toordinal()


@dataclass(frozen=True)
class BirthDate:
    day: int  # its ordinal; in the 1900s unless `has_century`
    has_century: bool


def read_dates(rows: Iterable[Row], month_first: bool) -> dict[str, int]:
    """Each date's day number, by its text. `month_first` is for where the dates do not show it."""
    places = {row.known("date"): row.place for row in reversed(list(rows)) if row.known("date")}
    plain = {text: day for text in places if (day := _day(text, _PLAIN))}
    rest = [text for text in reversed(places) if text not in plain]
    readings = {order: {text: _day(text, _ORDERS[order]) for text in rest} for order in _ORDERS}
    whole = [days for days in readings.values() if None not in days.values()]
    if not whole:
        unread = ([text for text in rest if not days[text]] for days in readings.values())
        text = min(unread, key=len)[0]
        raise StudyError(
            f"{places[text]}: '{text}' is no date, or is not written like the others. Write the "
            "dates as YYYY-MM-DD."
        )
    if not month_first and (unsure := [text for text in rest if whole[0][text] != whole[-1][text]]):
        raise StudyError(
            f"{places[unsure[0]]}: write the date '{unsure[0]}' as YYYY-MM-DD. No date in the "
            "table shows whether the day or the month comes first."
        )
    return plain | {text: day for text, day in whole[0].items() if day}


def parse_birth_date(text: str, month_first: bool | None = None) -> BirthDate | None:
    """Parse a date of birth. A year, or a month and a year, stands for its middle.

    `month_first` is the order of day and month in the column. If it is None, a date that depends
    on the order counts as its year.
    """
    text = _normalise_date(strip_zero_fraction(text)).strip("-")
    has_century = not re.fullmatch(r"(?!.*\d{3})(.*-)?\d\d", text)
    if not has_century:
        text = f"{text[:-2]}19{text[-2:]}"
    orders = _ORDERS if month_first is None else [month_first]
    days = {day for order in orders if (day := _day(text, _ORDERS[order]))}
    if day := _day(text, _PLAIN) or (days.pop() if len(days) == 1 else None):
        return BirthDate(day, has_century)
    if month := _day(text, ("%m-%Y", "%Y-%m", "%b-%Y")):
        return BirthDate(month + 15, has_century)
    year = re.search(r"(?<!\d)(19|20)\d\d(?!\d)", text)
    return BirthDate(date(int(year[0]), 7, 2).toordinal(), has_century) if year else None


def infer_month_first(texts: Iterable[str]) -> bool | None:
    """Return the order of day and month that `texts` prove, or None if they prove none or both."""
    readings = ([order for order in _ORDERS if _day(text, _ORDERS[order])] for text in texts)
    proven = {orders[0] for orders in readings if len(orders) == 1}
    return proven.pop() if len(proven) == 1 else None


def day_of(iso: str) -> int | None:
    return _day(iso, _PLAIN[:1])


def parse_plain_date(text: str) -> int | None:
    """Return the ordinal of a date that starts with its year or spells its month, or else None."""
    return _day(text, _PLAIN)


def format_day(day: float) -> str:
    """Return the ordinal `day` as YYYY-MM-DD."""
    return date.fromordinal(round(day)).isoformat()


def _normalise_date(text: str) -> str:
    """Drop the time of day, and separate the fields by hyphens."""
    return re.sub(r"[/., ]+", "-", re.sub(r"[T ]\d\d?:\d\d.*", "", text))


def _day(text: str, formats: tuple[str, ...]) -> int | None:
    return _parse_day(_normalise_date(text), formats)


@lru_cache(maxsize=2**16)
def _parse_day(text: str, formats: tuple[str, ...]) -> int | None:
    for spelling in formats:
        with suppress(ValueError):
            return datetime.strptime(text, spelling).toordinal()
    return None
