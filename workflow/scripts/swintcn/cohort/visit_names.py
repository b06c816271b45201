"""File and directory names that hold both a subject and a visit, such as `p0_visit2`."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from swintcn.cohort.dates import parse_plain_date
from swintcn.cohort.scan import Scan
from swintcn.cohort.series import is_named_t1
from swintcn.cohort.visits import When
from swintcn.errors import StudyError

_VISIT_WORD = (
    r"(?:visit|session|ses|timepoint|tp|wave|month|week|year|follow[-_]?up|fu)[-_ ]?\d+"
    r"|baseline|bl|screening|follow[-_]?up|fu"
)
_REPEAT_WORD = r"(?:run|rep|repeat|rescan|retest)[-_ ]?\d*"
_DATE = r"(?:19|20)\d\d-?[01]\d-?[0-3]\d"
# These can also number subjects, as in AD_M01 or study_scan2.
_ABBREVIATION = r"(?:v|m|y|t|mri?|scan|time)[-_]?\d{1,3}|pre|post|sc"
_TOKEN = re.compile(
    rf"(?:^|[-_. ])(?:(?P<visit>{_VISIT_WORD})|(?P<repeat>{_REPEAT_WORD})|(?P<date>{_DATE})"
    rf"|(?!t[12](?:$|[-_. ]).)(?P<abbreviation>{_ABBREVIATION}))(?=$|[-_. ])",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class VisitName:
    subject: str
    session: str  # "" for a repeat within the subject's only session
    is_certain: bool  # whether the token cannot be a part of a subject's ID
    date: int | None = None


def parse_visit_name(name: str) -> VisitName | None:
    """Split `name` at its visit token; None if it has none, or nothing else."""
    matches = list(_TOKEN.finditer(name))
    match = next((m for m in matches if not m["abbreviation"]), matches[-1] if matches else None)
    if match is None:
        return None
    prefix, suffix = name[: match.start()], name[match.end() :]
    is_description = re.fullmatch(rf"(?i)[-_. ]{_REPEAT_WORD}", suffix) or is_named_t1(suffix)
    if prefix and is_description:
        suffix = ""
    if not (subject := (prefix + suffix).strip("-_. ")):
        return None
    session = match["visit"] or match["date"] or match["abbreviation"] or ""
    # In P01_MR2, as OASIS and XNAT name sessions, and in P01_20200601, the number is the subject's.
    follows_number = prefix[-1:].isdigit() and (match["date"] or session.startswith("MR"))
    is_certain = bool(match["visit"] or match["repeat"] or follows_number)
    return VisitName(subject, session, is_certain, parse_plain_date(match["date"] or ""))


def with_visit_name(scan: Scan, name: VisitName) -> Scan:
    """Return `scan` with the subject and session of `name`, and its former ID as `visit_id`."""
    session = "_".join(filter(None, [name.session, scan.session]))
    when = When(name.date) if name.date else scan.when
    return replace(scan, subject=name.subject, session=session, when=when, visit_id=scan.subject)


def merge_visits(scans: Sequence[Scan]) -> list[Scan]:
    """Give one subject ID to the `scans` whose IDs differ only in a visit token.

    IDs stay whole unless some subject has two of them. Raises StudyError where the token could
    also number subjects.
    """
    paths = {scan.subject: scan.paths[0] for scan in scans}
    names = {subject: name for subject in paths if (name := parse_visit_name(subject))}
    certain = {subject: name for subject, name in names.items() if name.is_certain}
    groups = _group_ids(paths, names)
    for subject, ids in groups.items():
        if all(id_ in certain or id_ not in names for id_ in ids):
            continue
        # Many subjects with few visits each are a longitudinal study; the reverse is a numbering.
        if re.search(r"\d", subject) or len(groups) > max(map(len, groups.values())):
            raise StudyError(
                f"{paths[ids[0]]} and {paths[ids[1]]}: are '{ids[0]}' and '{ids[1]}' two visits "
                f"of the subject '{subject}', or two subjects? Move each subject's scans to "
                "<subject>/<session>/, or set data.scans to a table of subject, session and path."
            )
    if not _group_ids(paths, certain):
        return list(scans)
    return [with_visit_name(s, certain[s.subject]) if s.subject in certain else s for s in scans]


def _group_ids(ids: Iterable[str], names: dict[str, VisitName]) -> dict[str, list[str]]:
    """Return the `ids` of each subject that has several, when they are split as in `names`."""
    groups = defaultdict(list)
    for id_ in ids:
        groups[names[id_].subject if id_ in names else id_].append(id_)
    return {subject: members for subject, members in groups.items() if len(members) > 1}
