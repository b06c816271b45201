"""Time the search, packed and unpacked, beside a plain script started once per candidate.

    python benchmarks/search.py STUDY.yaml [--cores 2]

The study must have reached `metrics`, and name its files by absolute paths. Its first fold is
copied and left unchanged.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from measure import run_snakemake, timed
from swintcn import paths
from swintcn.models.tensor_files import load_tensors, save_tensors
from swintcn.planning.config import load_config
from swintcn.planning.study_files import Settings, merge, read_yaml
from swintcn.records import read_lists
from swintcn.search.trials import Changes, Trial

PREPARED = paths.PREPARED.format(encoder="swin_tiny", fold=0)
EPOCHS, PACK, UNPACKED_PER_CORE, PACKED_GENERATIONS = 30, 30, 8, 4


def time_search(study: Settings, candidates: int, packed: int, cores: int) -> tuple[float, list]:
    """Seconds for each fit through Snakemake, start-up included, and the settings."""
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        # One inner split, so that a candidate is one fit, as in the plain script.
        tensors, facts = load_tensors(Path(load_config(study).outdir, PREPARED))
        save_tensors(work / PREPARED, tensors, facts | {"validation": facts["validation"][:1]})
        later = PACKED_GENERATIONS - 1 if packed > 1 else 0
        search = {"method": "random", "generations": later, "population": candidates}
        changes = {"outdir": name, "train": {"epochs": EPOCHS, "patience": EPOCHS}}
        settings = merge([study, changes, {"search": search | {"candidates_per_job": packed}}])
        pattern = paths.SCORES.format(model="swin_tcn", fold=0, generation="{}", pack="{}-{}")
        firsts = range(0, candidates, packed)
        targets = [pattern.format(later, first, first + packed - 1) for first in firsts]
        only = "--allowed-rules", "propose_candidates", "fit_candidates"
        seconds = run_snakemake(targets, settings, cores, work, *only).seconds
        trials = read_lists(work.glob(pattern.format("*", "*", "*")), list[Trial])
        fitted = [trial.settings for trial in trials]
        return seconds / len(fitted), fitted


def time_plain(prepared: Path, candidates: list[Changes], cores: int) -> float:
    def fit(settings: Changes) -> None:
        script = Path(__file__).with_name("plain_fit.py")
        subprocess.run(
            [sys.executable, script, prepared, json.dumps(settings | {"epochs": EPOCHS})],
            env=os.environ | {"OMP_NUM_THREADS": "1"},
            check=True,
            capture_output=True,
        )

    with timed() as seconds, ThreadPoolExecutor(cores) as pool:
        list(pool.map(fit, candidates))
    return seconds()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study")
    parser.add_argument("--cores", type=int, default=2)
    args = parser.parse_args()
    study, cores = read_yaml(args.study), args.cores
    few, many = UNPACKED_PER_CORE * cores, PACK * cores
    unpacked, candidates = time_search(study, few, 1, cores)
    plain = time_plain(Path(load_config(study).outdir, PREPARED), candidates, cores)
    packed, _ = time_search(study, many, PACK, cores)
    rates = {"plain script": few / plain, "unpacked": 1 / unpacked, "packed": 1 / packed}
    for name, rate in rates.items():
        ratio = rate / rates["plain script"]
        print(f"{name:12} {3600 * rate:6.0f} fits an hour, {cores / rate:.2f} s each, {ratio:.1f}x")


if __name__ == "__main__":
    main()
