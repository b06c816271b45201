"""Time a whole study from nothing, rule by rule, with its imports, peak memory and disk.

    python benchmarks/study.py STUDY.yaml FOLDER [--cores 2]

The study must name its files by absolute paths. FOLDER must be new; the results stay in it.
"""

import argparse
import os
import re
from pathlib import Path
from typing import Any

from measure import costs_by_rule, run_snakemake
from swintcn.files import read_tsv
from swintcn.planning.study_files import read_yaml


def import_seconds(log: Path) -> float:
    """By Python's own account."""
    return sum(map(int, re.findall(r"^import time: +(\d+) \|", log.read_text(), re.M))) / 1e6


def time_study(settings: dict[str, Any], folder: Path, cores: int) -> None:
    out = folder / "results"
    folder.mkdir(parents=True, exist_ok=True)
    os.environ["PYTHONPROFILEIMPORTTIME"] = "1"
    own = run_snakemake("all", settings | {"outdir": "results"}, cores, folder.resolve())
    rules = costs_by_rule(out)
    for rule, cost in rules.items():
        print(f"{cost.seconds:7.1f} s {cost.peak_gb:4.1f} GB  {rule}")
    # Snakemake's log has the imports that come before a job's own log opens, and Snakemake's.
    early = import_seconds(folder / "snakemake.log")
    imports = early + sum(map(import_seconds, out.glob("logs/**/*.log")))
    jobs = early + sum(cost.seconds for cost in rules.values())
    size = sum(path.stat().st_size for path in out.rglob("*"))
    print(
        f"{own.seconds:.0f} s in all, {jobs:.0f} s of jobs, {imports / jobs:.0%} of them imports. "
        f"Snakemake: {own.cpu_seconds:.0f} s of a core, {own.peak_gb:.1f} GB. "
        f"Disk: {size / 1e6 / len(read_tsv(out / 'scans.tsv')):.1f} MB a scan found",
        flush=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cores", type=int, default=2)
    args = parser.parse_args()
    if args.folder.exists():
        parser.error(f"{args.folder} exists")
    time_study(read_yaml(args.study), args.folder, args.cores)
