"""Time encoding, the embedding job, fine-tuning, the search and Integrated Gradients on a GPU.

    python benchmarks/gpu.py [--slices 64] [--volumes DIRECTORY] [--prepared FILE]
                             [--baseline CHECKOUT] [--rows encoding job ...]

Each side of a row has its own process. All warm up and compile at once, and are then timed one at
a time. `--volumes` is a study's volumes/ and `--prepared` a file in its cache/prepared/; without
them, synthetic ones stand in. `--baseline` is a checkout of an earlier commit, for the search and
Integrated Gradients. The encoder's weights are random.
"""

import argparse
import multiprocessing
import shutil
import statistics
import sys
import tempfile
import traceback
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec
from itertools import count, cycle, islice
from pathlib import Path
from typing import Any

import torch

from measure import ROOT, timed
from noise_brain import create_noise_brain

DEVICE = torch.device("cuda", 0)
BATCH_VOLUME_COUNT, JOB_SCAN_COUNT, JOB_THREAD_COUNT = 4, 512, 8
POPULATION, GENERATION_COUNT, INTEGRATION_STEPS = 30, 3, 48


@dataclass(frozen=True)
class Workload:
    run: Callable[[], object]
    unit_count: int  # volumes, candidates or maps in one call
    repeat_count: int


def load_volumes(options: argparse.Namespace) -> torch.Tensor:
    """Return a batch of volumes; shape (volumes, slices, 224, 224)."""
    from swintcn.training.slices import read_slices

    if options.volumes:
        paths = sorted(options.volumes.glob("*.nii.gz"))[:BATCH_VOLUME_COUNT]
        return torch.stack(list(map(read_slices, paths)))
    sizes = torch.linspace(0.97, 1.03, BATCH_VOLUME_COUNT).tolist()
    return torch.stack([create_noise_brain(options.slices, size) for size in sizes])


def create_encoder() -> Any:
    from swintcn.models.encoders import untrained_encoder
    from swintcn.models.table import ENCODERS

    torch.manual_seed(0)
    return untrained_encoder(ENCODERS["swin_tiny"], (1, 224, 224)).eval().requires_grad_(False)


def create_settings() -> Any:
    """Return the head's settings under config/paper.yaml."""
    from swintcn.settings import FitSettings

    schedule, shape = ("adamw", 100, 10, 25, 0.15, 1e-3, 32, 0.04), (64, 0.25, 4, 8)
    head: dict[str, Any] = {"head": "attention_tcn", "dropout": 0.3, "kernel": 3, "dilation": 2}
    return FitSettings(*schedule, *shape, **head, patterns=8)


def create_member(slice_count: int) -> Any:
    """Return a projection and a head with random weights, as if the head had trained."""
    from swintcn.models.fold_model import Member
    from swintcn.models.projection import Projection

    torch.manual_seed(0)
    projection = Projection(
        mean=torch.zeros(slice_count, 16, 384),
        basis=torch.randn(16 * 384, 56) / 80,
        scale=torch.ones(slice_count, 16),
        patterns=torch.randn(384, 8) / 20,
        probe=torch.randn(slice_count, 16 * 384, 3) / 1000,
        bias=torch.zeros(3),
    )
    member = Member(projection, create_settings())
    torch.nn.init.normal_(member.head.classifier.weight, std=0.1)
    return member


def prepare_timm(options: argparse.Namespace, is_training: bool) -> Workload:
    """Compiled: with bf16 weights to encode, and under autocast to train."""
    volumes, dtype = load_volumes(options), torch.float32 if is_training else torch.bfloat16
    swin = create_encoder().backbone.to(DEVICE, dtype).train(is_training)
    images = volumes.flatten(0, 1)[:, None].repeat(1, 3, 1, 1).to(DEVICE, dtype)
    compiled = torch.compile(swin.requires_grad_(is_training))

    def run_step() -> None:
        swin.zero_grad()
        with torch.autocast("cuda", torch.bfloat16):
            (tokens,) = compiled(images)
        tokens.float().square().mean().backward()

    run = run_step if is_training else torch.no_grad()(lambda: compiled(images))
    return Workload(run, len(volumes), 20)


def prepare_encoding(options: argparse.Namespace, is_compiled: bool) -> Workload:
    from swintcn.training.devices import Compute
    from swintcn.training.embed import Embedder

    embedder: Any = Embedder(create_encoder(), Compute("cuda", "bf16"))
    if is_compiled:
        embedder.sparse.enable_compilation()
    volumes = list(load_volumes(options).to(DEVICE))
    return Workload(lambda: embedder.encode_volumes(volumes), len(volumes), 20)


