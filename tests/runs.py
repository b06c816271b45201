"""Running Snakemake on a small study, as a user would."""

import json
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from swintcn.files import read_tsv
from swintcn.paths import ROOT
from swintcn.planning.study_files import merge

TARGETS = "all", "export", "metrics", "volumes"
SMALL = {
    "device": "cpu",
    "folds": 2,
    "volume": {"slices": 2},
    # fp32, so that the scores that tests look at are the same on every machine.
    "train": {"epochs": 4, "flips": False, "precision": "fp32"},
    "search": {"population": 4, "generations": 1},
    "metrics": {"bootstrap": 100},
}


@dataclass
class Run:
    folder: Path
    settings: dict
    workflow: Path = ROOT

    @property
    def out(self):
        return self.folder / self.settings.get("outdir", "results")

    def table(self, name):
        return read_tsv(self.out / name)

    def copy(self, folder, changes=None):
        shutil.copytree(self.folder, folder, dirs_exist_ok=True)
        return Run(folder, merge([self.settings, changes or {}]))

    def command(self, *arguments):
        (self.folder / "study.json").write_text(json.dumps(self.settings))
        common = ["--snakefile", str(self.workflow / "Snakefile"), "--configfile", "study.json"]
        return [sys.executable, "-m", "snakemake", *arguments, "--cores", "2", *common]

    def __call__(self, *arguments, succeeds=True):
        done = subprocess.run(
            self.command(*arguments), cwd=self.folder, capture_output=True, text=True
        )
        output = done.stdout + done.stderr
        assert (done.returncode == 0) == succeeds, output[-4000:]
        return output

    def call(self, subcommand, *arguments, fails=False):
        """Run a subcommand of `swintcn` on this study."""
        self.command()
        command = [sys.executable, "-c", "from swintcn.cli import main; raise SystemExit(main())"]
        command += [subcommand, *arguments, "--configfile", "study.json"]
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
        done = subprocess.run(command, cwd=self.folder, **options)
        assert done.returncode == int(fails), done.stderr[-4000:]
        return done

    def pending(self, *arguments):
        """The count of jobs, by rule, that a run would start."""
        jobs = re.findall(r"^(?:local)?rule (\w+):", self(*arguments, "--dry-run"), re.MULTILINE)
        return {rule: jobs.count(rule) for rule in jobs if rule not in TARGETS}

    def files(self):
        """Everything under the outdir but Snakemake's own files, with its time."""
        times = {p.relative_to(self.out): p.stat().st_mtime_ns for p in self.out.rglob("*")}
        return {path: time for path, time in times.items() if ".snakemake" not in path.parts}

    def modified(self, pattern):
        return {path: path.stat().st_mtime_ns for path in self.out.glob(pattern)}
