"""Keeping an outdir true to its study, without deleting a result."""

import filecmp
import os
import shlex
import shutil
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from functools import cached_property
from itertools import chain, count
from pathlib import Path

from swintcn import paths
from swintcn.errors import name_some
from swintcn.files import write_text
from swintcn.keys import content_key
from swintcn.outdir import safety
from swintcn.outdir.checksums import Checksums
from swintcn.outdir.job_records import (
    JobRecord,
    create_overwrite_error,
    find_descendants,
    is_result,
    read_claims,
    read_job_records,
    release_claimed_results,
    write_job_record,
)
from swintcn.outdir.state import find_scan_files, index_scans, read_state
from swintcn.planning.console import say
from swintcn.planning.job_plan import JobPlan
from swintcn.records import write_record
from swintcn.scan_cache import batch_is_whole


class OutputManager:
    """Reads the outdir of `plan`'s study. Only `start_run` and `finish_run` change it."""

    def __init__(self, plan: JobPlan) -> None:
        self.study = plan.study
        self.directory = directory = plan.study.output_directory
        self.checksums = Checksums(directory / paths.CHECKSUMS)
        self.state, self.records = read_state(directory), read_job_records(directory)
        self._owned = read_claims(directory).union(*(r.files for r in self.records.values()))
        safety.check_inputs_apart(self.study, self._owned)
        self.scans = index_scans(self.study.cohorts)
        limit = self.study.config.max_removed_share
        self.state.check_removed_scans(self.scans, limit, self.study.outdir)
        # Users delete this directory to end the audit.
        self.was_audited = self.state.is_audited and (directory / paths.AUDIT).parent.is_dir()
        self.obsolete = {
            i for i, r in self.records.items() if not plan.has_job(r.rule, r.wildcards)
        }
        self.repair_counts = self.state.repair_counts
        self._planned, self._drops_results = set[str](), False
        self._moved: dict[str, str] = {}  # from the file's own path to that in this run's archive

    def prepare_planning(self) -> None:
        """Find the damaged jobs, and write what Snakemake needs under .snakemake/ to plan."""
        for job_id in self.records.keys() - self.obsolete:
            if not self._is_intact(self.records[job_id]):
                self.repair_counts[job_id] = self.repair_counts.get(job_id, 0) + 1
        for batch in self.study.batches:
            content_key(self.study.get_user_sources(batch), self.checksums.of_input)
        self.checksums.save()
        # Without its metadata, Snakemake would take every file to be up to date. The first jobs
        # read this marker, which is then newer than their outputs.
        if not (marker := self.directory / paths.METADATA_MARKER).exists():
            write_text(marker, "")

    def _is_intact(self, record: JobRecord) -> bool:
        for file, stamp in record.files.items():
            path, get_checksum = self.directory / file, self.checksums.of_file
            if stamp and not stamp.fits(path, get_checksum):
                return False
            if paths.is_manifest(file) and not batch_is_whole(path, get_checksum):
                return False
        return True

    def get_notices(self) -> list[str]:
        """Return what the next run will do to the outdir beyond its jobs, and what it will not."""
        notices, outdir = [], self.study.outdir
        obsolete = [self.records[i] for i in self.obsolete if self._find_results(self.records[i])]
        if any(not record.rule for record in obsolete):
            notices.append(
                f"{outdir} was written by an earlier release. A run moves its results to "
                f"{outdir / paths.EARLIER}, and computes them again."
            )
        elif directories := {os.path.dirname(file) for r in obsolete for file in r.results}:
            tops = {"/".join(directory.split("/")[:2]) for directory in directories}
            notices.append(
                f"No longer in the study: {name_some(sorted(tops))}. A run moves those results to "
                f"{outdir / paths.EARLIER}."
            )
        if removed := self.state.scans.keys() - self.scans.keys():
            names = removed & {name for name, _ in find_scan_files(self.directory)}
            if subjects := sorted({self.state.scans[name].subject for name in names}):
                notices.append(
                    f"Scans of {name_some(subjects, 3)} are no longer in the study, but their "
                    f"files and results made from them remain in {outdir}. For withdrawn consent, "
                    f"run `swintcn prune --subject {shlex.quote(subjects[0])}`."
                )
        return notices

    def check_ownership(self, files: Iterable[str]) -> None:
        """Refuse to write any of `files` that exists and is the user's."""
        # Once a run has started here, the names in its cache and logs are its own.
        others = (
            f for f in files if f not in self._owned and (is_result(f) or not self.state.scans)
        )
        if existing := [file for file in others if os.path.lexists(self.directory / file)]:
            raise create_overwrite_error(existing)

    def start_run(
        self, planned: Mapping[str, Sequence[str]], current: set[str], is_audited: bool
    ) -> None:
        """Archive the results that the run makes stale.

        `planned` has the outputs and log of each job to run, by job ID. `current` has the IDs of
        the run's other jobs.
        """
        self.check_ownership(chain(*planned.values()))
        safety.lock(self.directory)
        self._planned = set(planned)
        self.state.update_scans(self.scans)
        self.state.is_synthetic, self.state.is_audited = self.study.is_demo, is_audited
        self._drops_results = any(self._find_results(self.records[i]) for i in self.obsolete)
        # An earlier release's files have the names that later jobs read.
        roots = self._planned | {i for i in self.obsolete if self.records[i].rule}
        self._archive_results((find_descendants(self.records, roots) | self.obsolete) - current)
        release_claimed_results(self.directory)
        for record in filter(lambda record: not record.rule, self.records.values()):
            write_job_record(self.directory, record)
        for file in paths.LEDGER, paths.ROSTER:
            (self.directory / file).unlink(missing_ok=True)
        self.study.write_snapshot()

    def _find_results(self, record: JobRecord) -> list[str]:
        """Return the files that are still where `record`'s job wrote them."""
        files = (file for file in record.results if not file.startswith(paths.EARLIER))
        if not record.rule:  # a later job has taken over the name
            files = (file for file in files if file not in self._current_files)
        return [file for file in files if (self.directory / file).is_file()]

    @cached_property
    def _current_files(self) -> set[str]:
        return {file for record in self.records.values() if record.rule for file in record.files}

    def _archive_results(self, stale: set[str]) -> None:
        archive = self._get_unused_name(
            f"{paths.EARLIER}/{datetime.now():%Y-%m-%d_%H%M%S}", "{}-{}"
        )
        # What a failed or killed job wrote has no stamp to compare with.
        claimed = filter(is_result, read_claims(self.directory))
        moves = {file: f"{archive}/{file}" for file in claimed if (self.directory / file).is_file()}
        times, edits, copies = dict.fromkeys(moves, 0.0), dict[str, str](), dict[str, str]()
        for job_id, record in self.records.items():
            for file in (file for file in self._find_results(record) if file not in times):
                times[file] = record.finish_time
                if job_id not in stale:  # so that the archive has every table of its study
                    copies |= {file: f"{archive}/{file}"} if "/" not in file else {}
                elif self._is_edited(record, file):
                    edited = os.path.join(os.path.dirname(file), f"edited.{os.path.basename(file)}")
                    edits[file] = self._get_unused_name(edited, "{}.{}")
                else:
                    moves[file] = f"{archive}/{file}"
        self._moved = moves | copies if moves else {}
        # Written first, so that `prune` knows these files whenever the run is killed.
        self.state.archived |= {new: times[old] for old, new in (self._moved | edits).items()}
        write_record(self.directory / paths.STATE, self.state)
        for old, new in (self._moved | edits).items():
            (self.directory / new).parent.mkdir(parents=True, exist_ok=True)
            (shutil.copy2 if old in copies else shutil.move)(
                self.directory / old, self.directory / new
            )
        remove_empty_parents(self.directory, moves)
        for old, new in edits.items():
            say(f"{self.study.outdir / old} was edited, so it is kept as {os.path.basename(new)}.")
        if moves:
            say(f"The results that this run replaces are kept in {self.study.outdir / archive}.")

    def _is_edited(self, record: JobRecord, file: str) -> bool:
        path, stamp = self.directory / file, record.files[file]
        return bool(stamp and path.stat().st_size and not stamp.fits(path, self.checksums.of_file))

    def _get_unused_name(self, name: str, template: str) -> str:
        stem, suffix = os.path.splitext(name)
        names = chain([name], (template.format(stem, number) + suffix for number in count(2)))
        return next(name for name in names if not os.path.lexists(self.directory / name))

    def finish_run(self) -> None:
        """Undo the archive after a run that only reproduced its files, such as a repair."""
        records = read_job_records(self.directory)

        def get_checksums(record: JobRecord | None) -> object:
            return record and {file: stamp and stamp.sha256 for file, stamp in record.files.items()}

        is_reproduced = not self._drops_results and all(
            get_checksums(records.get(i)) == get_checksums(self.records.get(i))
            for i in self._planned
        )
        pairs = [(self.directory / old, self.directory / new) for old, new in self._moved.items()]
        if pairs and all(
            filecmp.cmp(*p, shallow=False) if p[0].exists() else is_reproduced for p in pairs
        ):
            for original, archived in pairs:
                original.parent.mkdir(parents=True, exist_ok=True)
                archived.unlink() if original.exists() else shutil.move(archived, original)
            remove_empty_parents(self.directory, self._moved.values())
            for file in self._moved.values():
                del self.state.archived[file]
            write_record(self.directory / paths.STATE, self.state)
            say("The run reproduced the same results, so no copy of them is kept.")


def remove_empty_parents(outdir: Path, files: Iterable[str]) -> None:
    """Not while jobs run, which may be about to write in one."""
    directories = {parent for file in files for parent in Path(file).parents[:-1]}
    for directory in sorted(directories - {Path(paths.AUDIT).parent}, reverse=True):
        path = outdir / directory
        if path.is_dir() and not path.is_symlink() and not any(path.iterdir()):
            path.rmdir()
