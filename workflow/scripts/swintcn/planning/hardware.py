"""Whether training jobs will use a GPU, and why. This process never imports torch."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

_PROBE = """
import torch
from swintcn.training.devices import driver_problem, kernel_problem
print(driver_problem() or kernel_problem(torch.device("cuda")))
"""
HELP = "For an older driver or card, see 'Older GPUs' in docs/clusters.md"


@dataclass(frozen=True)
class Hardware:
    gpu: bool
    why: str

    def __str__(self) -> str:
        return f"Training runs on {'a GPU' if self.gpu else 'the CPU'}: {self.why}."


@cache
def find_hardware(device: str, on_cluster: bool = False, in_conda: bool = False) -> Hardware:
    """Jobs must not queue for a GPU that they cannot use: they would run one at a time."""
    if device == "cpu":
        return Hardware(False, "device is cpu")
    if on_cluster:  # a login node has no GPU to find
        return Hardware(True, "cluster jobs ask for one, unless device is cpu")
    found = _on_this_machine(in_conda)
    if device == "cuda" and not found.gpu:
        return Hardware(True, f"device is cuda. It will fail on this machine, where {found.why}")
    return found


def _on_this_machine(in_conda: bool) -> Hardware:
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return Hardware(False, "CUDA_VISIBLE_DEVICES hides every GPU")
    listed = shutil.which("nvidia-smi") and _run("nvidia-smi", "-L").stdout.startswith("GPU")
    if not (listed or Path("/dev/nvidiactl").exists()):
        return Hardware(False, "no NVIDIA GPU was found")
    # With conda, this Python's torch is not the one that jobs use.
    if in_conda or (probe := _run(sys.executable, "-c", _PROBE)).returncode:
        return Hardware(True, "the driver shows one; each job's log says if torch cannot use it")
    if problem := probe.stdout.strip():
        return Hardware(False, f"there is a GPU, but {problem}. {HELP}")
    return Hardware(True, "torch can compute on it")


def _run(*command: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, capture_output=True, text=True)
