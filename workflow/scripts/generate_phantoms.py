from job import run_job
from swintcn.imaging.geometry import save
from swintcn.imaging.phantom import draw_head

with run_job(snakemake) as params:
    for phantom, path in zip(params.phantoms, snakemake.output, strict=True):
        save(draw_head(phantom.seed, phantom.atrophy), path)
