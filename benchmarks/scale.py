"""Time the cohort-wide jobs at 200 and 2,000 scans, on synthetic inputs.

    python benchmarks/scale.py [STUDY.yaml]

The study, by default the demo, must have reached `all`: it lends the report its figures.
"""

import shutil
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import cycle
from pathlib import Path

import numpy as np
import torch

from measure import in_own_process, timed
from swintcn import paths
from swintcn.cohort import folds
from swintcn.cohort.duplicates import same_person
from swintcn.cohort.entry import ScanRow, read_scans, write_scans
from swintcn.cohort.fold_checks import Folding
from swintcn.cohort.roles import FoldSubjects, Scale, usable_subjects, write_folds
from swintcn.evaluation.pooling import pool_folds, read_predictions
from swintcn.evaluation.predictions import predictions_of
from swintcn.evaluation.tables import Scorer
from swintcn.frames import write_frame
from swintcn.imaging.fingerprint import SHAPE
from swintcn.imaging.geometry import Image, save
from swintcn.models.tensor_files import save_tensors
from swintcn.outdir.state import glob_pattern
from swintcn.planning.facts import report_facts
from swintcn.planning.study import Study
from swintcn.planning.study_files import read_yaml
from swintcn.records import write_record
from swintcn.report.page import ReportFiles, write_report
from swintcn.scan_cache import Manifest, read_successes
from swintcn.scans import Anatomy
from swintcn.settings import Scoring
from swintcn.training.linear_model import fit_linear, measurer
from swintcn.training.prepare import prepare_fold
from swintcn.training.recipe import Preparation

DISTINCT = 50


