from job import get_device, run_job
from swintcn.training.devices import claim_device, fastest_precision, write_precision

with run_job(snakemake) as params:
    fastest = fastest_precision(claim_device(get_device(snakemake)))
    write_precision(
        snakemake.output[0], fastest if params.precision == "auto" else params.precision
    )
