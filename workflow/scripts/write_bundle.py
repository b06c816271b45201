from pathlib import Path

from job import run_job
from swintcn.prediction.export import BundleFiles, write_bundle
from swintcn.records import job_files

files = job_files(BundleFiles, snakemake.input)

with run_job(snakemake) as params:
    write_bundle(Path(snakemake.output[0]).parent, params.facts, files, params.template)
