from job import run_job
from swintcn.cohort.roles import FoldSubjects
from swintcn.evaluation.predictions import predictions_of
from swintcn.keys import seed_from
from swintcn.records import write_record
from swintcn.scan_cache import read_successes
from swintcn.scans import Anatomy
from swintcn.training.linear_model import LinearModel, fit_linear, measurer

with run_job(snakemake) as params:
    files, output, name = snakemake.input, snakemake.output, snakemake.wildcards.model
    measure = measurer(read_successes(files.anatomy, Anatomy))
    inputs = len(params.classes), params.columns, params.adjust_for
    for index, fold in enumerate(params.folds):
        subjects = FoldSubjects(files.scans, files.folds, fold, params.classes)
        parts = subjects.parts(seed_from(params.seed, fold))
        model, held_out = fit_linear(params.features, parts, measure, *inputs)
        model.save(output.models[index])
        write_record(output.held_out[index], held_out)
        scans = subjects.test
        outputs = LinearModel.load(output.models[index]).probabilities(list(map(measure, scans)))
        predictions = predictions_of(name, fold, scans, outputs, subjects.scale)
        write_record(output.predictions[index], predictions)
