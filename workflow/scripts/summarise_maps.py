from pathlib import Path

from job import run_job
from swintcn import paths
from swintcn.explain.listing import read_listings
from swintcn.report.map_summary import write_class_means, write_figures, write_table

output = snakemake.output
folder = Path(paths.CLASS_MEANS.format(**snakemake.wildcards))

with run_job(snakemake) as params:
    maps = read_listings(snakemake.input)
    write_table(Path(output.table), maps)
    means = write_class_means(folder, maps, params.classes)
    write_figures(Path(output.scenes), maps, means, params.classes, params.synthetic)
