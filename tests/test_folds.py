from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from swintcn.cohort import folds as folding
from swintcn.cohort.entry import ScanRow, write_scans
from swintcn.cohort.fold_checks import Folding
from swintcn.cohort.people import first_labels
from swintcn.cohort.roles import FoldSubjects
from swintcn.cohort.shuffle import shuffle_labels
from swintcn.errors import StudyError
from synthetic import CLASSES, write_table


def scans_of(sizes, copies=None):
    """Two sessions each, and everyone has become AD by the second."""
    return [
        ScanRow(
            f"{name}{n}_{session}",
            f"{name}{n}",
            session,
            diagnosis=label,
            volume=Path("volume.nii"),
            duplicate_of=(copies or {}).get(f"{name}{n}", ""),
        )
        for name, size in zip(CLASSES, sizes, strict=True)
        for n in range(size)
        for session, label in (("1", name), ("2", "AD"))
    ]


def rows_of(split):
    return [
        {"fold": fold, "subject": subject, "role": role}
        for fold, roles in split.items()
        for subject, role in roles.items()
    ]


def make_folds(scans, *settings, repeats=1):
    return rows_of(folding.make_folds(scans, Folding(*settings, repeats)))


@given(st.integers(0, 99))
def test_folds_balance_site_sex_and_age_and_differ_between_repeats(seed):
    rng = np.random.default_rng(seed)
    scans = [
        replace(
            scan, site=rng.choice(["a", "b"]), sex=rng.choice(["F", "M"]), age=rng.normal(70, 9)
        )
        for scan in scans_of([80, 70, 50])[::2]
    ]
    split = folding.make_folds(scans, Folding(CLASSES, 5, seed, repeats=2))
    tested = [[s for s in scans if roles[s.subject] == "test"] for roles in split.values()]
    assert {len(own) for own in tested} == {40}
    assert len(set(map(id, tested[0])) & set(map(id, tested[5]))) < 20
    # At random these would be about 3, 3 and 1.4.
    assert np.std([sum(s.site == "a" for s in own) for own in tested]) < 1.5
    assert np.std([sum(s.sex == "F" for s in own) for own in tested]) < 1.5
    assert np.std([np.mean([s.age for s in own]) for own in tested]) < 0.7


@given(st.lists(st.integers(6, 30), min_size=3, max_size=3), st.integers(2, 5), st.integers(0, 99))
def test_folds_are_stratified_complete_and_keep_copies_together(sizes, folds, seed):
    rows = make_folds(scans_of(sizes, {"CN1": "CN0"}), CLASSES, folds, seed, None)
    role = {(row["fold"], row["subject"]): row["role"] for row in rows}
    assert len(role) == len(rows) == folds * sum(sizes)
    tested = [row["subject"] for row in rows if row["role"] == "test"]
    assert len(tested) == len(set(tested)) == sum(sizes)
    assert all(role[fold, "CN0"] == role[fold, "CN1"] for fold in range(folds))
    counts = Counter((r["fold"], r["role"], r["subject"].rstrip("0123456789")) for r in rows)
    assert len(counts) == folds * 3 * len(CLASSES)
    assert all(abs(counts[fold, "test", "MCI"] - sizes[1] / folds) < 1 for fold in range(folds))


def test_the_seed_decides_the_split():
    first, again, other = (
        make_folds(scans_of([9] * 3), CLASSES, 3, seed, None) for seed in (0, 0, 1)
    )
    assert first == again != other


def test_a_class_too_small_is_named():
    with pytest.raises(StudyError, match="needs 5, but class AD has 4"):
        make_folds(scans_of([9, 9, 4]), CLASSES, 5, 0, None)


def own_split(tmp_path, extra=(), copies=None):
    rows = [
        {"fold": 1, "subject": f"{name}{n}", "role": "Test" if n == 0 else "train"}
        for name in CLASSES
        for n in range(4)
    ]
    path = write_table(tmp_path / "own.tsv", rows + list(extra))
    return make_folds(scans_of([4] * 3, copies), CLASSES, 5, 0, path)


def test_the_users_split_is_kept_and_gains_validation_subjects(tmp_path):
    rows = own_split(tmp_path, [{"fold": 1, "subject": "excluded", "role": "train"}])
    assert {row["subject"] for row in rows if row["role"] == "test"} == {"CN0", "MCI0", "AD0"}
    assert Counter(row["role"] for row in rows) == {"train": 6, "validation": 3, "test": 3}


