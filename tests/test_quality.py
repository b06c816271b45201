from dataclasses import replace

import numpy as np
import pytest

from swintcn.cohort.accounting import check_failed_share, summarise
from swintcn.cohort.duplicates import same_person
from swintcn.cohort.entry import Entry, read_scans, write_scans
from swintcn.cohort.outliers import likeness
from swintcn.cohort.quality import review
from swintcn.cohort.suspicion import worst_first
from swintcn.errors import StudyError
from swintcn.files import read_tsv
from swintcn.imaging.fingerprint import fingerprint
from swintcn.imaging.geometry import Image
from swintcn.planning.config import load_config
from swintcn.scans import Brain, Failure, Match, Placement, StoredGrid, Volume
from synthetic import AFFINE, brain

QC = load_config({}).qc
GOOD = Match(dice=0.96, correlation=0.5, coverage=1.0, contrast=0.2)


def preprocessed(path, brain_ml=1300, failure="", size=1, motion=0.0, **scores):
    name, grid = path.stem, StoredGrid((4, 4, 4), (size * np.eye(4)).tolist())
    brain = Brain(name, path, brain_ml, grid, Placement(grid.affine, replace(GOOD, **scores)))
    brain = replace(brain, motion=motion)
    return Failure(name, failure, brain) if failure else Volume(name, brain, path, grid, path, path)


def reviewed(tmp_path, *scans):
    entries, made = [], {}
    for index, scan in enumerate(scans):
        name = f"n{index}"
        np.save(tmp_path / name, np.random.default_rng(index).random((2, 4, 4, 4)))
        entries.append(replace(Entry(name, name, diagnosis="CN"), **scan.pop("entry", {})))
        made[name] = preprocessed(tmp_path / f"{name}.npy", **scan)
    write_scans(tmp_path / "scans.tsv", rows := review(entries, made, QC))
    stored = read_scans(tmp_path / "scans.tsv")
    assert stored == [replace(row, forced=False) for row in rows]
    return stored, [row["status"] for row in read_tsv(tmp_path / "scans.tsv")]


def test_each_failure_has_its_reason_and_a_hand_overrides_scores(tmp_path):
    rows, statuses = reviewed(
        tmp_path,
        {},
        {"correlation": 0.1},
        {"coverage": 0.5, "entry": {"diagnosis": "AD"}},
        {"brain_ml": 3000},
        {"dice": 0.5, "entry": {"forced": True}},
        {"failure": "empty", "entry": {"forced": True}},
        {"size": 2},
    )
    expected = ["", "correlation", "coverage", "3000 ml", "", "empty", "grid"]
    for row, status, cause in zip(rows, statuses, expected, strict=True):
        assert cause in row.reason
        assert status == ("excluded" if cause else "ok")
    assert "Failed by class: CN 4 of 6, AD 1 of 1." in summarise(rows, [])
    check_failed_share(rows, 0.75, "scans.tsv")
    with pytest.raises(StudyError, match="5 of 7 scans failed"):
        check_failed_share(rows, 0.7, "scans.tsv")


def test_motion_and_another_contrast_are_named_as_the_cause(tmp_path):
    flair = {"contrast": -0.08, "correlation": 0.2}
    rows, _ = reviewed(tmp_path, {"motion": 0.2}, flair, flair | {"dice": 0.6})
    causes = [row.reason.partition(":")[0] for row in rows]
    assert causes == ["heavy motion", "not T1-weighted", "failed quality control"]


def test_worst_first_is_not_oldest_first(tmp_path):
    old, moved, torn = {"correlation": 0.4, "dice": 0.94}, {"motion": 0.05}, {"dice": 0.905}
    rows, _ = reviewed(tmp_path, {}, {}, old, {"motion": 0.01}, moved, torn, {"coverage": 0.5})
    assert [row.name for row in worst_first(rows, QC)][:4] == ["n6", "n4", "n5", "n3"]


def test_an_aligned_scan_is_judged_by_the_others():
    good = [brain(seed, seed % 3) for seed in range(9)]
    inverted = np.where(good[0] > 0, 1000 - good[0], 0) ** 2
    scores, least = likeness(prints_of([*good, np.roll(good[1], 6, axis=0), inverted])[:, 1])
    assert [score < least for score in scores] == [False] * 9 + [True] * 2


def test_a_session_uses_its_first_good_run(tmp_path):
    runs = ({"dice": dice, "entry": {"subject": "a"}} for dice in (0.5, 0.96, 0.97))
    assert reviewed(tmp_path, *runs)[1] == ["excluded", "ok", "excluded"]


def copies_among(volumes):
    return same_person([name.rstrip("'") for name in volumes], prints_of(volumes.values())[:, 0])


def prints_of(volumes):
    images = [Image(data.astype(np.float32), AFFINE) for data in volumes]
    return np.array([fingerprint(image, image.grid) for image in images])


def test_copies_are_found_though_rescaled_mirrored_or_noisy():
    volumes = {f"s{seed}": brain(seed, seed % 3) for seed in range(9)}
    noise = np.random.default_rng(0).normal(0, 5, brain(0).shape)
    volumes |= {"x": 3 * volumes["s1"], "y": volumes["s1"][::-1], "z": volumes["s2"] + noise}
    volumes["s3'"] = volumes["s3"]  # a second session, which is no duplicate
    assert copies_among(volumes) == {"x": "s1", "y": "s1", "z": "s2"}


@pytest.mark.parametrize(("people", "copies"), [(2, 12), (8, 3), (12, 1)])
def test_people_are_linked_however_many_scans_each_has(people, copies):
    noise = np.random.default_rng(0).normal(1, 0.03, (people, copies, *brain(0).shape))
    volumes = {
        f"{p:02}-{c:02}": brain(p) * noise[p, c] for p in range(people) for c in range(copies)
    }
    assert copies_among(volumes) == {name: name[:3] + "00" for name in volumes if name[3:] != "00"}


def test_a_cohort_of_lookalikes_is_not_all_copies():
    volumes = {f"s{seed}": brain(0, seed % 3) + 0.1 * brain(seed + 1) for seed in range(12)}
    assert copies_among(volumes) == {}
    assert copies_among(volumes | {"x": volumes["s4"]}) == {"x": "s4"}
