"""Subject and session IDs. They are opaque text, except where a cohort's convention reads them."""

import re
from functools import lru_cache

from swintcn.cohort.conventions import recognise
from swintcn.cohort.tables import Row

# In ADNI's tables ID numbers the row, so it comes last.
ID_ALIASES = {
    "subject": [
        *("subject", "subjectid", "participantid", "participant"),
        *("naccid", "ptid", "oasisid", "rid", "id"),
    ],
    "session": [
        *("session", "sessionid", "mriid", "oasissessionlabel"),
        *("viscode2", "viscode", "visit"),
    ],
}
# The baseline's MRI is taken at screening.
BASELINE = {"sc", "scmri", "screening", "bl", "baseline", "m0"}


def ids_in_row(row: Row) -> tuple[str, str]:
    """Subject and session. OAS1_0061_MR1 and OAS1_0061_MR2 are two sessions of one person."""
    return parse_ids(row.required("subject"), row.known("session"))


def parse_ids(subject: str, session: str) -> tuple[str, str]:
    """Return the subject and session that two cells name; either cell may hold both."""
    if (joined := recognise(subject)) and joined.session:
        subject, session = joined.subject, session or joined.session
    if (joined := recognise(session)) and joined.session:
        session = joined.session
    return subject, session


def match_key(identifier: str) -> str:
    """What two spellings of one ID share: tables often drop BIDS prefixes or change the case."""
    key = identifier.casefold()
    return key[4:] if key.startswith(("sub-", "ses-")) else key


def person_key(subject: str) -> str:
    """As `match_key`; and 011_S_0002 is Clinica's sub-ADNI011S0002."""
    named = recognise(subject) or recognise(subject.upper())
    return f"{named.cohort} {int(named.number)}" if named and named.number else match_key(subject)


@lru_cache(maxsize=4096)
def visit_code(session: str) -> str:
    """ses-M48 is ses-M048, and visit2 is 2."""
    code = re.sub(r"^(visit|session|timepoint)[-_ ]?(?=\d)", "", match_key(session))
    return re.sub(r"(?<![\d.])0+(?=\d)", "", code)


def parse_months(code: str) -> int | None:
    """Return the months since baseline that a `visit_code` such as m24 states."""
    match = re.fullmatch(r"m(\d+)", code)
    # M1 and M2 more often count measurements than months.
    return int(match[1]) if match and int(match[1]) % 3 == 0 else None


def natural_order(text: str) -> list[tuple[int, str]]:
    """A sort key under which slice 2 comes before slice 10."""
    return [(int(digits or -1), rest) for digits, rest in re.findall(r"(\d+)|(\D+)", text)]


def session_order(session: str) -> tuple[bool, list[tuple[int, str]]]:
    code = visit_code(session)
    return code not in {"", "pre", *BASELINE}, natural_order(code)