def test_a_leak_in_the_users_split_is_refused(tmp_path):
    with pytest.raises(StudyError, match="row 14: a leak: AD0"):
        own_split(tmp_path, [{"fold": 1, "subject": "AD0", "role": "train"}])
    with pytest.raises(StudyError, match="are one person"):
        own_split(tmp_path, copies={"CN1": "CN0"})


def fold_subjects(tmp_path, extra=()):
    scans = scans_of([15, 10, 10])
    write_scans(tmp_path / "scans.tsv", scans)
    write_table(tmp_path / "folds.tsv", make_folds(scans, CLASSES, 5, 0, None) + list(extra))
    return FoldSubjects(tmp_path / "scans.tsv", tmp_path / "folds.tsv", 0, CLASSES)


def test_inner_splits_validate_everyone_once_and_never_hold_a_test_subject(tmp_path):
    subjects = fold_subjects(tmp_path)
    test = {scan.subject for scan in subjects.test}
    validated = []
    for split in subjects.inner_splits(4, seed=0):
        train = {subject[0].subject for subject in split.train}
        held = [scan.subject for scan in split.validation]
        assert not train & {*held, *test}
        assert {scan.session for scan in split.validation + subjects.test} == {"1"}
        assert {len(subject) for subject in split.train} == {2}
        validated += held
    assert len(validated) == len(set(validated) - test) == 35 - len(test)


def test_a_leak_is_also_caught_where_the_data_is_used(tmp_path):
    extra = [{"fold": 0, "subject": "CN0", "role": role} for role in ("train", "test")]
    with pytest.raises(StudyError, match="a leak in fold 0: CN0"):
        fold_subjects(tmp_path, extra)


def test_inner_splits_are_fewer_where_a_class_is_small(tmp_path):
    splits = fold_subjects(tmp_path).inner_splits(20, seed=0)
    assert len(splits) == 1 + 6
    assert all({scan.diagnosis for scan in split.validation} == {*CLASSES} for split in splits)


def test_repeats_test_everyone_once_each_and_can_be_given_back(tmp_path):
    scans = scans_of([9] * 3)
    rows = make_folds(scans, CLASSES, 3, 0, None, repeats=2)
    first, second = (
        [row["subject"] for row in rows if row["role"] == "test" and row["fold"] // 3 == repeat]
        for repeat in range(2)
    )
    assert first != second
    assert sorted(first) == sorted(second) == sorted({scan.subject for scan in scans})
    own = write_table(tmp_path / "own.tsv", rows)
    assert make_folds(scans, CLASSES, 5, 0, own, repeats=2) == rows
    with pytest.raises(StudyError, match=r"in 2 folds .* `repeats` is 1"):
        make_folds(scans, CLASSES, 5, 0, own)


def test_each_site_is_left_out_in_turn():
    scans = [replace(scan, site="xyz"[int(scan.subject[-1]) % 3]) for scan in scans_of([6] * 3)]
    site = {scan.subject: scan.site for scan in scans}
    for row in make_folds(scans, CLASSES, list("xyz"), 0, None):
        assert (row["role"] == "test") == (site[row["subject"]] == "xyz"[row["fold"]])
    scans[0] = replace(scans[0], site="")
    with pytest.raises(StudyError, match="the site of CN0 is unknown"):
        make_folds(scans, CLASSES, list("xyz"), 0, None)


def test_shuffling_keeps_the_test_folds_and_loses_the_labels():
    scans = scans_of([60, 60, 60])
    split = folding.make_folds(scans, Folding(CLASSES, 5, 0))
    shuffled, new_split = shuffle_labels(scans, split, seed=0)
    rows, new_rows = rows_of(split), rows_of(new_split)
    true, dealt = first_labels(scans), first_labels(shuffled)
    assert 0.2 < sum(true[subject] == dealt[subject] for subject in true) / len(true) < 0.45
    assert all(scan.diagnosis == dealt[scan.subject] for scan in shuffled)
    tested = [(row["fold"], row["subject"]) for row in new_rows if row["role"] == "test"]
    assert tested == [(row["fold"], row["subject"]) for row in rows if row["role"] == "test"]
    assert set(Counter((fold, dealt[subject]) for fold, subject in tested).values()) == {12}