def prepare_job(options: argparse.Namespace) -> Workload:
    """Read, encode, write and hash both default views, as `embed_scans` does."""
    import nibabel as nib
    import numpy as np

    from swintcn.scans import ScanFile
    from swintcn.training.devices import Compute
    from swintcn.training.embedding_cache import EmbeddingCache
    from swintcn.training.recipe import Augmentation
    from swintcn.training.slices import to_volume_order

    paths = [options.scratch / f"volume-{index}.nii.gz" for index in range(BATCH_VOLUME_COUNT)]
    for path, slices in zip(paths, load_volumes(options), strict=True):
        image = nib.Nifti1Image(to_volume_order((slices * 255).round().byte()), np.eye(4))
        image.header.set_slope_inter(1 / 255, 0)
        image.to_filename(path)
    scans = [ScanFile(str(n), path) for n, path in enumerate(islice(cycle(paths), JOB_SCAN_COUNT))]
    cache, runs = EmbeddingCache(create_encoder, Compute("cuda", "bf16", JOB_THREAD_COUNT)), count()

    def run_job() -> None:
        directory = options.scratch / f"job-{next(runs)}"
        for view in 0, 1:
            manifest = directory / f"view-{view}/manifest.json"
            cache.update_view(scans, view, Augmentation(True, "axial"), "recipe", manifest)

    return Workload(run_job, 2 * len(scans), 2)


def prepare_training(options: argparse.Namespace, is_compiled: bool) -> Workload:
    """The encoder, the projection and the head, forward and back."""
    from swintcn.training.finetune import EndToEnd

    volumes = load_volumes(options).to(DEVICE)
    network: Any = EndToEnd(create_encoder(), create_member(volumes.shape[1]), "bf16")
    network.to(DEVICE).train()
    if is_compiled:
        network.encoder.enable_compilation()

    def run_step() -> None:
        network.zero_grad()
        network(volumes).square().mean().backward()

    return Workload(run_step, len(volumes), 20)


def write_synthetic_fold(path: Path) -> None:
    """With the sizes of one split of a cohort of 200 subjects, 10 slices and 5 views."""
    from swintcn.models.tensor_files import prefixed, save_tensors

    tensors = prefixed("projection", create_member(10).projection.state_dict())
    for name, subject_count, view_count in ("0.train", 190, 5), ("0.validation", 32, 1):
        labels = (torch.arange(subject_count) % 3).repeat_interleave(view_count)
        counts = torch.full((subject_count,), view_count)
        inputs = torch.randn(len(labels), 10, 67)
        tensors |= prefixed(name, {"inputs": inputs, "labels": labels, "counts": counts})
    save_tensors(path, tensors, {"validation": [["scan"] * 32]})


def prepare_search(options: argparse.Namespace, device: str) -> Workload:
    """The first generations of one fold of config/paper.yaml, with a generation to a call."""
    from swintcn.models.table import ENCODERS
    from swintcn.models.tensor_files import load_tensors, save_tensors
    from swintcn.search.generations import propose
    from swintcn.search.trials import Score, SearchRecipe, changed
    from swintcn.settings import Axis, Choices, Range
    from swintcn.training.devices import claim_device
    from swintcn.training.fold_fit import FoldFitter
    from swintcn.training.recipe import Recipe

    torch.set_num_threads(1)
    directory, settings = Path(tempfile.mkdtemp(dir=options.scratch)), create_settings()
    if options.prepared:
        tensors, facts = load_tensors(options.prepared)
        save_tensors(directory / "fold", tensors, facts | {"validation": facts["validation"][:1]})
    else:
        write_synthetic_fold(directory / "fold")
    space: list[Axis] = [
        *(Range("learning_rate", 1e-5, 1e-2, True), Choices("batch_size", [16, 32, 64])),
        *(Range("weight_decay", 1e-6, 0.1, True), Choices("kernel", [3, 5])),
        *(Choices("dilation", [1, 2, 4]), Range("dropout", 0.1, 0.5)),
    ]
    start = {axis.name: getattr(settings, axis.name) for axis in space}
    search = SearchRecipe("de", space, start, POPULATION, 0, 0.7, 0.6)
    recipe, history = Recipe(ENCODERS["swin_tiny"], settings, None, 0, ""), list[Any]()

    def run_generation() -> None:
        fitter = FoldFitter(directory / "fold", recipe, claim_device(device), directory)
        trials = propose(history, search, 0)
        candidates = [changed(settings, trial.settings) for trial in trials]
        fits = dict(fitter.fit_many(candidates))
        for trial, fit in zip(trials, map(fits.get, candidates), strict=True):
            history.append(replace(trial, score=Score(fit.fitness if fit else None)))

    return Workload(run_generation, POPULATION, GENERATION_COUNT)


