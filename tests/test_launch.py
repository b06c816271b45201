import re
import subprocess
import sys
import zipfile

import pytest
from snakemake.utils import update_config

from swintcn.cli import main
from swintcn.paths import ROOT
from swintcn.planning.config import load_config
from swintcn.planning.launch import get_snakemake_arguments
from swintcn.planning.study_files import read_yaml

LOGGER = "--logger swintcn"


def test_init_writes_the_demo_with_every_default_one_character_away(here, capsys):
    assert main(["init", "mon étude"]) == 0
    study = here / "mon étude/study.yaml"
    assert load_config(read_yaml(study)) == load_config({})
    paper = read_yaml(here / "mon étude/config/paper.yaml")
    update_config(paper, read_yaml(study))
    assert load_config(paper).search.population == 30
    assert main(["init", "mon étude"]) == 1
    assert "exists already" in capsys.readouterr().err
    settings = study.read_text().partition("\n\n")[2]
    study.write_text(re.sub(r"^( *)# (?=[a-z -])", r"\1", settings, flags=re.MULTILINE))
    assert read_yaml(study) == read_yaml(ROOT / "config/config.yaml")


@pytest.mark.parametrize(
    ("given", "added"),
    [
        ("volumes", f"--configfile study.yaml --cores all --resources gpu=1 {LOGGER}"),
        ("-c4 --resources gpu=2 --configfile other.yaml --full-log", ""),
        ("-c4 --resources mem=8", f"--configfile study.yaml --resources mem=8 gpu=1 {LOGGER}"),
        ("-c4 --res=mem_mb=8 -n", "--configfile study.yaml --resources mem_mb=8 gpu=1"),
        ("--profile profiles/slurm", f"--configfile study.yaml {LOGGER}"),
    ],
)
def test_run_adds_only_what_is_missing(here, given, added):
    for name in "study.yaml", "other.yaml":
        (here / name).write_text("seed: 1")
    (here / "profiles/slurm").mkdir(parents=True)
    expected = [
        *given.removesuffix("--full-log").split(),
        "--snakefile",
        str(ROOT / "Snakefile"),
        *added.split(),
    ]
    assert get_snakemake_arguments(given.split()) == expected


def test_the_wheel_plans_the_demo_outside_the_checkout(here, monkeypatch):
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", here]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    zipfile.ZipFile(next(here.glob("*.whl"))).extractall("site")
    assert (here / "site/snakemake_logger_plugin_swintcn/__init__.py").exists()
    monkeypatch.setenv("PYTHONPATH", str(here / "site"))
    code = "from swintcn.cli import main; main(['run', '--dry-run', '--quiet', 'rules'])"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert "site/swintcn/project/profiles/default" in done.stderr
    assert "write_bundle" in done.stdout + done.stderr