def write_study(out: Path, count: int, study: Study) -> None:
    rng, classes, scans = np.random.default_rng(0), study.classes, []
    for n in range(DISTINCT):
        save(Image(rng.integers(255, size=(224, 224, 64), dtype="u1"), np.eye(4)), out / f"{n}.nii")
        save_tensors(out / f"{n}.safetensors", {"embeddings": torch.randn(64, 16, 384).half()})
    for n in range(count):
        (volume := out / f"s{n}.nii").symlink_to(f"{n % DISTINCT}.nii")
        row = ScanRow(str(n), f"s{n}", site=f"site{n % 20}", age=60 + n % 31, volume=volume)
        scans.append(replace(row, diagnosis=classes[n % len(classes)]))
    write_scans(out / paths.SCANS, scans)
    lent = cycle(read_successes(glob_pattern(study.outdir, paths.MEASURED), Anatomy).values())
    write_record(
        out / "anatomy.json", Manifest([replace(next(lent), name=s.name) for s in scans], {})
    )
    cases = [subject[0] for subject in usable_subjects(out / paths.SCANS, classes).values()]
    guesses = [
        one
        for name in study.lineup.named
        for fold in range(5)
        for one in predictions_of(
            name, fold, cases[fold::5], rng.dirichlet(np.ones(len(classes)), count // 5), Scale()
        )
    ]
    write_record(out / "guesses.json", guesses)
    write_frame(out / paths.PREDICTIONS, pool_folds([out / "guesses.json"], classes))


def duplicates(out: Path, scans: list[ScanRow], study: Study) -> None:
    prints = np.random.default_rng(0).standard_normal((len(scans), *SHAPE), "f4")
    same_person([scan.subject for scan in scans], prints)


def make_folds(out: Path, scans: list[ScanRow], study: Study) -> None:
    write_folds(out / paths.FOLDS, folds.make_folds(scans, Folding(study.classes, 5, 0)))


def _first_fold(out: Path, classes: list[str]) -> FoldSubjects:
    return FoldSubjects(out / paths.SCANS, out / paths.FOLDS, 0, classes)


def prepare_five_splits(out: Path, scans: list[ScanRow], study: Study) -> None:
    views = {s.name: [out / f"{int(s.name) % DISTINCT}.safetensors"] * 2 for s in scans}
    subjects, settings = _first_fold(out, study.classes), Preparation(64, 8, smote=True)
    groups = subjects.parts(0), subjects.inner_splits(5, 0)
    prepare_fold(*groups, views, out / "prepared", 0, len(study.classes), settings)


def voxel_linear(out: Path, scans: list[ScanRow], study: Study) -> None:
    parts = _first_fold(out, study.classes).parts(0)
    fit_linear(["voxels"], parts, measurer({}), len(study.classes))


def metrics(out: Path, scans: list[ScanRow], study: Study) -> None:
    scorer = Scorer(Scoring(study.classes, 2000, 0, "synthetic"))
    predictions = read_predictions(out / paths.PREDICTIONS, study.classes)
    for by in ["model"], ["model", "fold"]:
        scorer.table(predictions, by)
    scorer.by_class(predictions)
    write_frame(out / paths.METRICS_BY_GROUP, scorer.by_group(predictions, scans))


def report(out: Path, scans: list[ScanRow], study: Study) -> None:
    """Without the sections that a study need not have."""
    facts = report_facts(study)

    def each(pattern: str, names: Sequence[str]) -> list[Path]:
        return [out / pattern.format(model=name, experiment=name, figure=name) for name in names]

    files = ReportFiles(
        scans=out / paths.SCANS,
        without_scans=out / paths.WITHOUT_SCANS,
        demographics=out / paths.DEMOGRAPHICS,
        quality=out / paths.QUALITY,
        sheet=out / paths.REPORT_SHEET,
        anatomy=[out / "anatomy.json"],
        confounds=out / paths.CONFOUNDS,
        predictions=out / paths.PREDICTIONS,
        metrics=out / paths.METRICS,
        by_fold=out / paths.METRICS_BY_FOLD,
        by_class=out / paths.METRICS_BY_CLASS,
        by_group=out / paths.METRICS_BY_GROUP,
        models=out / paths.MODELS,
        precision=out / paths.PRECISION,
        size_figure=out / paths.SIZE_FIGURE,
        regions=None if facts.without_atlas else out / paths.REGIONS,
        atlas=None,
        group_maps=out / paths.GROUP_MAPS,
        group_figure=out / paths.GROUP_FIGURE,
        group_scene=study.outdir / paths.GROUP_SCENE,
        map_checks=out / paths.MAP_CHECKS,
        audit=None,
        external_scans=None,
        external_metrics=None,
        experiment_tables=each(paths.EXPERIMENT_TABLE, facts.experiments),
        experiment_figures=each(paths.EXPERIMENT_FIGURE, facts.experiments),
        chosen=each(paths.CHOSEN_SETTINGS, facts.networks),
        convergence=each(paths.CONVERGENCE, facts.networks),
        curves=each(paths.LEARNING_CURVES, facts.networks),
        maps=each(paths.MAPS, facts.explained),
        scenes=each(paths.SCENES, facts.explained),
        randomisation=each(paths.RANDOMISATION, facts.explained),
        deletion=each(paths.DELETION, facts.explained),
        deletion_figures=each(paths.DELETION_FIGURE, facts.explained),
    )
    write_report(out / paths.REPORT, each(paths.RESULT_FIGURE, paths.CLASS_FIGURES), files, facts)


def seconds_of(stage: Callable[..., None], out: Path, study: Study) -> float:
    scans = read_scans(out / paths.SCANS)
    with timed() as seconds:
        stage(out, scans, study)
    return seconds()


def main() -> None:
    study = Study(read_yaml(sys.argv[1]) if sys.argv[1:] else {})
    stages = duplicates, make_folds, prepare_five_splits, voxel_linear, metrics, report
    for count in 200, 2000:
        with tempfile.TemporaryDirectory() as name:
            heavy = shutil.ignore_patterns("cache", "*.nii.gz", "*.safetensors")
            out = shutil.copytree(study.outdir, Path(name, "out"), ignore=heavy)
            write_study(out, count, study)
            for stage in stages:
                seconds, peak = in_own_process(seconds_of, stage, out, study)
                print(f"{count} scans, {stage.__name__}: {seconds:.2f} s, {peak:.1f} GB")
            size = (out / paths.REPORT).stat().st_size
            print(f"{count} scans, report.html: {size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
