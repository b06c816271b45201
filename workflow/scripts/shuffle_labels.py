from job import run_job
from swintcn.cohort.entry import read_scans, write_scans
from swintcn.cohort.roles import read_folds, write_folds
from swintcn.cohort.shuffle import shuffle_labels

files, output = snakemake.input, snakemake.output

with run_job(snakemake) as params:
    scans, split = shuffle_labels(read_scans(files.scans), read_folds(files.folds), params.seed)
    write_scans(output.scans, scans)
    write_folds(output.folds, split)
