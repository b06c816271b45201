import shutil

from job import get_device, run_job
from swintcn import paths
from swintcn.atomic import atomic
from swintcn.cohort.roles import FoldSubjects
from swintcn.evaluation.predictions import predictions_of
from swintcn.records import job_files, write_record
from swintcn.search.generations import best_trial, read_history
from swintcn.search.trials import Chosen, changed
from swintcn.training.fit_job import FitFiles, final_fit, open_fitter
from swintcn.training.inference import EncoderFiles, StudyModel

with run_job(snakemake) as params:
    files, output, device = snakemake.input, snakemake.output, get_device(snakemake)
    name, fold = snakemake.wildcards.model, int(snakemake.wildcards.fold)
    history = read_history(files.proposals, files.scores)
    chosen = Chosen(best_trial(history).settings if history else {}, history)
    state_directory = paths.FITS.format(model=name, fold=fold)
    fitter = open_fitter(job_files(FitFiles, files), params.recipe, fold, device, state_directory)
    fit = final_fit(fitter, changed(params.recipe.settings, chosen.settings), fold)
    with atomic(output.model) as partial:
        shutil.copyfile(fit.model, partial)
    write_record(output.chosen, chosen)
    write_record(output.facts, fit.facts)
    write_record(output.held_out, fit.held_out)

    subjects = FoldSubjects(files.scans, files.folds, fold, params.classes)
    encoder = job_files(EncoderFiles, files)
    model = StudyModel(output.model, encoder, params.slices, device, snakemake.threads)
    outputs = model.probabilities(subjects.test)
    write_record(
        output.predictions, predictions_of(name, fold, subjects.test, outputs, subjects.scale)
    )
