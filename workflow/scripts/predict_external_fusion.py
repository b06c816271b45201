from job import run_job
from swintcn.records import read_record, write_record
from swintcn.training.fusion import fuse_predictions

with run_job(snakemake):
    files, name = snakemake.input, snakemake.wildcards.model
    for index, path in enumerate(snakemake.output):
        weights = read_record(files.weights[index], list[float])
        part_paths = files.predictions[index :: len(files.weights)]
        write_record(path, fuse_predictions(name, weights, part_paths))
