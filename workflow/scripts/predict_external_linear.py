from job import run_job
from swintcn.cohort.roles import FoldSubjects
from swintcn.evaluation.predictions import predictions_of
from swintcn.records import write_record
from swintcn.scan_cache import read_successes
from swintcn.scans import Anatomy
from swintcn.training.linear_model import LinearModel, measurer

with run_job(snakemake) as params:
    files, name = snakemake.input, snakemake.wildcards.model
    measure = measurer(read_successes(files.anatomy, Anatomy))
    for fold, model_path, path in zip(params.folds, files.models, snakemake.output, strict=True):
        subjects = FoldSubjects(files.scans, files.folds, fold, params.classes)
        scans = subjects.get_external_scans(files.external)
        outputs = LinearModel.load(model_path).probabilities(list(map(measure, scans)))
        write_record(path, predictions_of(name, fold, scans, outputs, subjects.scale))
