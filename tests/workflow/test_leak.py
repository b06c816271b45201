"""A study large enough for SMOTE, the held-out ridge, the inner ensemble, key slices and DE's
selection all to act, and the proof that test subjects reach none of them."""

import shutil

import numpy as np
import pytest
import torch

from runs import SMALL, Run
from swintcn.evaluation.predictions import Prediction
from swintcn.models.fold_model import FoldModel
from swintcn.models.projection import Projection
from swintcn.models.tensor_files import below, load_tensor, load_tensors
from swintcn.planning.study_files import merge
from swintcn.records import read_record
from swintcn.search.trials import Chosen
from synthetic import CLASSES, brain, write_scan, write_table

pytestmark = pytest.mark.xdist_group("leak")

SLICES, POPULATION = 4, 6
GRADES = [0] * 11 + [1] * 8 + [2] * 6
TESTED, VALIDATING = [0, 1, 11, 12, 19, 20], [2, 13, 21]
MODELS = ["swin_tcn", "voxel_linear", "anatomy", "swin_tcn_anatomy"]
FITTED = [
    "cache/prepared/swin_tiny/fold-0.safetensors",
    "cache/search/swin_tcn/fold-0/chosen.json",
    "training/swin_tcn/fold-0/model.safetensors",
    "cache/fitted/anatomy/fold-0/linear.safetensors",
    "cache/fitted/swin_tcn_anatomy/fold-0/fusion.json",
]


def write_people(folder, grades):
    rows = [{"subject": f"s{n:02}", "diagnosis": CLASSES[grade]} for n, grade in enumerate(grades)]
    write_table(folder / "participants.tsv", rows)


def predict(run):
    """Each model's log probabilities, which still move where a probability is all but 1."""
    files = [f"cache/predictions/{model}/fold-0.json" for model in MODELS]
    run(*files)
    by_model = (read_record(run.out / file, list[Prediction]) for file in files)
    return [np.log([one.probabilities for one in predictions]) for predictions in by_model]


@pytest.fixture(scope="module")
def searched(tmp_path_factory):
    folder = tmp_path_factory.mktemp("searched")
    for n, grade in enumerate(GRADES):
        write_scan(folder / f"scans/s{n:02}.nii.gz", brain(n, grade))
    write_people(folder, GRADES)
    roles = dict.fromkeys(TESTED, "test") | dict.fromkeys(VALIDATING, "validation")
    split = [{"fold": 0, "subject": f"s{n:02}", "role": roles.get(n, "train")} for n in range(25)]
    write_table(folder / "split.tsv", split)
    data = {"scans": "scans", "participants": "participants.tsv", "folds": "split.tsv"}
    changes = {
        "data": data | {"state": "aligned"},
        "volume": {"slices": SLICES},
        # With no linear start, because a head that stays there makes every candidate the same.
        "head": {
            "min_key_slices": 1,
            "max_key_slices": 3,
            "key_slice_share": 0.55,
            "linear_start": False,
        },
        "search": {"population": POPULATION, "generations": 2, "candidates_per_job": POPULATION},
    }
    run = Run(folder, merge([SMALL, changes]))
    run.predictions = predict(run)
    return run


def test_smote_the_held_out_ridge_and_the_inner_ensemble_act(searched):
    tensors, facts = load_tensors(searched.out / FITTED[0])
    assert len(facts["validation"]) == len(FoldModel.load(searched.out / FITTED[2]).members) == 4
    train, projection = below("0.train", tensors), below("projection", tensors)
    # 8, 5 and 3 people with two views each, and the blends that even the classes out.
    assert train["counts"].tolist() == [2] * (16 + 8)
    files = (
        searched.out / f"cache/embeddings/swin_tiny/view-0/{name}.safetensors"
        for name in facts["validation"][0]
    )
    seen = Projection(**projection)(torch.stack([load_tensor(f, "embeddings") for f in files]))
    held_out = tensors["0.validation.inputs"]
    torch.testing.assert_close(held_out[..., :-3], seen[..., :-3], atol=1e-3, rtol=1e-3)
    assert not torch.isclose(held_out[:, 0, -3:], seen[..., -3:].mean(dim=1), atol=1e-3).any()


