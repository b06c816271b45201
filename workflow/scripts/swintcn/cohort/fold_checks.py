"""Checks that a cohort can be split, and that a user's own split does not leak."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from swintcn.cohort.conversion import task_classes
from swintcn.cohort.entry import Entry
from swintcn.cohort.identifiers import ID_ALIASES, ids_in_row, match_key
from swintcn.cohort.people import first_labels, first_sessions
from swintcn.cohort.roles import Split
from swintcn.cohort.tables import read_table
from swintcn.errors import StudyError, name_some
from swintcn.settings import Config

ALIASES = {"subject": ID_ALIASES["subject"], "fold": ["fold"], "role": ["role", "split", "set"]}
ROLES = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["validation", "val", "valid"], "validation"),
    **dict.fromkeys(["test", "testing"], "test"),
}


@dataclass(frozen=True)
class Folding:
    classes: list[str]
    folds: int | list[str]  # a number, or the sites to leave out in turn
    seed: int
    own_split: Path | None = None
    repeats: int = 1


def sites_of(scans: Iterable[Entry]) -> list[str]:
    return sorted({scan.site for scan in first_sessions(scans).values()})


def site_split(scans: Iterable[Entry], sites: Sequence[str]) -> Split:
    """A fold for each site. A subject belongs to the site of their first session."""
    site = {subject: scan.site for subject, scan in first_sessions(scans).items()}
    if unknown := [subject for subject in site if not site[subject]]:
        raise StudyError(f"folds: site, but the site of {name_some(unknown)} is unknown.")
    if empty := sorted(set(sites) - set(site.values())):
        raise StudyError(f"folds: site, but {name_some(empty)} has no usable scan. qc.exclude it.")
    return {
        fold: {subject: "test" if own == name else "train" for subject, own in site.items()}
        for fold, name in enumerate(sites)
    }


def check_cohort(scans: Sequence[Entry], config: Config) -> None:
    labels = first_labels(scans)
    if not labels:
        raise StudyError(
            "No scan has a diagnosis. Set data.participants to a table of subject and diagnosis "
            "or cdr, or ask for the target `volumes`, which needs no labels."
        )
    classes = task_classes(config)
    if path := config.data.folds:
        check_split(read_split(path, labels, config.repeats), labels, classes, str(path))
    elif config.folds == "site":
        check_split(site_split(scans, sites_of(scans)), labels, classes, "folds: site")
    else:
        check_class_sizes(labels, classes, config.folds)


def check_class_sizes(labels: Mapping[str, str], classes: Sequence[str], folds: int) -> None:
    # One test subject in each fold, leaving at least one to train on and one to validate on.
    needed = 4 if folds == 2 else folds
    if len(classes) == 1:
        if len(labels) < 2 * needed:
            raise StudyError(f"Too few subjects for {folds} folds: regression needs {2 * needed}.")
        return
    counts = Counter(labels.values())
    if small := [f"{name} has {counts[name]}" for name in classes if counts[name] < needed]:
        raise StudyError(
            f"Too few subjects for {folds} folds: each class needs {needed}, but class "
            f"{' and '.join(small)}. Add subjects, lower `folds`, or change `classes`."
        )


def fold_numbers(scans: Sequence[Entry], config: Config) -> list[int]:
    """Those of each further repeat follow on."""
    if path := config.data.folds:
        return sorted(read_split(path, [], config.repeats))
    count = len(sites_of(scans)) or 1 if config.folds == "site" else config.folds
    return list(range(count * config.repeats))


def read_split(path: Path, subjects: Iterable[str], repeats: int = 1) -> Split:
    """The roles of `subjects`. Rows for anyone else, such as an excluded subject, are dropped."""
    listed: Split = {}
    tested_in: dict[str, set[int]] = {}
    for row in read_table(path, ALIASES, required=["fold", "subject", "role"]):
        number, role = row.number("fold"), ROLES.get(row.cells["role"].casefold())
        if number is None or number < 0 or number % 1:
            raise StudyError(f"{row.place}: the fold must be a whole number.")
        if role is None:
            raise StudyError(f"{row.place}: the role must be train, validation or test.")
        fold, subject = int(number), ids_in_row(row)[0]
        earlier = listed.setdefault(fold, {}).setdefault(match_key(subject), role)
        if earlier != role:
            raise StudyError(
                f"{row.place}: a leak: {subject} is {earlier} and {role} in fold {fold}."
            )
        if role == "test":
            tested_in.setdefault(match_key(subject), set()).add(fold)
    for subject, folds in tested_in.items():
        if len(folds) != repeats:
            raise StudyError(
                f"{path}: {subject} is a test subject in {len(folds)} folds "
                f"({name_some(sorted(folds))}), but `repeats` is {repeats}."
            )
    keys = {subject: match_key(subject) for subject in subjects}
    if absent := [
        s for s, key in keys.items() if not any(key in roles for roles in listed.values())
    ]:
        raise StudyError(
            f"{path} gives no role to {name_some(absent)}. Add them, or qc.exclude them."
        )
    return {
        fold: {subject: roles[key] for subject, key in keys.items() if key in roles}
        for fold, roles in sorted(listed.items())
    }


def check_split(
    split: Split, labels: Mapping[str, str], classes: Sequence[str], source: str
) -> None:
    for fold, roles in split.items():
        if "test" not in roles.values():
            raise StudyError(f"{source}: fold {fold} has no usable test subject.")
        training = Counter(labels[subject] for subject, role in roles.items() if role == "train")
        needed = 1 if "validation" in roles.values() else 2
        if len(classes) == 1:
            training, needed = Counter({classes[0]: training.total()}), needed + 1
        if small := [name for name in classes if training[name] < needed]:
            raise StudyError(f"{source}: fold {fold} has too few training subjects in {small[0]}.")
