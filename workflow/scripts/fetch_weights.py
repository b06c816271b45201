from job import run_job
from swintcn.models.encoders import pretrained_weights
from swintcn.models.tensor_files import save_tensors
from swintcn.scan_cache import read_successes
from swintcn.scans import Volume

with run_job(snakemake) as params:
    if params.bundle:
        from swintcn.prediction.transfer import encoder_of

        scans = read_successes(snakemake.input.volumes, Volume).values()
        weights = encoder_of(params.bundle.parent, params.encoder, scans)
    else:
        weights = pretrained_weights(params.encoder, params.directory)
    save_tensors(snakemake.output[0], weights)
