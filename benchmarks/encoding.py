"""Time encoding, and one fine-tuning step, beside timm's eager fp32 Swin-T.

    python benchmarks/encoding.py [VOLUME...] [--device cuda] [--no-training]

A volume is a file in a study's volumes/. Without any, balls of noise as large as brains stand in,
and only torch and timm are needed. The weights are random.
"""

import argparse
import sys
from collections.abc import Callable
from typing import Any

import timm
import torch

from measure import ROOT, in_own_process, timed
from noise_brain import create_noise_brain

sys.path.insert(0, str(ROOT / "workflow/scripts"))

from swintcn.models.encoders import untrained_encoder
from swintcn.models.table import ENCODERS, SWIN_TINY
from swintcn.settings import HeadSettings
from swintcn.training.devices import Compute, claim_device, fastest_precision
from swintcn.training.embed import Embedder
from swintcn.training.finetune import untrained_network
from swintcn.training.slices import read_slices

SHAPE = (64, 224, 224)
BATCHES = {"cpu": (2, 4, 8), "cuda": (32, 64)}


def volumes_of(paths: list[str]) -> list[torch.Tensor]:
    return list(map(read_slices, paths)) or [
        create_noise_brain(64, size) for size in (1, 0.97, 1.03)
    ]


def mean_seconds(work: Callable[[torch.Tensor], Any], volumes: list[torch.Tensor]) -> float:
    """After the first volume, which warms up. A CPU meets each once, as in a study."""
    work(volumes[0])
    volumes = volumes * (10 if torch.cuda.is_initialized() else 1)
    with timed() as seconds:
        for slices in volumes[1:]:
            work(slices)
    return seconds() / len(volumes[1:])


def plain_encoding(setting: str, paths: list[str]) -> float:
    swin = timm.create_model(SWIN_TINY, features_only=True, out_indices=(2,)).eval().to(setting)

    def seconds(batch: int, volumes: list[torch.Tensor]) -> float:
        def encode(slices: torch.Tensor) -> None:
            for part in slices.split(batch):
                swin(part.to(setting)[:, None].expand(-1, 3, -1, -1))[0].cpu()

        with torch.no_grad():
            return mean_seconds(encode, volumes)

    volumes, sizes = volumes_of(paths), BATCHES[setting]
    best = min(sizes, key=lambda batch: seconds(batch, [volumes[0][: max(sizes)]] * 3))
    return seconds(best, volumes)


def our_encoding(setting: str, paths: list[str], precision: str) -> float:
    encoder = untrained_encoder(ENCODERS["swin_tiny"], SHAPE).eval().requires_grad_(False)
    embedder = Embedder(encoder, Compute(setting, precision, torch.get_num_threads()))
    return mean_seconds(embedder.tokens, volumes_of(paths))


def training_step(setting: str, precision: str | None) -> float:
    """Ours, or without a precision timm's. The whole volume is one batch, as a head needs it."""
    if precision:
        head = HeadSettings(64, 0.25, 4, 8, head="mean", dropout=0, kernel=3, dilation=2)
        ours = untrained_network(ENCODERS["swin_tiny"], SHAPE, 3, head, precision).to(setting)
        ours.recomputes = setting == "cpu"
    else:
        swin = timm.create_model(SWIN_TINY, features_only=True, out_indices=(2,)).to(setting)

    def step(slices: torch.Tensor) -> None:
        volume = slices.to(setting)
        found = ours(volume[None]) if precision else swin(volume[:, None].expand(-1, 3, -1, -1))[0]
        (loss := found.mean()).backward()
        loss.item()  # a GPU is done only now

    return mean_seconds(step, volumes_of([])[:2])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("volumes", nargs="*", help="at least two")
    parser.add_argument("--device", choices=BATCHES)
    parser.add_argument("--precision", choices=["fp32", "bf16", "fp16"], help="only this one")
    parser.add_argument("--no-training", action="store_true")
    args = parser.parse_args()
    setting = args.device or claim_device("auto").type
    native = args.precision or fastest_precision(claim_device(setting))

    def compare(name: str, theirs: tuple[float, float], ours: tuple[float, float]) -> None:
        sides = "; ".join(f"{seconds:.2f} s, {peak:.1f} GB" for seconds, peak in (theirs, ours))
        print(f"{name}, timm's fp32 and ours: {sides}. {theirs[0] / ours[0]:.1f}x", flush=True)

    theirs = in_own_process(plain_encoding, setting, args.volumes)
    for precision in dict.fromkeys([native, args.precision or "fp32"]):
        ours = in_own_process(our_encoding, setting, args.volumes, precision)
        compare(f"encoding in {precision}", theirs, ours)
    if not args.no_training:
        steps = [in_own_process(training_step, setting, own) for own in (None, native)]
        compare(f"a fine-tuning step in {native}", *steps)


if __name__ == "__main__":
    main()
