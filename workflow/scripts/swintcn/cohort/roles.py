"""Who may be used for what in a fold. Every job gets its subjects here, so leaks stop here."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean, pstdev

from swintcn.atomic import PathLike
from swintcn.cohort.entry import read_scans
from swintcn.cohort.people import in_use
from swintcn.errors import StudyError, name_some
from swintcn.files import read_tsv, write_tsv
from swintcn.keys import seed_from

# For each fold, the role of each subject: train, validation or test.
Split = dict[int, dict[str, str]]
PARTS = {"train": 8, "validation": 2}


@dataclass(frozen=True)
class Case:
    """A scan that is in use, with its class."""

    name: str
    subject: str
    session: str
    person: str
    diagnosis: str
    label: int | float  # the index of the diagnosis; or the target, standardised in its fold
    volume: Path
    age: float | None
    sex: str
    columns: dict[str, str] = field(default_factory=dict)
    target: float | None = None
    third: str = ""

    @property
    def group(self) -> str:
        return self.third or self.diagnosis


@dataclass(frozen=True)
class Scale:
    """Of the target, among a fold's subjects outside the test set."""

    mean: float = 0.0
    spread: float = 1.0


Subject = list[Case]  # their sessions, first one first


@dataclass(frozen=True)
class InnerSplit:
    train: list[Subject]
    validation: list[Case]  # first sessions


@dataclass(frozen=True)
class InnerSplitting:
    classes: list[str]
    inner_folds: int
    seed: int  # the study's


def write_folds(path: PathLike, split: Split) -> None:
    rows = (
        {"fold": fold, "subject": subject, "role": role}
        for fold, roles in split.items()
        for subject, role in roles.items()
    )
    write_tsv(path, rows, ("fold", "subject", "role"))


def read_folds(path: PathLike) -> Split:
    split: Split = {}
    for row in read_tsv(path):
        fold, subject = int(row["fold"]), row["subject"]
        if split.setdefault(fold, {}).setdefault(subject, row["role"]) != row["role"]:
            raise _leak(path, fold, [subject])
    return split


def _leak(folds: PathLike, fold: int, people: Sequence[str]) -> StudyError:
    return StudyError(f"{folds}: a leak in fold {fold}: {name_some(people)} has two roles.")


def usable_subjects(scans: PathLike, classes: Sequence[str]) -> dict[str, Subject]:
    sessions = defaultdict(list)
    for scan in in_use(read_scans(scans)):
        assert scan.volume
        ids = scan.name, scan.subject, scan.session, scan.person
        label = classes.index(scan.diagnosis) if scan.target is None else scan.target
        case = Case(*ids, scan.diagnosis, label, scan.volume, scan.age, scan.sex)
        case = replace(case, columns=scan.values(), target=scan.target, third=scan.third)
        sessions[scan.subject].append(case)
    return sessions


class FoldSubjects:
    def __init__(self, scans: PathLike, folds: PathLike, fold: int, classes: Sequence[str]) -> None:
        self._classes, sessions = classes, usable_subjects(scans, classes)
        self._by_role: defaultdict[str, list[Subject]] = defaultdict(list)
        roles, given = defaultdict(set), read_folds(folds)[fold]
        seen = [sessions[name][0].label for name, role in given.items() if role != "test"]
        self.scale = Scale(fmean(seen), pstdev(seen) or 1.0) if len(classes) == 1 else Scale()
        for name, role in given.items():
            self._by_role[role].append(list(map(self._scaled, sessions[name])))
            roles[sessions[name][0].person].add(role)
        if leaked := [person for person, own in roles.items() if len(own) > 1]:
            raise _leak(folds, fold, leaked)

    def _scaled(self, scan: Case) -> Case:
        if scan.target is None:
            return scan
        return replace(scan, label=(scan.target - self.scale.mean) / self.scale.spread)

    @property
    def seen(self) -> list[Case]:
        """All but the test subjects."""
        return [subject[0] for role in PARTS for subject in self._by_role[role]]

    @property
    def test(self) -> list[Case]:
        return [subject[0] for subject in self._by_role["test"]]

    def get_external_scans(self, external: PathLike) -> list[Case]:
        """Return the first sessions in the table of an `external` cohort."""
        return [self._scaled(own[0]) for own in usable_subjects(external, self._classes).values()]

    def parts(self, seed: int) -> list[list[Subject]]:
        """All but the test subjects, in tenths or so to hold out in turn. No part mixes roles."""
        dealt = (stratified_parts(self._by_role[role], n, seed) for role, n in PARTS.items())
        return [part for parts in dealt for part in parts if part]

    def inner_splits(self, count: int, seed: int) -> list[InnerSplit]:
        """The fold's own validation subjects first; further splits share out the training ones.

        There are fewer than `count` where a class is too small to be on both sides of each.
        """
        train, validation = self._by_role["train"], self._by_role["validation"]
        sizes = Counter({subject[0].person: subject[0].label for subject in train}.values())
        parts = min(count - 1, *(sizes.values() if self._classes[1:] else [sizes.total() // 2]))
        splits = []
        for part in [validation, *stratified_parts(train, parts if parts > 1 else 0, seed)]:
            names = {subject[0].subject for subject in part}
            rest = [subject for subject in train + validation if subject[0].subject not in names]
            splits.append(InnerSplit(rest, [subject[0] for subject in part]))
        return splits


def stratified_parts(subjects: Sequence[Subject], count: int, seed: int) -> list[list[Subject]]:
    """Deal people into `count` parts, class by class. Copies of one person stay together."""
    people = defaultdict(list)
    for subject in subjects:
        people[subject[0].person].append(subject)
    order = sorted(people, key=lambda name: (people[name][0][0].label, seed_from(seed, name)))
    return [[s for name in order[part::count] for s in people[name]] for part in range(count)]
