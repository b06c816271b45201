"""The device and the precision that a job computes in."""

import fcntl
import logging
import os
import tempfile
import warnings
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any

import torch

from swintcn.atomic import PathLike
from swintcn.errors import StudyError
from swintcn.files import read_json, write_json

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


@dataclass(frozen=True)
class Compute:
    """Where and how an encoder runs."""

    setting: str  # the config's `device`
    precision: str
    threads: int = 1

    @property
    def device(self) -> torch.device:
        return claim_device(self.setting)

    def map(self, work: Callable[[Any], torch.Tensor], chunks: Iterable[Any]) -> torch.Tensor:
        """The joined results. One chunk to a core beats every core on one chunk, and gives the
        same numbers whatever the count of cores."""
        inner_threads = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            if self.device.type == "cuda" or self.threads == 1:
                return torch.cat(list(map(work, chunks)))
            with ThreadPoolExecutor(self.threads) as pool:
                return torch.cat(list(pool.map(work, chunks)))
        finally:
            torch.set_num_threads(inner_threads)


@cache
def claim_device(setting: str) -> torch.device:
    """The CPU, or the least used visible GPU, held until the process ends."""
    if setting == "cpu":
        return torch.device("cpu")
    if not (problem := driver_problem()):
        visible = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")
        found = torch.cuda.device_count()
        names = visible[:found] if visible[0] else [str(index) for index in range(found)]
        device = torch.device("cuda", lease(names, Path(tempfile.gettempdir())))
        problem = kernel_problem(device)
    if problem and setting == "cuda":
        raise StudyError(f"device is cuda, but {problem}.")
    if problem:
        logging.getLogger(__name__).info("On the CPU, because %s.", problem)
        return torch.device("cpu")
    torch.cuda.set_device(device)
    return device


def driver_problem() -> str:
    """Why torch can reach no GPU, or "". Of a driver that is too old it only warns."""
    with warnings.catch_warnings(record=True, action="always") as heard:
        if torch.cuda.is_available():
            return ""
    if not torch.version.cuda:
        return f"torch {torch.__version__} was built without CUDA, and sees no CUDA device"
    cause = "".join(f" ({str(warning.message).split('. ')[0]})" for warning in (heard or [])[:1])
    return f"torch {torch.__version__}, for CUDA {torch.version.cuda}, sees no CUDA device{cause}"


def kernel_problem(device: torch.device) -> str:
    """Why torch cannot compute on a GPU that it sees, or ""."""
    try:
        with warnings.catch_warnings(action="ignore"):
            torch.ones(1, device=device).add(1).item()
    except RuntimeError as error:
        if "no kernel image" not in str(error):  # such as a GPU that is full for now
            raise
        card = "{} (sm_{}{})".format(
            torch.cuda.get_device_name(device), *torch.cuda.get_device_capability(device)
        )
        return f"torch {torch.__version__} has no code for the {card}"
    return ""


def lease(names: list[str], folder: Path) -> int:
    """The index of a free device. Snakemake's `gpu` resource counts jobs but assigns nothing.

    A lease is a file lock, which the system releases however the job ends. If all are taken,
    jobs double up evenly.
    """
    for turn in count():
        tenant, index = divmod(turn, len(names))
        name = f"swintcn-{os.getuid()}-gpu-{names[index].replace('/', '-')}-{tenant}.lock"
        descriptor = os.open(folder / name, os.O_CREAT | os.O_RDWR | os.O_NOFOLLOW, 0o600)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            break
        except BlockingIOError:
            os.close(descriptor)
    return index


def fastest_precision(device: torch.device) -> str:
    if device.type == "cuda":
        return "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
    # Without these instructions bf16 is emulated, and slower than fp32.
    native = torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
    return "bf16" if native else "fp32"


def write_precision(path: PathLike, precision: str) -> None:
    write_json(path, {"precision": precision})


def read_precision(path: PathLike) -> str:
    return str(read_json(path)["precision"])


def autocast(device: torch.device, precision: str) -> torch.autocast:
    reduced = precision != "fp32"
    return torch.autocast(device.type, DTYPES[precision] if reduced else None, enabled=reduced)
