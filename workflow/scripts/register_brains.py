from functools import partial

from job import run_job
from swintcn.imaging.register import register_brain
from swintcn.scan_cache import read_manifests, run_batch
from swintcn.scans import Brain

with run_job(snakemake) as params:
    scans = read_manifests(snakemake.input, Brain).values()
    step = partial(register_brain, settings=params.registration)
    run_batch(scans, step, Brain, vars(params), snakemake.output[0])
