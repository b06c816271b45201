"""Which files each job wrote. Snakemake decides what reruns; these records say what is ours to
archive or prune, and what has been damaged. Paths are relative to the outdir, so it can move."""

import json
import os
import re
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from swintcn import paths
from swintcn.atomic import watchers
from swintcn.cache import Stamp
from swintcn.errors import StudyError, name_some
from swintcn.keys import digest
from swintcn.records import read_if_whole, typed, write_record

# Scans' own files and cached fits outlive their jobs, under names that hold a digest.
_CACHED = rf"({paths.CACHE}|{os.path.dirname(paths.VOLUMES)}|{os.path.dirname(paths.MEASURED)})/.*"
_INTERMEDIATE = rf"{_CACHED}|({paths.LOGS}|{os.path.dirname(paths.PHANTOM)})/.*|{paths.PRECISION}"


@dataclass(frozen=True)
class JobRecord:
    rule: str  # empty for a job of release 0.3 or earlier
    wildcards: dict[str, str]
    inputs: list[str]
    files: dict[str, Stamp | None]  # None for the log
    finish_time: float = 0

    @property
    def job_id(self) -> str:
        return get_job_id(self.rule, self.wildcards)

    @property
    def results(self) -> list[str]:
        return list(filter(is_result, self.files))


def get_job_id(rule: str, wildcards: Mapping[str, str]) -> str:
    return digest(rule, dict(wildcards))


def is_result(file: str) -> bool:
    """Return whether `file` is for users, and so is archived before it is replaced."""
    return not re.fullmatch(_INTERMEDIATE, file)


def is_inside(file: str) -> bool:
    """An outdir may come from someone else, and what its records list can be moved or deleted."""
    return not (file.startswith("/") or ".." in file.split("/"))


def create_overwrite_error(files: Iterable[str]) -> StudyError:
    return StudyError(
        f"The run would replace what swintcn did not make: {name_some(files)}. Move that out of "
        "the outdir, or choose another outdir."
    )


@contextmanager
def record_job(
    rule: str, wildcards: Mapping[str, str], inputs: list[str], outputs: list[str], log: str
) -> Iterator[None]:
    """Record the job that runs in this block, with the outdir as working directory.

    Beside its `outputs`, it may write results through `atomic`, such as a map for each subject:
    Snakemake would empty a `directory()`, with any file that the user keeps there. Each is claimed
    before it is written, so that those of a killed job are known too.
    """
    claims_path = Path(paths.CLAIMS, get_job_id(rule, wildcards))
    claims_path.parent.mkdir(parents=True, exist_ok=True)
    claimed, written = set(_read_claims_file(claims_path)), set[str]()

    def append_claim(file: str) -> None:
        claimed.add(file)
        with open(claims_path, "a", encoding="utf-8") as stream:
            print(json.dumps(file), file=stream)

    def claim_result(path: Path) -> None:
        if is_inside(file := os.path.relpath(path)) and is_result(file):
            if file not in claimed and os.path.lexists(path):
                raise create_overwrite_error([file])
            append_claim(file)
            written.add(file)

    for file in log, *outputs:
        append_claim(file)
    watchers.append(claim_result)
    yield
    watchers.remove(claim_result)
    stamps = {file: Stamp.of(Path(file)) for file in sorted({*outputs, *written})}
    record = JobRecord(rule, dict(wildcards), inputs, {log: None, **stamps}, time.time())
    write_job_record(Path(), record)
    claims_path.unlink()


def get_record_path(outdir: Path, job_id: str) -> Path:
    return outdir / paths.JOB_RECORDS / f"{job_id}.json"


def write_job_record(outdir: Path, record: JobRecord) -> None:
    write_record(get_record_path(outdir, record.job_id), record)


def read_job_records(outdir: Path) -> dict[str, JobRecord]:
    """Return the records by job ID, including those in the ledger of release 0.2 or 0.3."""
    records = [read_if_whole(path, JobRecord) for path in (outdir / paths.JOB_RECORDS).glob("*")]
    for line in (
        ledger.read_bytes().splitlines() if (ledger := outdir / paths.LEDGER).exists() else ()
    ):
        with suppress(ValueError):  # truncated by a kill
            receipt = json.loads(line)
            wildcards = {"log": receipt["job"]}
            records.append(typed(JobRecord, receipt | {"rule": "", "wildcards": wildcards}))
    return {
        record.job_id: record for record in records if record and all(map(is_inside, record.files))
    }


def read_claims(outdir: Path) -> set[str]:
    """Return the files that failed or killed jobs may have written."""
    claims_paths = (outdir / paths.CLAIMS).glob("*")
    return {file for path in claims_paths for file in _read_claims_file(path) if is_inside(file)}


def release_claimed_results(outdir: Path) -> None:
    """Keep only the claims of intermediates, once the claimed results have been archived."""
    for path in list((outdir / paths.CLAIMS).glob("*")):
        kept = [file for file in _read_claims_file(path) if not is_result(file)]
        path.write_text("".join(json.dumps(file) + "\n" for file in kept), "utf-8")


def _read_claims_file(path: Path) -> list[str]:
    lines = path.read_bytes().splitlines() if path.exists() else []
    return [json.loads(line) for line in lines if line.endswith(b'"')]


def find_descendants(records: Mapping[str, JobRecord], job_ids: Iterable[str]) -> set[str]:
    """Return those of `job_ids` that have a record, and every job that was made from them."""
    readers = defaultdict(list)
    for job_id, record in records.items():
        for file in record.inputs:
            readers[file].append(job_id)
    descendants, pending = set(), [job_id for job_id in job_ids if job_id in records]
    while pending:
        if (job_id := pending.pop()) not in descendants:
            descendants.add(job_id)
            pending += (reader for file in records[job_id].files for reader in readers[file])
    return descendants
