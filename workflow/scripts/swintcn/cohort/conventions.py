"""How each public cohort names its files and codes its tables. A new cohort is one entry here."""

import re
from collections.abc import Mapping, Set
from dataclasses import dataclass, field
from functools import lru_cache

# Meanings that are no class unless `classes` lists them: their scans are left out.
OTHER, IMPAIRED, PATIENT = "other", "impaired, not MCI", "Patient"
UNCLASSED = {OTHER, IMPAIRED, PATIENT}

Codes = Mapping[str, Mapping[str, str]]  # by header, what a cell means; "" is unknown


@dataclass(frozen=True)
class Convention:
    name: str
    # Patterns for a path or a cell, whose groups are the fields of `Named`. One of `subjects`
    # must match; then each of `details` adds what it finds, and the first to give a field wins.
    subjects: tuple[str, ...]
    details: tuple[str, ...] = ()
    # A table is the cohort's if it has all the headers of any one of these.
    marks: tuple[Set[str], ...] = ()
    codes: Codes = field(default_factory=dict)
    month_first: bool = False
    uses_uds_codes: bool = False  # for missing values; see `missing_codes`


@dataclass(frozen=True)
class Named:
    """What a name says of a scan."""

    cohort: str
    subject: str
    number: str = ""  # by which tables may know the subject instead
    session: str = ""
    date: str = ""
    day: str = ""  # since entering the study
    image: str = ""
    series: str = ""  # its description, in a download that also holds scans other than T1
    site: str = ""
    diagnosis: str = ""
    sex: str = ""


_SEXES = {"1": "M", "2": "F"}
_STAGES = {"1": "CN", "2": "MCI", "3": "AD"}
_CHANGES = _STAGES | {"4": "MCI", "5": "AD", "6": "AD", "7": "CN", "8": "MCI", "9": "CN"}
_NOW = {"NL": "CN", "MCI": "MCI", "Dementia": "AD"}
_SESSION = r"(?<![A-Za-z0-9])(?P<session>ses-[A-Za-z0-9]+)"
_DATED = r"\d{4}-\d\d-\d\d_\d\d_\d\d_\d\d[.\d]*"
# Downloads from LONI's Image and Data Archive. The time in a file's name is not the scan's.
_LONI = (
    _SESSION,
    rf"(?P<series>[^/]+)/{_DATED}/[SI]\d+",
    r"(?P<date>\d{4}-\d\d-\d\d)",
    r"_(?P<series>(?:MR|PT)_[^/]*)_[Bb]r_[^/]*$",
    r"_I(?P<image>\d+)(?:\.[^/]*)?$",
    r"/I(?P<image>\d+)(?:/|$)",
)

CONVENTIONS = (
    Convention(
        "ADNI",
        subjects=(
            r"(?<!\d)(?P<subject>(?P<site>\d{3})_S_(?P<number>\d{4,5}))(?!\d)",
            r"(?P<subject>(?:sub-)?ADNI(?P<site>\d{3})S(?P<number>\d{4,5}))",
        ),
        details=_LONI,
        marks=(
            {"imagedataid"},
            *(
                {person, visit}
                for person in ("rid", "ptid")
                for visit in ("viscode", "viscode2", "examdate", "phase")
            ),
        ),
        codes={
            "diagnosis": _STAGES,
            "dxcurren": _STAGES | {"7": OTHER},
            "dxchange": _CHANGES,
            "dx": {f"{was} to {now}": _NOW[now] for was in _NOW for now in _NOW},
            "ptgender": _SEXES,
            "sex": {"X": "", "U": ""},
        },
        month_first=True,
    ),
    # Its tables are laid out and coded as ADNI's.
    Convention(
        "AIBL",
        subjects=(
            rf"(?:^|/)(?P<subject>(?P<number>\d+))/[^/]+/{_DATED}/[SI]\d+",
            r"(?<![A-Za-z])AIBL_(?P<subject>(?P<number>\d+))_(?:MR|PT)_",
            r"(?P<subject>sub-AIBL(?P<number>\d+))",
        ),
        details=_LONI,
    ),
    Convention(
        "OASIS",
        subjects=(r"(?i)(?P<subject>OAS[12]_\d{4})_(?P<session>MR\d+)",),
    ),
    Convention(
        "OASIS-3",
        subjects=(r"(?P<subject>OAS(?P<number>[34]\d{4}))",),
        details=(
            r"(?:OAS\d{5}_[^/]*?|sess?-)(?P<session>d(?P<day>-?\d{4,5}))",
            _SESSION,
            r"_sess?-d\d+_(?P<series>[^/]+)$",
            r"OAS\d{5}_\w+_d\d+/(?P<series>.+)",
        ),
        marks=({"oasisid"},),
        codes={"gender": _SEXES},
        uses_uds_codes=True,
    ),
    Convention(
        "MIRIAD",
        subjects=(r"(?i)miriad_(?P<subject>(?P<number>\d+))",),
        details=(
            r"_\d+_(?P<diagnosis>AD|HC)_(?P<sex>[MF])",
            r"_(?P<session>\d+)_MR_\d",
        ),
    ),
    Convention(
        "NACC",
        subjects=(r"(?P<subject>NACC(?P<number>\d{6}))",),
        details=_LONI,
        marks=({"naccid"},),
        codes={
            "naccudsd": {"1": "CN", "2": IMPAIRED, "3": "MCI", "4": "dementia", "8": ""},
            "sex": _SEXES,
            "naccsex": _SEXES,
        },
        month_first=True,
        uses_uds_codes=True,
    ),
    Convention("", (r"(?<![A-Za-z0-9])(?P<subject>sub-[A-Za-z0-9]+)",), details=(_SESSION,)),
)
_PLAIN = Convention("", ())
_SUBJECT_PATTERNS = [
    (convention, re.compile(pattern))
    for convention in CONVENTIONS
    for pattern in convention.subjects
]


@lru_cache(maxsize=4096)
def recognise(text: str) -> Named | None:
    """`text` is a path below the folder of the scans, or a cell of a table."""
    for convention, pattern in _SUBJECT_PATTERNS:
        if subject := pattern.search(text):
            # A folder above the subject's may be named by the download's date.
            own = text[text.rfind("/", 0, subject.start("subject")) + 1 :]
            found = filter(None, (re.search(detail, own) for detail in convention.details))
            fields: dict[str, str] = {}
            for match in subject, *found:
                fields = match.groupdict() | fields
            return Named(convention.name, **fields)
    return None


def convention_of_table(headers: Set[str]) -> Convention:
    """`headers` are as `fold_text` writes them."""
    return next((one for one in CONVENTIONS if any(m <= headers for m in one.marks)), _PLAIN)