def test_the_model_reads_only_its_key_slices(searched):
    member = FoldModel.load(searched.out / FITTED[2]).members[0]
    files = sorted(searched.out.glob("cache/embeddings/*/view-0/*.safetensors"))
    sequences = member.projection(torch.stack([load_tensor(file, "embeddings") for file in files]))
    attention, keys = member.head.attend(sequences)
    chosen = [slices[used].tolist() for slices, used in zip(*keys, strict=True)]
    assert all(0 < len(own) < SLICES for own in chosen)
    assert len(set(map(tuple, chosen))) > 1
    for own, weights in zip(chosen, attention, strict=True):
        assert own == sorted(weights.topk(len(own)).indices.tolist())


def test_the_better_of_parent_and_trial_breeds_the_next_generation(searched):
    history = read_record(searched.out / FITTED[1], Chosen).history
    heirs = set()
    for slot in range(POPULATION):
        parent, trial, child = history[slot::POPULATION]
        winner, loser = (trial, parent) if trial.fitness <= parent.fitness else (parent, trial)
        differ = np.not_equal(winner.point, loser.point)
        assert not np.equal(child.point, loser.point)[differ].any()
        if np.equal(child.point, winner.point)[differ].any():
            heirs.add(winner.generation)
    assert heirs == {0, 1}


def changed(searched, folder, people):
    """With other scans and labels for `people`. Without the cached fits, all really runs again."""
    run, grades = searched.copy(folder), list(GRADES)
    for n in people:
        grades[n] = (grades[n] + 1) % 3
        write_scan(folder / f"scans/s{n:02}.nii.gz", brain(100 + n, 2 - grades[n]))
    write_people(folder, grades)
    shutil.rmtree(run.out / "cache/search/swin_tcn/fold-0/fits")
    return run


def test_test_subjects_change_nothing_in_their_folds_model(searched, tmp_path):
    run = changed(searched, tmp_path, TESTED[1:])
    for new, old in zip(predict(run), searched.predictions, strict=True):
        assert new[0] == pytest.approx(old[0], abs=1e-3)
        assert new[1] != pytest.approx(old[1], abs=1e-3)
    for file in FITTED:
        assert (run.out / file).stat().st_mtime > (searched.out / file).stat().st_mtime
        assert (run.out / file).read_bytes() == (searched.out / file).read_bytes()


def test_one_training_subject_changes_all_of_it(searched, tmp_path):
    run = changed(searched, tmp_path, [3])
    for new, old in zip(predict(run), searched.predictions, strict=True):
        assert new[0] != pytest.approx(old[0], abs=1e-3)
    for file in FITTED:
        assert (run.out / file).read_bytes() != (searched.out / file).read_bytes()


def test_nor_with_features_adjustment_fusion_and_regression(searched, tmp_path):
    model = "swin_tcn_anatomy_columns"
    fitted = [
        "cache/prepared_adjusted/swin_tiny/fold-0.safetensors",
        "training/swin_tcn/fold-0/model.safetensors",
        *(f"cache/fitted/{name}/fold-0/linear.safetensors" for name in ("anatomy", "columns")),
        f"cache/fitted/{model}/fold-0/fusion.json",
    ]
    design = {"task": "regression", "target": "score", "search": {"method": "none"}}
    design |= {"features": ["tau", "gene"], "adjust_for": ["age", "site", "head_size"]}

    def outcome(name, people):
        run, rows = searched.copy(tmp_path / name, design), []
        for n, grade in enumerate(GRADES):
            rng, other = np.random.default_rng([n, n in people]), "new" * (n in people)
            rows.append({"subject": f"s{n:02}", "score": grade + rng.random() + 9 * bool(other)})
            rows[-1] |= {"tau": grade + rng.random() if n % 5 else "", "gene": other or "ab"[n % 2]}
            rows[-1] |= {"age": rng.uniform(60, 90), "site": other or n % 3}
            if other:
                write_scan(run.folder / f"scans/s{n:02}.nii.gz", brain(100 + n, 2 - grade))
        write_table(run.folder / "participants.tsv", rows)
        # Without validation subjects, so that choosing them is tested too.
        split = run.folder / "split.tsv"
        split.write_text(split.read_text().replace("validation", "train"))
        run(file := f"cache/predictions/{model}/fold-0.json")
        predictions = read_record(run.out / file, list[Prediction])
        return [(run.out / file).read_bytes() for file in fitted], predictions

    (ours, before), (theirs, after) = outcome("a", []), outcome("b", TESTED[1:])
    assert ours == theirs
    assert before[0] == after[0]
    assert before[1].probabilities != after[1].probabilities
