"""The demo's synthetic participants. Their scans are drawn by `imaging.phantom`."""

import random
from dataclasses import dataclass

from swintcn import paths
from swintcn.cohort.scan import Scan
from swintcn.cohort.visits import LABEL, Visit
from swintcn.settings import Config

DEMO = "demo"  # as data.scans


@dataclass(frozen=True)
class Phantom:
    subject: str
    seed: int
    atrophy: float
    facts: dict[str, str | float]


def demo_subjects(config: Config) -> list[Phantom]:
    """Classes in turn, with atrophy graded from 0 to 1. Age and sex carry no signal."""
    names = [entry.name for entry in config.classes]
    subjects = []
    for index in range(config.demo.subjects_per_class * len(names)):
        grade = index % len(names)
        rng = random.Random(index)
        facts: dict[str, str | float] = {LABEL: names[grade], "age": rng.randint(60, 90)}
        facts["sex"] = rng.choice("FM")
        subjects.append(Phantom(f"phantom{index + 1:02}", index, grade / (len(names) - 1), facts))
    return subjects


def demo_cohort(config: Config) -> tuple[list[Scan], list[Visit]]:
    """The scans' paths start at the outdir."""
    subjects = demo_subjects(config)
    scans = [Scan(s.subject, "", (paths.PHANTOM.format(subject=s.subject),)) for s in subjects]
    return scans, [Visit(one.subject, one.facts) for one in subjects]
