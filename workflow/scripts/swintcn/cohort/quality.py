"""Deciding which scans are used, with a reason for each that is not."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from swintcn.cohort.duplicates import same_person
from swintcn.cohort.entry import Entry, ScanRow
from swintcn.cohort.outliers import likeness
from swintcn.cohort.people import in_use
from swintcn.cohort.several import HELD_OUT
from swintcn.errors import StudyError, name_some
from swintcn.records import values_of
from swintcn.scans import Brain, Failure, Preprocessed, Volume
from swintcn.settings import Limits

Made = Mapping[str, Preprocessed]  # by scan name


def review(
    entries: Sequence[Entry], made: Made, limits: Limits, grid: list[float] | None = None
) -> list[ScanRow]:
    """The rows of scans.tsv. Volumes must lie on `grid`, by default the one that most share."""
    grid = grid or usual_grid(made.values())
    rows = [ScanRow(**values_of(entry)) for entry in entries]
    rows = [
        row if row.reason else judged(row, made[row.name], Limits() if row.forced else limits, grid)
        for row in rows
    ]
    rows, sessions_in_use = _without_outliers(rows, made), set()
    for index, row in enumerate(rows):
        if not row.reason and (row.subject, row.session) in sessions_in_use:
            rows[index] = replace(row, reason="another scan of this session is used")
        elif not row.reason:
            sessions_in_use.add((row.subject, row.session))
    used = in_use(rows)
    copies = _same_person([row.subject for row in used], used, made)
    return [r if r.reason else replace(r, duplicate_of=copies.get(r.subject, "")) for r in rows]


def _without_outliers(rows: list[ScanRow], made: Made) -> list[ScanRow]:
    cohorts, changed = defaultdict(list), {}
    for row in (row for row in in_use(rows) if row.dice is None):
        cohorts[row.cohort].append(row)
    for aligned in cohorts.values():
        scores, least = likeness(_fingerprints(aligned, made)[:, 1])
        for row, score in zip(aligned, scores, strict=True):
            changed[row.name] = replace(row, correlation=score)
            if score < least and not row.forced:
                reason = (
                    f"unlike the other aligned scans: correlation {score:.2f} is below "
                    f"{least:.2f}; is it turned, shifted or not T1-weighted?"
                )
                changed[row.name] = replace(changed[row.name], reason=reason, failed=True)
    return [changed.get(row.name, row) for row in rows]


def judged(row: ScanRow, scan: Preprocessed, limits: Limits, grid: list[float]) -> ScanRow:
    """The row with its scan's scores, and the reason if it cannot be used."""
    if scan.brain:
        scores = values_of(scan.brain.placement.match) if scan.brain.placement else {}
        row = replace(
            row, brain_ml=scan.brain.ml, noise=scan.brain.noise, motion=scan.brain.motion, **scores
        )
    if isinstance(scan, Failure):
        return replace(row, reason=scan.reason, failed=True)
    if np.allclose(_grid_key(scan), grid, rtol=0, atol=0.11):
        reason = _score_problems(scan.brain, limits)
    else:
        reason = "not on the grid that the study's aligned scans share"
    return replace(row, volume=scan.path, reason=reason, failed=bool(reason))


def _score_problems(brain: Brain, limits: Limits) -> str:
    """The cause comes first where it is known: such a scan fits the template badly too."""
    if limits.max_motion is not None and (brain.motion or 0) > limits.max_motion:
        return f"heavy motion: ghosts of {brain.motion:.2f} are above {limits.max_motion:g}"
    problems = []
    if brain.placement:
        match = brain.placement.match
        for name, score, least in (
            ("dice", match.dice, limits.min_dice),
            ("correlation", match.correlation, limits.min_correlation),
            ("coverage", match.coverage, limits.min_coverage),
        ):
            if least is not None and score < least:
                problems.append(f"{name} with the template {score:.2f} is below {least:g}")
        # Only where the outline fits is the template's white matter the scan's.
        fits = match.dice >= (limits.min_dice or 0) and match.coverage >= (limits.min_coverage or 0)
        if fits and limits.min_contrast is not None and match.contrast < limits.min_contrast:
            return (
                "not T1-weighted: the contrast of white matter over grey, "
                f"{match.contrast:.2f}, is below {limits.min_contrast:g}"
            )
    low, high = limits.brain_ml or (0, np.inf)
    if not low <= brain.ml <= high:
        problems.append(f"intracranial volume {brain.ml:.0f} ml is outside {low:g} to {high:g}")
    return f"failed quality control: {'; '.join(problems)}" if problems else ""


def _grid_key(scan: Volume) -> tuple[float, ...]:
    return tuple((np.round(scan.grid.affine, 1).ravel() + 0.0).tolist())


def usual_grid(scans: Iterable[Preprocessed]) -> list[float]:
    counts = Counter(_grid_key(scan) for scan in scans if isinstance(scan, Volume))
    return list(max(counts, key=counts.__getitem__, default=()))


def _same_person(subjects: list[str], rows: list[ScanRow], made: Made) -> dict[str, str]:
    if not rows:
        return {}
    return same_person(subjects, _fingerprints(rows, made)[:, 0], rows[0].dice is not None)


def _fingerprints(rows: list[ScanRow], made: Made) -> np.ndarray:
    files = {name: scan.fingerprint for name, scan in made.items() if isinstance(scan, Volume)}
    return np.array([np.load(files[row.name]) for row in rows])


def apart_from_study(external: list[ScanRow], study: list[ScanRow], made: Made) -> list[ScanRow]:
    """The external rows, less any held-out subject whom the study has under another ID. Any
    other shared person stops the run. `made` holds the scans of both."""
    theirs, ours = in_use(external), in_use(study)
    # A group takes its first name, and the study's sort first.
    names = [f"0{row.subject}" for row in ours] + [f"1{row.subject}" for row in theirs]
    copies = _same_person(names, ours + theirs, made).items()
    shared = {copy[1:]: first[1:] for copy, first in copies if copy[0] != first[0]}
    held = {row.subject for row in theirs if row.cohort == HELD_OUT}
    if both := [f"{copy} = {first}" for copy, first in shared.items() if copy not in held]:
        raise StudyError(
            f"The external cohort shares people with the study (external = study): "
            f"{name_some(both)}. List those subjects in external.exclude."
        )
    return [
        replace(row, reason=f"in the study under another ID: {shared[row.subject]}")
        if row.subject in shared and not row.reason
        else row
        for row in external
    ]
