from job import get_device, run_job
from swintcn.cohort.roles import FoldSubjects
from swintcn.evaluation.predictions import predictions_of
from swintcn.records import job_files, write_record
from swintcn.training.inference import EncoderFiles, StudyModel

with run_job(snakemake) as params:
    files, name, fold = snakemake.input, snakemake.wildcards.model, int(snakemake.wildcards.fold)
    subjects = FoldSubjects(files.scans, files.folds, fold, params.classes)
    scans, encoder = subjects.get_external_scans(files.external), job_files(EncoderFiles, files)
    model = StudyModel(
        files.model, encoder, params.slices, get_device(snakemake), snakemake.threads
    )
    predictions = predictions_of(name, fold, scans, model.probabilities(scans), subjects.scale)
    write_record(snakemake.output[0], predictions)
