"""Subject-wise folds that balance class, site, sex and age, with inner validation subjects."""

import random
from collections.abc import Mapping, Sequence
from itertools import groupby

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from swintcn.cohort.entry import ScanRow
from swintcn.cohort.fold_checks import (
    Folding,
    check_class_sizes,
    check_split,
    read_split,
    site_split,
)
from swintcn.cohort.people import People, first_labels
from swintcn.cohort.roles import Split
from swintcn.errors import StudyError
from swintcn.keys import seed_from

VALIDATION_SHARE = 0.2


def make_folds(scans: Sequence[ScanRow], folding: Folding) -> Split:
    """Subjects who share an image move as one person."""
    labels, people, seed = first_labels(scans), People.among(scans), folding.seed
    if folding.own_split:
        split = read_split(folding.own_split, labels, folding.repeats)
    elif isinstance(folding.folds, list):
        split = site_split(scans, folding.folds)
    else:
        groups = {name: scan.group for name, scan in people.first.items()}
        check_class_sizes(groups, folding.classes, folding.folds)
        split = _outer_split(people, folding.folds, folding.repeats, seed)
        return with_validation(split, people, seed)
    source = str(folding.own_split or "folds: site")
    _check_copies(split, people.of_subject, source)
    check_split(split, labels, folding.classes, source)
    return with_validation(split, people, seed)


def with_validation(split: Split, people: People, seed: int) -> Split:
    """A fold without validation subjects gets some."""
    whole, person = {}, people.of_subject
    for fold, given in split.items():
        roles = {person[subject]: role for subject, role in given.items()}
        if "validation" not in roles.values():
            roles |= _validation(roles, people.first, seed_from(seed, fold))
        whole[fold] = {subject: roles[person[subject]] for subject in sorted(given)}
    return whole


def _outer_split(people: People, folds: int, repeats: int, seed: int) -> Split:
    split: Split = {}
    for repeat in range(repeats):
        dealt = _dealt(list(people.first.values()), folds, random.Random(seed_from(seed, repeat)))
        for fold in range(folds):
            roles = {name: "test" if own == fold else "train" for name, own in dealt.items()}
            split[len(split)] = {s: roles[name] for s, name in people.of_subject.items()}
    return split


def _dealt(people: list[ScanRow], folds: int, rng: random.Random) -> dict[str, int]:
    """Each person's fold. Class by class, a few at random go one to a fold, each where the fold has
    least of their kind so far."""
    rng.shuffle(people)
    people.sort(key=lambda one: (one.group, one.site))
    traits, dealt = _traits(people), {}
    sums, sizes = np.zeros((folds, traits.shape[1])), np.zeros(folds)
    for _, members in groupby(range(len(people)), lambda at: people[at].group):
        alike = list(members)
        for start in range(0, len(alike), folds):
            run = alike[start : start + folds]
            emptiest = sorted(rng.sample(range(folds), folds), key=sizes.__getitem__)[: len(run)]
            for row, column in zip(
                *linear_sum_assignment(traits[run] @ sums[emptiest].T), strict=True
            ):
                dealt[people[run[row]].person] = fold = emptiest[column]
                sums[fold] += traits[run[row]]
                sizes[fold] += 1
    return dealt


def _traits(people: Sequence[ScanRow]) -> np.ndarray:
    """Site, sex, age and the target as centred numbers of like size."""
    table = pd.DataFrame(people, columns=["site", "sex", "age", "target"])
    numbers = table[["age", "target"]].astype(float)
    traits = pd.get_dummies(table[["site", "sex"]], dtype=float).join(numbers / numbers.std())
    return np.nan_to_num((traits - traits.mean()).to_numpy(), posinf=0, neginf=0)


def _validation(
    roles: Mapping[str, str], people: Mapping[str, ScanRow], seed: int
) -> dict[str, str]:
    """A share of each class's training subjects, and at least one."""
    training = sorted((s for s in roles if roles[s] == "train"), key=lambda s: seed_from(seed, s))
    if any(people[subject].target is not None for subject in training):
        # Not by thirds, whose bounds the test subjects have a say in.
        training.sort(key=lambda subject: people[subject].target or 0)
        step = round(1 / VALIDATION_SHARE)
        return dict.fromkeys(training[step // 2 :: step], "validation")
    chosen = []
    for label in {people[subject].group for subject in training}:
        members = [subject for subject in training if people[subject].group == label]
        chosen += members[: max(1, round(VALIDATION_SHARE * len(members)))]
    return dict.fromkeys(chosen, "validation")


def _check_copies(split: Split, person: Mapping[str, str], path: str) -> None:
    for fold, roles in split.items():
        first: dict[str, str] = {}
        for subject, role in roles.items():
            other = first.setdefault(person[subject], subject)
            if roles[other] != role:
                raise StudyError(
                    f"{path}: a leak in fold {fold}: {other} ({roles[other]}) and {subject} "
                    f"({role}) are one person. Give them one role, or qc.exclude one."
                )