def prepare_attribution(options: argparse.Namespace) -> Workload:
    """With a tolerance of 0, so that both sides refine up to their largest number of steps."""
    from swintcn.explain import integrated_gradients as attribution
    from swintcn.models.fold_model import FoldModel
    from swintcn.models.table import ENCODERS
    from swintcn.training.classifier import Classifier
    from swintcn.training.devices import Compute

    volumes = load_volumes(options)
    model = FoldModel([create_member(volumes.shape[1])], 1, ENCODERS["swin_tiny"])
    classifier = Classifier(model, None, volumes.shape[1], Compute("cuda", "bf16"))
    classifier.encoder, attribution.MAX_COMPLETENESS_ERROR = create_encoder(), 0
    arguments = classifier, volumes[0], volumes[1:].mean(dim=0), INTEGRATION_STEPS
    return Workload(lambda: attribution.integrated_gradients(*arguments), 1, 1)


# By row, each side's workload. The first is what the others are compared with.
BASELINE = "baseline"
ROWS: dict[str, dict[str, Callable[[argparse.Namespace], Workload]]] = {
    "encoding": {
        "timm, bf16, compiled": partial(prepare_timm, is_training=False),
        "swintcn": partial(prepare_encoding, is_compiled=False),
        "swintcn, compiled": partial(prepare_encoding, is_compiled=True),
    },
    "job": {"the encoder alone": partial(prepare_encoding, is_compiled=False), "job": prepare_job},
    "training": {
        "timm, autocast, compiled": partial(prepare_timm, is_training=True),
        "swintcn": partial(prepare_training, is_compiled=False),
        "swintcn, compiled": partial(prepare_training, is_compiled=True),
    },
    "search": {
        BASELINE: partial(prepare_search, device="cuda"),
        "swintcn": partial(prepare_search, device="cuda"),
    },
    "search_cpu": {
        BASELINE: partial(prepare_search, device="cpu"),
        "swintcn": partial(prepare_search, device="cpu"),
    },
    "attribution": {BASELINE: prepare_attribution, "swintcn": prepare_attribution},
}


def measure_side(
    row: str, side: str, options: argparse.Namespace, barrier: Any, lock: Any
) -> tuple[float, float]:
    """Return the median seconds for each unit, and the seconds of set-up and the first call."""
    sys.path.insert(0, str((options.baseline if side == BASELINE else ROOT) / "workflow/scripts"))
    synchronize = torch.cuda.synchronize if torch.cuda.is_available() else torch.cpu.synchronize
    try:
        with timed() as warmup_seconds:
            (workload := ROWS[row][side](options)).run()
            synchronize()
    finally:
        barrier.wait()
    durations = []
    with lock:
        for _ in range(workload.repeat_count):
            with timed() as seconds:
                workload.run()
                synchronize()
            durations.append(seconds())
    return statistics.median(durations) / workload.unit_count, warmup_seconds()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--slices", type=int, default=64)
    for name in "--volumes", "--prepared", "--baseline":
        parser.add_argument(name, type=Path)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS))
    options = parser.parse_args()
    rows = [row for row in options.rows if torch.cuda.is_available() or row == "search_cpu"]
    rows = [row for row in rows if row != "job" or all(map(find_spec, ["nibabel", "pydantic"]))]
    if skipped := [row for row in options.rows if row not in rows]:
        print(f"Not measured, for lack of a GPU, or of nibabel or pydantic: {', '.join(skipped)}.")
    print(torch.cuda.get_device_name() if torch.cuda.is_available() else "CPU", torch.__version__)
    sides = [(r, side) for r in rows for side in ROWS[r] if side != BASELINE or options.baseline]
    options.scratch, context = Path(tempfile.mkdtemp()), multiprocessing.get_context("spawn")
    try:
        with context.Manager() as manager, ProcessPoolExecutor(len(sides) or 1, context) as pool:
            turns = manager.Barrier(len(sides) or 1), manager.Lock()
            futures = [pool.submit(measure_side, *pair, options, *turns) for pair in sides]
            references: dict[str, float] = {}
            for (row, side), future in zip(sides, futures, strict=True):
                if error := future.exception():
                    traceback.print_exception(error)
                    continue
                seconds, warmup = future.result()
                ratio = references.setdefault(row, seconds) / seconds
                text = f"{1000 * seconds:8.2f} ms {ratio:6.2f}x, after {warmup:.0f} s"
                print(f"{row:12}{side:26}{text}", flush=True)
    finally:
        shutil.rmtree(options.scratch)
    sys.exit(any(future.exception() for future in futures))


if __name__ == "__main__":
    main()
