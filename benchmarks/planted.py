"""Plant in real volumes what a linear model cannot read, and see which part of the head reads it.

    python benchmarks/planted.py STUDY.yaml [--task lesion|order] [--seed 1] [--repeats 3]

The study must have its embeddings, and name its files by absolute paths; it is left unchanged.
Labels are dealt at random. `lesion`: one class has a disc, bright or dark, anywhere in any slice.
`order`: all have a bright and a dark disc a few slices apart, and the classes differ in which is
lower. The heads have the study's `train` settings, with no search and no augmented views.
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from scipy.ndimage import distance_transform_edt

from swintcn import paths
from swintcn.cohort.entry import read_scans, write_scans
from swintcn.cohort.fold_checks import Folding
from swintcn.cohort.folds import make_folds
from swintcn.cohort.people import in_use
from swintcn.cohort.roles import FoldSubjects, write_folds
from swintcn.evaluation.comparisons import compare
from swintcn.evaluation.pooling import pool_folds
from swintcn.evaluation.predictions import predictions_of
from swintcn.evaluation.tables import Scorer
from swintcn.formats import SIDE
from swintcn.models.encoders import build_encoder
from swintcn.models.tensor_files import load_tensor, load_tensors, save_tensors
from swintcn.outdir.state import glob_pattern
from swintcn.planning.study import Study
from swintcn.planning.study_files import merge, read_yaml
from swintcn.planning.training_plan import TrainingPlan
from swintcn.records import write_record
from swintcn.scan_cache import read_views
from swintcn.settings import Comparison, Scoring
from swintcn.training.devices import Compute, read_precision
from swintcn.training.embed import Embedder
from swintcn.training.fold_fit import FoldFitter
from swintcn.training.prepare import prepare_fold
from swintcn.training.slices import read_slices

CLASSES, MAIN, LINEAR = ["a", "b"], "swin_tcn", "swin_linear"
RADIUS_MM, BRIGHT, DARK, WIDEST_GAP = 8, 1.0, 0.05, 4
PARTS = {"lesion": ["slice_attention"], "order": ["slice_attention", "tcn"]}


def discs(task: str, label: int, slices: int, rng: np.random.Generator) -> dict[int, float]:
    """By slice, its disc's brightness."""
    at = int(rng.integers(slices // 4, 3 * slices // 4))
    if task == "lesion":
        return {at: float(rng.choice([BRIGHT, DARK]))} if label else {}
    pair = at, at + int(rng.integers(WIDEST_GAP)) + 1
    return dict(zip(pair, (BRIGHT, DARK)[:: 1 if label else -1], strict=True))


def with_disc(picture: torch.Tensor, value: float, rng: np.random.Generator) -> torch.Tensor:
    depth = distance_transform_edt(picture.numpy() > 0)
    row, column = rng.choice(np.argwhere(depth >= min(2 * RADIUS_MM, depth.max())))
    rows, columns = np.indices(picture.shape)
    return picture.masked_fill(
        torch.from_numpy(np.hypot(rows - row, columns - column) < RADIUS_MM), value
    )


def plant(study: Study, task: str, seed: int, work: Path) -> dict[str, list[int]]:
    """Write scans.tsv and each scan's embeddings to `work`, and return its planted slices."""
    setup, out, rng = study.lineup.networks[MAIN], study.outdir, np.random.default_rng(seed)
    weights = load_tensors(out / paths.WEIGHTS.format(encoder=setup.encoder_name))[0]
    encoder = build_encoder(setup.encoder, (1, SIDE, SIDE), weights)
    # In the study's precision, or a planted slice would also stand out by its rounding.
    embedder = Embedder(encoder, Compute("cpu", read_precision(out / paths.PRECISION)))
    plain = read_views(
        glob_pattern(out, paths.EMBEDDINGS.format(encoder=setup.encoder_name, view=0, batch="*"))
    )
    scans, planted = in_use(read_scans(out / paths.SCANS)), {}
    labels = (rng.permutation(len(scans)) % 2).tolist()
    for scan, label in zip(scans, labels, strict=True):
        assert scan.volume
        slices, embeddings = (
            read_slices(scan.volume),
            load_tensor(plain[scan.name][0], "embeddings"),
        )
        own = discs(task, label, len(slices), rng)
        for at, value in own.items():
            embeddings[at] = embedder.embed_volumes([with_disc(slices[at], value, rng)[None]])[0, 0]
        save_tensors(work / scan.name, {"embeddings": embeddings})
        planted[scan.name] = list(own)
    dealt = zip(scans, labels, strict=True)
    rows = [replace(scan, diagnosis=CLASSES[at], target=None, third="") for scan, at in dealt]
    write_scans(work / paths.SCANS, rows)
    return planted


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study")
    parser.add_argument("--task", choices=PARTS, default="lesion")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    study = Study(merge([read_yaml(args.study), {"models": [MAIN, LINEAR]}]))
    plan, device = TrainingPlan(study), torch.device("cpu")
    rows = {name: plan.recipe(name, "train").settings for name in (MAIN, LINEAR)}
    for part in PARTS[args.task]:
        switched_off: dict = {part: False}
        rows[f"without {part}"] = replace(rows[MAIN], **switched_off)
    with tempfile.TemporaryDirectory() as name:
        work, predictions, covered = Path(name), [], []
        planted = plant(study, args.task, args.seed, work)
        folding = Folding(CLASSES, 5, args.seed, repeats=args.repeats)
        write_folds(
            work / paths.FOLDS, split := make_folds(read_scans(work / paths.SCANS), folding)
        )
        views, prepared = {scan: [work / scan] for scan in planted}, work / "prepared"
        for fold in split:
            subjects = FoldSubjects(work / paths.SCANS, work / paths.FOLDS, fold, CLASSES)
            splits = subjects.inner_splits(study.config.search.inner_folds, fold)
            prepare_fold(subjects.parts(fold), splits, views, prepared, fold, 2, plan.preparation)
            fitter = FoldFitter(
                prepared, replace(plan.recipe(MAIN, "train"), seed=fold), device, work
            )
            tested = torch.stack([load_tensor(work / s.name, "embeddings") for s in subjects.test])
            for model, settings in rows.items():
                fit = fitter.fit(settings)
                assert fit
                probabilities = fit.model(tested).softmax(dim=1).numpy()
                predictions += predictions_of(
                    model, fold, subjects.test, probabilities, subjects.scale
                )
                for _, keys in filter(None, fit.model.attend(tested) if model == MAIN else []):
                    for scan, slices, used in zip(subjects.test, *keys, strict=True):
                        covered += [(at in slices[used], used.sum()) for at in planted[scan.name]]
        write_record(work / "predictions", predictions)
        pooled = pool_folds([work / "predictions"], CLASSES)
    scoring = Scoring(CLASSES, 2000, args.seed, "planted")
    tests = compare(pooled, split, {args.task: [Comparison(m, MAIN, m) for m in rows]}, scoring)
    for table, by in (Scorer(scoring).table(pooled), "model"), (tests, "control"):
        shown = table[table["metric"] == "auc_a_vs_rest"].set_index(by)
        print(shown.filter(regex="value|difference|ci_").round(3), end="\n\n")
    share, count = np.mean(covered, axis=0)
    print(
        f"Key slices hold {share:.0%} of those planted, and are {count:.1f} of {tested.shape[1]}."
    )


if __name__ == "__main__":
    main()
