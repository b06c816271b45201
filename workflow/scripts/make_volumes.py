from functools import partial

from job import run_job
from swintcn.anatomy.measure import measure_anatomy
from swintcn.imaging.volume import make_volume
from swintcn.scan_cache import read_manifests, run_batch
from swintcn.scans import Anatomy, Brain, Volume

with run_job(snakemake) as params:
    scans, output = read_manifests(snakemake.input, Brain).values(), snakemake.output
    step = partial(make_volume, slicing=params.slicing, template=params.template)
    recipe = params.slicing, params.template, params.versions["volumes"]
    run_batch(scans, step, Volume, recipe, output.volumes)
    measure = partial(measure_anatomy, settings=params.measuring)
    run_batch(
        scans, measure, Anatomy, [params.measuring, params.versions["anatomy"]], output.anatomy
    )
