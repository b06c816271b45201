from job import run_job
from swintcn.cohort.entry import read_scans
from swintcn.cohort.folds import make_folds
from swintcn.cohort.roles import write_folds

with run_job(snakemake) as params:
    split = make_folds(read_scans(snakemake.input.scans), params.folding)
    write_folds(snakemake.output[0], split)
