"""The study with its labels dealt out at random, on which any honest model scores chance."""

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from swintcn.cohort.entry import ScanRow
from swintcn.cohort.folds import with_validation
from swintcn.cohort.people import People, in_use
from swintcn.cohort.roles import Split


def shuffle_labels(
    scans: Sequence[ScanRow], split: Split, seed: int
) -> tuple[list[ScanRow], Split]:
    """Labels move within each test fold, which keeps the test subjects and their class counts;
    validation subjects are drawn again."""
    people, outer = People.among(scans), {}
    first_test: dict[str, int] = {}
    for fold, roles in split.items():
        outer[fold] = {s: "test" if role == "test" else "train" for s, role in roles.items()}
        for subject in (subject for subject, role in roles.items() if role == "test"):
            first_test.setdefault(people.of_subject[subject], fold)
    groups = defaultdict(list)
    for name in people.first:
        groups[first_test.get(name)].append(name)
    rng = random.Random(seed)
    dealt: dict[str, ScanRow] = {}
    for names in groups.values():
        labels = [people.first[name] for name in names]
        dealt |= dict(zip(names, rng.sample(labels, len(names)), strict=True))
    shuffled = [
        replace(scan, diagnosis=other.diagnosis, target=other.target, third=other.third)
        for scan in in_use(scans)
        for other in [dealt[scan.person]]
    ]
    return shuffled, with_validation(outer, People.among(shuffled), seed)
