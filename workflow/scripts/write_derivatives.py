from pathlib import Path

from job import run_job
from swintcn.cohort.entry import read_scans
from swintcn.explain.listing import read_listings
from swintcn.report.derivatives import Derivatives
from swintcn.scan_cache import read_successes
from swintcn.scans import Anatomy, Volume

files = snakemake.input

with run_job(snakemake) as params:
    dataset = Derivatives(Path(snakemake.output[0]), read_scans(files.scans), params.space)
    dataset.add_scans(read_successes(files.volumes, Volume), read_successes(files.anatomy, Anatomy))
    dataset.add_maps(read_listings(files.listings), params.cam)
    dataset.describe(params.version)
