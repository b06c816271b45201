from job import run_job
from swintcn.records import read_record, write_record
from swintcn.training.fusion import fuse_predictions, weigh_models
from swintcn.training.history import HeldOut

with run_job(snakemake) as params:
    files, output, fold_count = snakemake.input, snakemake.output, len(snakemake.output.weights)
    for index in range(fold_count):
        parts = [read_record(path, list[HeldOut]) for path in files.held_out[index::fold_count]]
        weights, held_out = weigh_models(parts, params.shares)
        write_record(output.weights[index], weights)
        write_record(output.held_out[index], held_out)
        part_paths = files.predictions[index::fold_count]
        predictions = fuse_predictions(snakemake.wildcards.model, weights, part_paths)
        write_record(output.predictions[index], predictions)
