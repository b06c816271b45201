"""Count the operators and host synchronisations of each step that a GPU would run. Needs no GPU.

    python benchmarks/launches.py

An operator that is no view launches about one kernel. A synchronisation is a call that hands a
tensor's values to Python. Neither count depends on the size of a batch.
"""

import sys
from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.profiler import ProfilerActivity, profile

import gpu
from measure import ROOT
from noise_brain import create_noise_brain

sys.path.insert(0, str(ROOT / "workflow/scripts"))

from swintcn.models.sparse_swin import SparseSwin
from swintcn.training.batched_heads import BatchedHeadTrainer, HeadJob
from swintcn.training.examples import Examples
from swintcn.training.finetune import EndToEnd

SYNCHRONIZING = {"cpu", "item", "tolist", "nonzero", "__bool__", "__float__", "__int__"}
HEAD_COUNT, SUBJECT_COUNT = 30, 64


class SynchronizationCounter(TorchFunctionMode):
    count = 0

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.count += func.__name__ in SYNCHRONIZING
        return func(*args, **(kwargs or {}))


def is_kernel(event: Any) -> bool:
    """Return whether a profiler event is an innermost operator that computes."""
    if not event.name.startswith("aten::") or event.name.startswith(
        ("aten::empty", "aten::resize")
    ):
        return False
    packet = getattr(torch.ops.aten, event.name.removeprefix("aten::"))
    is_view = any(getattr(packet, name).is_view for name in packet.overloads())
    return not (is_view or "view" in event.name or any(map(has_kernel, event.cpu_children)))


def has_kernel(event: Any) -> bool:
    return is_kernel(event) or any(map(has_kernel, event.cpu_children))


def report_counts(name: str, run: Callable[[], object]) -> None:
    run()
    with profile(activities=[ProfilerActivity.CPU]) as profiler:
        run()
    with SynchronizationCounter() as counter:
        run()
    kernel_count = sum(map(is_kernel, profiler.events()))
    print(f"{name:44}{kernel_count:6} operators{counter.count:4} synchronisations", flush=True)


def main() -> None:
    slices = create_noise_brain(2)
    # With weights that require gradients, a CPU takes the matrix products that a GPU takes.
    dense, member = gpu.create_encoder().requires_grad_(), gpu.create_member(len(slices))
    for name, encoder in ("timm", dense), ("swintcn", SparseSwin(dense).eval()):
        report_counts(f"Encoding a batch, {name}", torch.no_grad()(lambda e=encoder: e(slices)))
    network = EndToEnd(dense, member, "fp32").train()
    report_counts("A fine-tuning micro-batch", lambda: network(slices[None]).sum().backward())

    labels, counts = torch.arange(SUBJECT_COUNT) % 3, torch.ones(SUBJECT_COUNT, dtype=torch.long)
    data = Examples(torch.randn(SUBJECT_COUNT, 10, 67), labels, counts)
    heads = (gpu.create_member(10).head for _ in range(HEAD_COUNT))
    jobs = [HeadJob(head, gpu.create_settings(), data, data) for head in heads]
    trainer = BatchedHeadTrainer(jobs, 10, torch.device("cpu"))
    report_counts(f"A step of {HEAD_COUNT} heads, which is one CUDA graph", trainer.run_step)


if __name__ == "__main__":
    main()
