"""`swintcn prune`: the only code that deletes results."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from swintcn import paths
from swintcn.atomic import PARTIAL
from swintcn.cohort.entry import read_scans
from swintcn.cohort.several import PREFIX
from swintcn.errors import StudyError, suggestion
from swintcn.outdir.job_records import (
    JobRecord,
    find_descendants,
    get_job_id,
    get_record_path,
    is_inside,
    read_claims,
    read_job_records,
    write_job_record,
)
from swintcn.outdir.manager import OutputManager, remove_empty_parents
from swintcn.outdir.state import OutdirState, find_scan_files, glob_pattern, read_state
from swintcn.planning.batches import FIRST_EXTERNAL_BATCH
from swintcn.records import write_record


@dataclass(frozen=True)
class Deletion:
    outdir: Path
    files: list[Path]
    job_ids: set[str]
    scan_names: set[str] = field(default_factory=set)  # that the outdir then forgets

    def summarize(self) -> list[str]:
        """Return a line for each directory, with its count of files and their size."""
        sizes: dict[str, list[int]] = {}
        for path in self.files:
            top = "/".join(path.relative_to(self.outdir).parts[:-1][:2]) or path.name
            sizes.setdefault(top, []).append(path.stat().st_size)
        return [f"  {top}: {len(s)} file(s), {sum(s) / 1e6:.1f} MB" for top, s in sizes.items()]

    def execute(self) -> None:
        """Delete the files before their records, so that a second call finishes a killed one."""
        state, records = read_state(self.outdir), read_job_records(self.outdir)
        write_record(self.outdir / paths.STATE, state)
        for path in self.files:
            path.unlink(missing_ok=True)
        for job_id, record in records.items():
            if job_id in self.job_ids:
                get_record_path(self.outdir, job_id).unlink(missing_ok=True)
            elif not record.rule:
                write_job_record(self.outdir, record)
        for file in paths.LEDGER, paths.ROSTER:
            (self.outdir / file).unlink(missing_ok=True)
        state.scans = {n: scan for n, scan in state.scans.items() if n not in self.scan_names}
        state.archived = {f: t for f, t in state.archived.items() if (self.outdir / f).exists()}
        write_record(self.outdir / paths.STATE, state)
        remove_empty_parents(self.outdir, (str(p.relative_to(self.outdir)) for p in self.files))


def plan_obsolete_deletion(manager: OutputManager) -> Deletion:
    """Return the archives, and the files of removed scans and of jobs that the study has lost."""
    outdir, records, obsolete = manager.directory, manager.records, manager.obsolete
    removed = manager.state.scans.keys() - manager.scans.keys()
    files = [outdir / file for file in manager.state.archived if file.startswith(paths.EARLIER)]
    caches = [outdir / pattern.partition("{")[0] for pattern in (paths.EMBEDDINGS, paths.TRUNKS)]
    for name, path in find_scan_files(outdir):
        is_embedding = any(map(path.is_relative_to, caches))
        if name in removed or (
            is_embedding and path.parts[-3] not in manager.study.lineup.encoders
        ):
            files.append(path)
    for record in (records[job_id] for job_id in obsolete if records[job_id].rule == "fit_final"):
        files += (outdir / paths.FITS.format(**record.wildcards)).glob("*")
    return Deletion(outdir, _list_files(outdir, records, obsolete, files), obsolete)


def plan_subject_deletion(outdir: Path, subject: str) -> Deletion:
    """Return the files of `subject`, under any linked ID, and all that was made from them."""
    state, records = read_state(outdir), read_job_records(outdir)
    subjects = _find_linked_subjects(outdir, state, subject)
    names = {name for name, scan in state.scans.items() if scan.subject in subjects}
    # Whatever finished after the first run without these scans was not made from them.
    removal_time = max(state.scans[name].removal_time or math.inf for name in names)
    is_external = all(name.startswith(PREFIX) for name in names)
    manifests = {
        i: m for i, r in records.items() if (m := list(filter(paths.is_manifest, r.files)))
    }
    roots = [
        job_id
        for job_id, (manifest, *_) in manifests.items()
        if not is_external or _is_external_batch(manifest)
    ]
    job_ids = {
        job_id
        for job_id in find_descendants(records, roots)
        if records[job_id].finish_time < removal_time
        and (job_id not in manifests or _contains_any(outdir / manifests[job_id][0], names))
    }
    job_ids |= {i for i, record in records.items() if not record.rule}
    addition_time = min(state.scans[name].addition_time for name in names)
    files = [
        outdir / file
        for file, finish_time in state.archived.items()
        if not finish_time or addition_time <= finish_time < removal_time
    ]
    files += (path for name, path in find_scan_files(outdir) if name in names)
    files += [outdir / file for file in (*read_claims(outdir), paths.COHORTS)]
    files += [*(outdir / paths.CLAIMS).glob("*"), *(outdir / paths.CACHE).rglob(".tmp*")]
    for directory in [] if is_external else glob_pattern(outdir, paths.FITS):
        # A candidate's cached score tells nothing of anyone.
        model, fold = directory.parts[-3], directory.parts[-2].removeprefix("fold-")
        is_refitted = (
            get_job_id("fit_final", {"model": model, "fold": fold}) in records.keys() - job_ids
        )
        for pattern in "*.pt", f"{PARTIAL}*", *([] if is_refitted else ["final.*"]):
            files += directory.glob(pattern)
    return Deletion(outdir, _list_files(outdir, records, job_ids, files), job_ids, names)


def _find_linked_subjects(outdir: Path, state: OutdirState, subject: str) -> set[str]:
    known = sorted({scan.subject for scan in state.scans.values()})
    if subject not in known:
        hint = suggestion(subject, known) if 0 < len(known) < 20 else ""
        raise StudyError(f"{outdir} has no files of a subject '{subject}'.{hint}")
    tables = (outdir / file for file in (paths.REVIEWED_SCANS, paths.SCANS))
    rows = [row for table in tables if table.exists() for row in read_scans(table)]
    people = {row.person for row in rows if row.subject == subject}
    return {subject} | {row.subject for row in rows if row.person in people}


def _is_external_batch(manifest: str) -> bool:
    return int(Path(manifest).stem.removeprefix("batch-")) >= FIRST_EXTERNAL_BATCH


def _contains_any(manifest: Path, names: set[str]) -> bool:
    text = manifest.read_text("utf-8", "replace") if manifest.exists() else None
    return text is None or any(name in text for name in names)


def _list_files(
    outdir: Path, records: dict[str, JobRecord], job_ids: set[str], others: Iterable[Path]
) -> list[Path]:
    """Return `others` and the files of `job_ids`, but for those that a later job has taken over."""
    kept = {
        f for i, record in records.items() if record.rule and i not in job_ids for f in record.files
    }
    files = {outdir / file for job_id in job_ids for file in records[job_id].files.keys() - kept}
    files |= {path for path in others if is_inside(str(path.relative_to(outdir)))}
    return sorted(filter(Path.is_file, files | {p.with_name(PARTIAL + p.name) for p in files}))
