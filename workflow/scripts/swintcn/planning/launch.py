"""Starting a study outside a checkout: its first files, and the Snakemake command."""

import argparse
import re
import shutil
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from swintcn.errors import StudyError
from swintcn.paths import REPORT, ROOT
from swintcn.planning.study_files import read_yaml

STUDY, FULL_LOG = "study.yaml", "--full-log"
HEADING = """\
# A swintcn study. Every setting is shown with its default: remove the # of those that you change.
# As it stands this runs the synthetic demo. For your own cohort, set data.scans and
# data.participants, then give `swintcn check` and `swintcn run` in this folder.
"""


def init_study(folder: Path) -> Path:
    """Also copies the SLURM profile and the paper's budget, unless they are there."""
    if (folder / STUDY).exists():
        raise StudyError(f"{folder / STUDY} exists already.")
    for name in "profiles/slurm/config.yaml", "config/paper.yaml":
        if not (folder / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(ROOT / name, folder / name)
    source = ROOT / "config/config.yaml"
    defaults = source.read_text("utf-8").partition("\n\n")[2]
    sections = {f"{name}:" for name, value in read_yaml(source).items() if isinstance(value, dict)}
    lines = [HEADING]
    for above, line in pairwise(["", *defaults.splitlines()]):
        # A section keeps its name and first setting: empty, it would erase that of an earlier file.
        is_live = not line or line.startswith("#") or {above, line} & sections
        lines.append(line if is_live else re.sub(r"^(  )?", r"\g<0># ", line))
    (folder / STUDY).write_text("\n".join(lines) + "\n", "utf-8")
    return folder / STUDY


def study_files() -> list[str]:
    return [STUDY] if Path(STUDY).exists() else []


def get_snakemake_arguments(arguments: Sequence[str]) -> list[str]:
    """Add this workflow to `arguments`, and defaults for a workstation where they give none."""
    from snakemake.cli import get_argument_parser

    shows_log, arguments = FULL_LOG in arguments, [word for word in arguments if word != FULL_LOG]
    given = get_argument_parser().parse_known_args(arguments)[0]
    added = ["--snakefile", str(ROOT / "Snakefile")]
    for path in given.configfile or study_files():
        read_yaml(path)  # Snakemake would answer some mistakes with a traceback
    if not given.configfile and study_files():
        added += ["--configfile", STUDY]
    if not (given.profile or given.executor):
        added += [] if given.cores or given.jobs else ["--cores", "all"]
        # A second --resources replaces the first, so it repeats the user's.
        as_spelt = argparse.ArgumentParser(add_help=False)
        as_spelt.add_argument("--resources", nargs="+", default=[])
        resources = as_spelt.parse_known_args(arguments)[0].resources
        if not any(resource.startswith("gpu=") for resource in resources):
            added += ["--resources", *resources, "gpu=1"]
    if not (shows_log or given.dryrun or given.logger):
        added += ["--logger", "swintcn"]
    # A bare -- ends the options.
    end = arguments.index("--") if "--" in arguments else len(arguments)
    return [*arguments[:end], *added, *arguments[end:]]


def check_report_option(arguments: Sequence[str], outdir: Path) -> None:
    """Snakemake's `--report` starts its path at the outdir, and defaults to our report's name."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--report", nargs="?", const=REPORT)
    if (path := parser.parse_known_args(arguments)[0].report) and outdir / path == outdir / REPORT:
        raise StudyError(
            f"--report would overwrite the study's {REPORT}. Name another file, as in "
            "`--report snakemake.html`."
        )
