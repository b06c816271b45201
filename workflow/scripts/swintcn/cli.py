"""The `swintcn` command."""

import argparse
import logging
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from swintcn import __version__, paths
from swintcn.errors import StudyError
from swintcn.planning.launch import FULL_LOG, get_snakemake_arguments, init_study, study_files
from swintcn.planning.study_files import Settings, merge, read_yaml

if TYPE_CHECKING:
    from swintcn.outdir.manager import OutputManager
    from swintcn.planning.study import Study


def init(args: argparse.Namespace) -> int:
    print(f"Wrote {init_study(args.folder.expanduser())}. In that folder, `swintcn run` runs it.")
    return 0


def setup(args: argparse.Namespace) -> int:
    from swintcn.imaging.ants_environment import ensure_ants_python

    print(f"ANTs runs in {ensure_ants_python()}.")
    return 0


def _read_settings(args: argparse.Namespace) -> Settings:
    return merge(map(read_yaml, args.configfile or study_files()))


def _open_study(args: argparse.Namespace) -> tuple[Study, OutputManager]:
    from swintcn.outdir.manager import OutputManager
    from swintcn.planning.job_plan import JobPlan
    from swintcn.planning.study import Study

    study = Study(_read_settings(args))
    return study, OutputManager(JobPlan(study))


def prune(args: argparse.Namespace) -> int:
    from swintcn.outdir.prune import plan_obsolete_deletion, plan_subject_deletion
    from swintcn.outdir.safety import lock
    from swintcn.planning.config import with_defaults

    # A subject's files can be deleted without the study's scans and tables.
    outdir = Path(with_defaults(_read_settings(args))["outdir"])
    if not (outdir / paths.RECORDS).is_dir():
        raise StudyError(f"No run has written to {outdir}.")
    lock(outdir)
    if args.subject:
        deletion = plan_subject_deletion(outdir, args.subject)
    else:
        deletion = plan_obsolete_deletion(_open_study(args)[1])
    if not deletion.files:
        print(f"Nothing to delete in {outdir}.")
        return 0
    print(f"To delete in {outdir}:", *deletion.summarize(), sep="\n")
    if not (args.yes or (sys.stdin.isatty() and input("Delete? [y/N] ").lower() in ("y", "yes"))):
        print("Nothing was deleted. To confirm, add --yes.")
        return 0
    deletion.execute()
    print(f"Deleted {len(deletion.files)} files.")
    if args.subject:
        print(f"Remove {args.subject} from your scans too, or the next run will use them again.")
    return 0


def check(args: argparse.Namespace) -> int:
    """Fails only on what would stop a run."""
    from swintcn.outdir.safety import check_writable
    from swintcn.planning.overview import header_problems, overview

    study, manager = _open_study(args)
    check_writable(study.outdir)
    manager.check_ownership(
        file for file in paths.ALL if Path(file).suffix and "{" not in file and file[0] != "."
    )
    problems = header_problems(study) or ["No problems in the scans' headers."]
    print(*overview(study), "", *manager.get_notices(), *problems, sep="\n", flush=True)
    if study.is_labelled:
        study.check_trainable()
    else:
        print("No scan has a diagnosis, so only the target `volumes` can run.")
    return 0


def predict(args: argparse.Namespace) -> int:
    """Fails only if no scan got a prediction."""
    from swintcn.predict import predict

    log = logging.getLogger(predict.__module__)
    log.addHandler(logging.StreamHandler(sys.stdout))
    log.setLevel(logging.INFO)
    log.propagate = False
    options = {name: value for name, value in vars(args).items() if name != "command"}
    named: dict[str, list[str]] = {}
    for name, _, value in (pair.partition("=") for pair in options.pop("column") or []):
        named.setdefault(name, []).append(value)
    options["columns"] = named or args.columns
    rows = predict(**options)
    print(f"For research only, not for diagnosis. See {args.out / 'report.html'}.")
    return int(all(row["reason"] for row in rows))


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(prog="swintcn", description="For research, not diagnosis.")
    top.add_argument("--version", action="version", version=__version__)
    commands = top.add_subparsers(required=True, metavar="COMMAND")

    command = commands.add_parser("init", help="write a commented study.yaml")
    command.add_argument("folder", type=Path, metavar="DIR")
    command.set_defaults(command=init)

    command = commands.add_parser("check", help="show a study's cohort, problems and size")
    command.add_argument("--configfile", nargs="+", metavar="FILE", help="default: study.yaml")
    command.set_defaults(command=check)

    command = commands.add_parser("prune", help="delete what no longer belongs to a study")
    command.add_argument("--configfile", nargs="+", metavar="FILE", help="default: study.yaml")
    command.add_argument(
        "--subject", metavar="ID", help="this person's files, and all made from them"
    )
    command.add_argument("--yes", action="store_true", help="do not ask for confirmation")
    command.set_defaults(command=prune)

    command = commands.add_parser("setup", help="install ANTs now, and not in the first run")
    command.set_defaults(command=setup)

    commands.add_parser(
        "run", help=f"run study.yaml, or the demo; takes Snakemake's arguments, and {FULL_LOG}"
    )

    command = commands.add_parser("predict", help="apply a model bundle to new scans")
    add = command.add_argument
    add("scans", nargs="+", metavar="SCAN", help="a volume, or a folder of DICOM or pictures")
    add("--model", required=True, metavar="BUNDLE", help="such as results/models/swin_tcn")
    add("--out", required=True, type=Path, metavar="DIR")
    add("--age", action="append", type=float, help="once for each scan, to compare its volumes")
    values = command.add_mutually_exclusive_group().add_argument
    values("--column", action="append", metavar="NAME=VALUE", help="once for each scan, in order")
    values("--columns", type=Path, metavar="TABLE", help="the same, with a row for each scan")
    add("--explain", action="store_true", help="add an activation map and Integrated Gradients")
    add("--stripped", action="store_true", help="the scans have no skull")
    add("--orientation", metavar="LAS", help="for files that state none")
    add("--spacing", nargs=3, type=float, metavar="MM", help="for the same files")
    add("--device", choices=["auto", "cpu", "cuda"], default="auto")
    command.set_defaults(command=predict)
    return top


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    try:
        if words[:1] == ["run"]:
            from snakemake.cli import main as run_snakemake

            run_snakemake(get_snakemake_arguments(words[1:]))  # it exits
        args = parser().parse_args(words)
        status: int = args.command(args)
    except (StudyError, OSError) as error:
        print(f"swintcn: {error}", file=sys.stderr)
        return 1
    return status
