import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from one_node_slurm import one_node_slurm

from runs import Run
from swintcn.files import read_tsv
from swintcn.paths import ROOT

GPU_RULES = {
    "choose_precision",
    "embed_scans",
    "map_integrated_gradients",
}


@pytest.mark.slurm
def test_the_demo_on_slurm_asks_for_gpus_and_equals_the_local_run(tmp_path, monkeypatch):
    subprocess.run([sys.executable, "-m", "snakemake", "--cores", "all"], cwd=ROOT, check=True)
    spy = tmp_path / "bin/sbatch"
    spy.parent.mkdir()
    spy.write_text(f'#!/bin/sh\necho "$*" >> "{spy}.log"\nexec {shutil.which("sbatch")} "$@"\n')
    spy.chmod(0o755)
    monkeypatch.setenv("PATH", f"{spy.parent}{os.pathsep}{os.environ['PATH']}")
    run = Run(tmp_path, {})
    # A short path: a socket's name is limited to about 100 characters.
    with tempfile.TemporaryDirectory() as folder, one_node_slurm(Path(folder)):
        polling = (
            "--slurm-init-seconds-before-status-checks",
            "2",
            "--seconds-between-status-checks",
            "1",
        )
        run("--profile", str(ROOT / "profiles/slurm"), "--slurm-status-command", "squeue", *polling)

    requests = [line for line in Path(f"{spy}.log").read_text().splitlines() if "--comment" in line]
    rule = re.compile(r"--comment rule_(\w+?)(?:_wildcards_|\s)")
    assert {rule.search(line)[1] for line in requests if "--gpus=1" in line} == GPU_RULES
    assert not {rule.search(line)[1] for line in requests if "--gpus" not in line} & GPU_RULES
    assert all("--mem " in line and " -t " in line for line in requests)
    assert run.table("demo/predictions.tsv") == read_tsv(ROOT / "results/demo/predictions.tsv")
    assert run.pending() == {}
