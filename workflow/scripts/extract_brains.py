from job import run_job
from swintcn.imaging.strip import extract_brain
from swintcn.scan_cache import run_batch
from swintcn.scans import Brain

with run_job(snakemake) as params:
    run_batch(
        params.sources,
        lambda scan, prefix: extract_brain(scan, prefix, scan.state),
        Brain,
        params.versions,
        snakemake.output[0],
    )
