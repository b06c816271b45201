"""Kaggle's "Alzheimer's Dataset (4 class of images)": 32 slices a subject, shuffled by name.

Its test/ folder holds the top slices of the same people as train/, so both are regrouped.
The names give each picture's place; reading a stack then verifies it by slice continuity.
"""

import re
from collections import defaultdict
from pathlib import Path

from swintcn.cohort.scan import Scan
from swintcn.errors import StudyError

SLICES = 32
SPLIT_SLICE = 26  # earlier slices are in train/, later ones in test/, and this one in both

_TRAIN_NAME = re.compile(r"(?:non|verymild|mild|moderate)Dem(\d+)\.jpg")
_TEST_NAME = re.compile(r"\d\d( \(\d+\))?\.jpg")


def is_kaggle(pictures: list[Path]) -> bool:
    return any(_TRAIN_NAME.fullmatch(path.name) for path in pictures)


def regroup(root: Path, pictures: list[Path]) -> list[Scan]:
    by_class: defaultdict[str, dict[str, Path]] = defaultdict(dict)
    for path in pictures:
        known = _TRAIN_NAME.fullmatch(path.name) or _TEST_NAME.fullmatch(path.name)
        if not known or by_class[path.parent.name].setdefault(path.name, path) != path:
            raise _refusal(root, f"{path} is not one of its pictures, or is there twice")
    return [
        Scan(f"{folder}_{index + 1:03}", "", stack, class_folder=folder, orientation="LAS")
        for folder, by_name in sorted(by_class.items())
        for index, stack in enumerate(_stacks(root, folder, by_name))
    ]


def _stacks(root: Path, folder: str, by_name: dict[str, Path]) -> list[tuple[str, ...]]:
    subjects, rest = divmod(len(by_name), SLICES)
    train = {int(m[1]): name for name in by_name if (m := _TRAIN_NAME.fullmatch(name))}
    numbered = (train.get(number) for number in range(len(train)))
    slices = [[next(numbered, None) for _ in range(subjects)] for _ in range(1, SPLIT_SLICE)]
    for number in range(SPLIT_SLICE, SLICES + 1):
        copies = sorted([f"{number}.jpg", *(f"{number} ({k}).jpg" for k in range(2, subjects + 1))])
        in_train = set(copies) - by_name.keys() if number == SPLIT_SLICE else set()
        slices.append([next(numbered, None) if name in in_train else name for name in copies])
    if rest or {name for names in slices for name in names} != by_name.keys():
        raise _refusal(root, f"the {len(by_name)} pictures of {folder} do not make whole stacks")
    return [tuple(str(by_name[name]) for name in stack) for stack in zip(*slices, strict=True)]


def _refusal(root: Path, cause: str) -> StudyError:
    return StudyError(
        f"{root} looks like Kaggle's Alzheimer's data set, but {cause}. Its pictures can be "
        "assigned to subjects only from the whole, unchanged download, with train/ and test/. "
        "Treating each picture as a subject would put one person in both training and test data."
    )
