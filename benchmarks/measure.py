"""Clocks shared by the benchmarks. Needs only the standard library."""

import json
import multiprocessing
import os
import re
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]


@contextmanager
def timed() -> Iterator[Callable[[], float]]:
    """Yield a function that, after the block, gives the seconds it took."""
    start = time.perf_counter()
    yield lambda: end - start
    end = time.perf_counter()


def in_own_process(work: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    """The result, and the peak memory in GB of a process that did nothing else."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_with_peak, work, *arguments).result()


def _with_peak(work: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    return work(*arguments), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_gb: float
    cpu_seconds: float = 0  # of the process itself, and of those that it waited for


def run_command(command: Sequence[str | Path], log: Path) -> Cost:
    """Start-up included."""
    with timed() as seconds, open(log, "w") as file:
        process = subprocess.Popen(command, cwd=log.parent, stdout=file, stderr=file)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(log.read_text()[-3000:])
    return Cost(seconds(), usage.ru_maxrss / 2**20, usage.ru_utime + usage.ru_stime)


def run_snakemake(
    targets: str | Sequence[str], settings: dict[str, Any], cores: int, work: Path, *options: str
) -> Cost:
    """Of Snakemake itself. Its jobs' costs are in their logs."""
    (work / "study.json").write_text(json.dumps(settings))
    targets = [targets] if isinstance(targets, str) else targets
    command = [sys.executable, "-m", "snakemake", *targets, "--snakefile", str(ROOT / "Snakefile")]
    command += ["--cores", str(cores), *options, "--configfile", "study.json"]
    return run_command(command, work / "snakemake.log")


def costs_by_rule(outdir: Path) -> dict[str, Cost]:
    """Seconds summed over jobs, and the largest job's memory; the slowest rule first."""
    rules: dict[str, Cost] = {}
    for log in (outdir / "logs").rglob("*.log"):
        rule = log.relative_to(outdir / "logs").parts[0].removesuffix(".log")
        seconds, peak = map(float, re.findall(r"Took (\S+) s and (\S+) GB", log.read_text())[-1])
        before = rules.get(rule, Cost(0, 0))
        rules[rule] = Cost(before.seconds + seconds, max(before.peak_gb, peak))
    return dict(sorted(rules.items(), key=lambda pair: -pair[1].seconds))
