"""Refusing an outdir that cannot be written, or that would write to the study's inputs."""

import fcntl
import os
import stat
import tempfile
from pathlib import Path

from swintcn import paths
from swintcn.errors import StudyError
from swintcn.planning.config import named_files
from swintcn.planning.console import say
from swintcn.planning.study import Study

_ANYONE_WRITES = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH


def check_writable(outdir: Path) -> None:
    nearest = next(path for path in (outdir, *outdir.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir():
        raise StudyError(f"outdir: {nearest} is not a folder.")
    try:
        # Root could write all the same.
        if not nearest.stat().st_mode & _ANYONE_WRITES:
            raise PermissionError(None, "it is read-only")
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise StudyError(f"outdir: cannot write in {nearest} ({error.strerror}).") from None
    folders = (outdir / path.partition("/")[0] for path in paths.ALL if "/" in path)
    if blocked := [path for path in folders if os.path.lexists(path) and not path.is_dir()]:
        raise StudyError(
            f"outdir: {blocked[0]} is not a folder. Move it, or choose another outdir."
        )


def check_inputs_apart(study: Study, owned: set[str]) -> None:
    """No run writes among the scans, or to any file that it reads. Earlier runs wrote `owned`."""
    config, outdir = study.config, study.output_directory
    # Resolved one by one, because users link the large folders to other disks.
    ours = {(outdir / top).resolve(): top for top in paths.TOPS}

    def within(path: Path) -> str:
        """Its name in the outdir, if it lies where a run writes."""
        real = path.resolve()
        top = next((folder for folder in (real, *real.parents) if folder in ours), None)
        return str(ours[top] / real.relative_to(top)) if top else ""

    files = named_files(config) + [("data.scans", Path(config.data.scans))] * (not study.is_demo)
    for key, origins in ("cohorts", config.cohorts), ("external", config.external):
        files += [(f"{key}.scans", Path(origin.scans)) for origin in origins]
    for key, path in files:
        if path.is_file() and (
            (name := within(path)) in paths.ALL or name in owned or name.startswith(paths.EARLIER)
        ):
            raise StudyError(
                f"{key} is {os.path.relpath(path)}, which a run would replace. Copy it out of the "
                "outdir under another name, or choose another outdir."
            )
    for role, cohort in study.cohorts.items():
        key = "data.scans" if role == "study" else "external.scans"
        places = {source.paths[0].parent for source in cohort.sources.values()}
        places -= {(outdir / paths.PHANTOM).parent} if study.is_demo else set()
        if clash := next(filter(within, sorted(places)), None):
            raise StudyError(
                f"{key} has scans in {os.path.relpath(clash)}, where a run writes its own files. "
                f"Choose another outdir than {study.outdir}."
            )


def lock(outdir: Path) -> None:
    """Hold `outdir` until this process ends. Unlike Snakemake's lock, a killed run frees it."""
    (outdir / paths.RECORDS).mkdir(exist_ok=True)
    descriptor = os.open(outdir / paths.LOCK, os.O_CREAT | os.O_RDWR, 0o666)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise StudyError(f"Another run is writing to {outdir}.") from None
    except OSError as error:  # some cluster file systems have no locks
        say(f"cannot lock {outdir} ({error}); start one run at a time.")
