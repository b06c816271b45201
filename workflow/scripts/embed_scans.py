from pathlib import Path

from torch import nn

from job import get_device, run_job
from swintcn.formats import SIDE
from swintcn.keys import content_key
from swintcn.models.encoders import build_encoder
from swintcn.models.last_blocks import Trunk
from swintcn.models.tensor_files import load_tensors
from swintcn.scan_cache import read_successes
from swintcn.scans import ScanFile, Volume
from swintcn.training.devices import Compute, read_precision
from swintcn.training.embedding_cache import EmbeddingCache


def load_encoder() -> nn.Module:
    encoder = build_encoder(params.encoder, (1, SIDE, SIDE), load_tensors(files.weights)[0])
    return Trunk(encoder, params.blocks) if params.blocks else encoder


with run_job(snakemake) as params:
    files = snakemake.input
    compute = Compute(get_device(snakemake), read_precision(files.precision), snakemake.threads)
    cache = EmbeddingCache(load_encoder, compute, is_trunk=bool(params.blocks))
    scans = [ScanFile(v.name, v.path) for v in read_successes(files.volumes, Volume).values()]
    recipe = content_key(
        [params.encoder, params.blocks, params.versions, Path(files.weights), compute.precision]
    )
    for view, manifest in enumerate(snakemake.output):
        cache.update_view(scans, view, params.augmentation, recipe, manifest)
