"""Which columns a cohort was read from, and how complete its features are."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from swintcn.cohort.assemble import Cohort
from swintcn.cohort.entry import HEAD_SIZE, Entry
from swintcn.cohort.people import in_use
from swintcn.errors import name_some

MAX_LINES = 20  # of each kind


@dataclass(frozen=True)
class FeatureGap:
    features: list[str]  # all that the same subjects lack
    subjects: list[str]


def find_feature_gaps(entries: Sequence[Entry], features: Sequence[str]) -> list[FeatureGap]:
    """Return the subjects with a used scan that lacks one of `features`, largest gap first."""
    values = [(entry.subject, entry.values()) for entry in in_use(entries)]
    by_subjects = defaultdict(list)
    for name in dict.fromkeys(features):
        # Preprocessing measures head size.
        if name != HEAD_SIZE:
            subjects = dict.fromkeys(subject for subject, cells in values if not cells.get(name))
            by_subjects[tuple(subjects)].append(name)
    gaps = [
        FeatureGap(names, list(subjects)) for subjects, names in by_subjects.items() if subjects
    ]
    return sorted(gaps, key=lambda gap: -len(gap.subjects))


def describe_columns(cohort: Cohort) -> list[str]:
    """Return the lines of `swintcn check` on the columns read, missing values and censored ones."""
    return [*_describe_roles(cohort), *_describe_gaps(cohort), *_describe_censored(cohort)]


def _describe_roles(cohort: Cohort) -> list[str]:
    tables_by_roles = defaultdict(list)
    for table, headers in cohort.headers_by_table.items():
        roles = ", ".join(f"{role} from '{header}'" for role, header in headers.items())
        tables_by_roles[roles].append(table)
    return [
        f"  Read in {name_some(paths, 2)}: {roles}." for roles, paths in tables_by_roles.items()
    ]


def _describe_gaps(cohort: Cohort) -> list[str]:
    features = [name for name in cohort.features + cohort.adjust_for if name != HEAD_SIZE]
    subject_count = len({entry.subject for entry in cohort.wanted})
    gaps = find_feature_gaps(cohort.entries, features)
    lines = [
        f"  {len(gap.subjects)} of {subject_count} used subjects lack {name_some(gap.features)} "
        f"(imputed with the training mean): {name_some(gap.subjects)}"
        for gap in gaps
    ]
    incomplete = {name for gap in gaps for name in gap.features}
    complete = [name for name in dict.fromkeys(features) if name not in incomplete]
    summary = f"  0 of {subject_count} used subjects lack {name_some(complete)}."
    return _truncate_lines(lines) + ([summary] if complete else [])


def _describe_censored(cohort: Cohort) -> list[str]:
    cells_by_column = defaultdict(list)
    for entry in cohort.wanted:
        for name, cell in entry.censored.items():
            cells_by_column[name].append(f"{entry.subject} ({cell})")
    return _truncate_lines(
        [
            f"  Censored values of {name}, read as their limit ({len(cells)}): {name_some(cells)}"
            for name, cells in cells_by_column.items()
        ]
    )


def _truncate_lines(lines: list[str]) -> list[str]:
    omitted_count = len(lines) - MAX_LINES
    return lines if omitted_count <= 0 else [*lines[:MAX_LINES], f"  And {omitted_count} more."]
