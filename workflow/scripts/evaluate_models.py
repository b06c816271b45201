from dataclasses import replace
from itertools import batched

from job import run_job
from swintcn.cohort.entry import read_scans
from swintcn.cohort.roles import read_folds
from swintcn.evaluation.comparisons import compare
from swintcn.evaluation.confounds import confounds
from swintcn.evaluation.decisions import read_thresholds
from swintcn.evaluation.experiment_tables import experiment_table, with_scores
from swintcn.evaluation.pooling import one_per_person, pool_folds, read_predictions
from swintcn.evaluation.predictions import Prediction
from swintcn.evaluation.search_tables import chosen_table, history_table
from swintcn.evaluation.tables import Scorer
from swintcn.files import write_tsv
from swintcn.frames import read_frame, write_frame
from swintcn.records import read_lists, read_record, values_of
from swintcn.report.experiment_figures import accuracy_by_size, scores_by_row
from swintcn.report.figures import save_figure
from swintcn.report.training_figures import convergence, learning_curves
from swintcn.search.trials import Chosen
from swintcn.training.history import FitFacts


def write_metrics() -> None:
    scans, thresholds = read_scans(files.scans), read_thresholds(files.held_out, scoring)
    predictions = pool_folds(files.predictions, scoring.classes, thresholds)
    write_frame(output.predictions, predictions)
    scorer, scored = Scorer(scoring), one_per_person(predictions, scans)
    write_frame(output.metrics, scorer.table(scored))
    write_frame(output.by_fold, scorer.table(scored, ["model", "fold"]))
    write_frame(output.by_class, scorer.by_class(scored))
    write_frame(output.by_group, scorer.by_group(scored, scans))
    stored = one_per_person(read_predictions(output.predictions, scoring.classes), scans)
    tests = compare(stored, read_folds(files.folds), dict(params.experiments), scoring)
    write_frame(output.comparisons, tests)
    write_frame(output.confounds, confounds(scans))


def write_models() -> None:
    models = {facts.model: facts for facts in params.models}
    for name, path in zip(params.networks, files.networks, strict=True):
        # Only here, because they import torch.
        from swintcn.evaluation.complexity import measure_complexity
        from swintcn.models.fold_model import FoldModel

        parameters, gflops = measure_complexity(FoldModel.load(path), params.slices)
        models[name] = replace(models[name], parameters=parameters, gflops=gflops)
    rows = list(map(values_of, models.values()))
    write_tsv(output.models, rows, list(rows[0]))


def write_experiments() -> None:
    metrics = read_frame(output.metrics, ["value", "ci_low", "ci_high"])
    scored = with_scores(read_frame(output.models), metrics)
    tests = read_frame(output.comparisons, ["difference", "p_holm"])
    for index, (name, arms) in enumerate(params.experiments):
        rows = experiment_table(arms, scored, tests[tests["experiment"] == name])
        write_frame(output.experiment_tables[index], rows)
        figure = scores_by_row(rows, scoring.classes)
        save_figure(figure, output.experiment_figures[index], is_synthetic)
    if output.size_figure:
        figure = accuracy_by_size(scored[scored["parameters"] != ""], scoring.classes)
        save_figure(figure, output.size_figure, is_synthetic)


def write_searches() -> None:
    predictions = read_lists(files.predictions, list[Prediction])
    by_model = batched(zip(files.searches, files.fits, strict=True), len(params.folds), strict=True)
    for index, ((name, searched), pairs) in enumerate(zip(params.searched, by_model, strict=True)):
        by_fold = list(zip(params.folds, pairs, strict=True))
        searches = {fold: read_record(path, Chosen) for fold, (path, _) in by_fold}
        fits = {fold: read_record(path, FitFacts) for fold, (_, path) in by_fold}
        trials, tests = (
            history_table(searches, searched),
            [p for p in predictions if p.model == name],
        )
        write_frame(output.history[index], trials)
        write_frame(output.chosen[index], chosen_table(fits, tests, searched))
        save_figure(convergence(trials), output.convergence[index], is_synthetic)
        save_figure(learning_curves(fits), output.curves[index], is_synthetic)


with run_job(snakemake) as params:
    files, output, scoring = snakemake.input, snakemake.output, params.scoring
    is_synthetic = scoring.data == "synthetic"
    write_metrics()
    write_models()
    write_experiments()
    write_searches()
