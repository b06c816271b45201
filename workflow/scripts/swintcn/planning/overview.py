"""What `swintcn check` prints: the cohort, its problems and the size of the run."""

import time
from collections import Counter
from dataclasses import replace

from swintcn.cohort.accounting import describe, exclusions_by_cause
from swintcn.cohort.assemble import Cohort
from swintcn.cohort.column_summary import describe_columns
from swintcn.cohort.description import HEADINGS, describe_classes
from swintcn.cohort.variables import is_diagnostic
from swintcn.errors import BadScanError, name_some
from swintcn.evaluation.confounds import confounds
from swintcn.planning.console import DEMO_NOTICE
from swintcn.planning.hardware import find_hardware
from swintcn.planning.study import Study
from swintcn.planning.training_plan import TrainingPlan

# For 1 mm heads: the cached brains, volume and anatomy, and each slice's tokens and embedding.
MB_PER_SCAN, MB_PER_SLICE, MB_PER_SLICE_VIEW = 16, 0.15, 0.013
HEADER_SECONDS = 10


def overview(study: Study) -> list[str]:
    lines = [DEMO_NOTICE] * study.is_demo + _described("Found", study.cohort, study.groups)
    if external := study.cohorts.get("external"):
        for name in dict.fromkeys(entry.cohort for entry in external.entries):
            own = [entry for entry in external.entries if entry.cohort == name]
            cohort = replace(external, entries=own, without_scans=[])
            lines += _described(f"Only predicted, {name}:", cohort, study.groups)
    lines += describe_columns(study.cohort)
    if diagnostic := list(filter(is_diagnostic, study.cohort.features)):
        lines.append(f"Diagnoses are made partly by these features: {name_some(diagnostic)}.")
    return lines + _size(study)


def _described(title: str, cohort: Cohort, groups: list[str]) -> list[str]:
    subjects = {entry.subject for entry in cohort.entries}
    lines = [f"{title} {len(cohort.entries)} scans of {len(subjects)} subjects ({cohort.state})."]
    for cause, names in exclusions_by_cause(cohort.entries).items():
        lines.append(f"  Left out, {cause} ({len(names)}): {name_some(names)}")
    if absent := cohort.without_scans:
        lines.append(f"  Participants without a scan ({len(absent)}): {name_some(absent)}")
    if matched := Counter(entry.matched_by for entry in cohort.wanted if entry.matched_by):
        ways = ", ".join(f"{count} by {way}" for way, count in matched.items())
        gaps = [abs(entry.gap_days) for entry in cohort.wanted if entry.gap_days is not None]
        lines.append(f"  Labelled: {ways}{f'; up to {max(gaps):g} days apart' if gaps else ''}.")
    table = [list(HEADINGS), *describe_classes(cohort.entries, groups).astype(str).to_numpy()]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines += [
        "",
        *("  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in table),
        "",
    ]
    for row in confounds(cohort.entries).itertuples():
        verdict = "CONFOUNDED, see adjust_for" if row.confounded == "yes" else "no clear imbalance"
        lines.append(f"  {row.factor}: {verdict} (strength {row.strength:.2f}, p = {row.p:.1g})")
    return [*lines, ""] if lines[-1] else lines


def _size(study: Study) -> list[str]:
    config, scans = study.config, sum(len(one.wanted) for one in study.cohorts.values())
    search, views = config.search, 1 + config.train.views
    lineup = study.lineup
    networks = [setup for name, setup in lineup.networks.items() if name in lineup.scored]
    cached = len({setup.encoder_name for setup in networks if setup.encoder.pretrained})
    searched = [
        n for n in lineup.scored if n in lineup.networks and lineup.networks[n].method != "none"
    ]
    rounds, plan = len(study.folds) * (search.generations + 1), TrainingPlan(study)
    jobs = rounds * sum(len(plan.get_packs(name)) for name in searched)
    per_slice = cached * (MB_PER_SLICE + MB_PER_SLICE_VIEW * views)
    megabytes = scans * (MB_PER_SCAN + config.volume.slices * per_slice)
    return [
        f"Models: {', '.join(lineup.scored)}, in {len(study.folds)} folds.",
        str(find_hardware(config.device)),
        f"Work: {scans} scans to preprocess, {scans * views * cached} volumes to "
        f"encode, {rounds * len(searched) * search.population} search candidates in {jobs} jobs.",
        f"Disk: up to about {megabytes / 1000:.1f} GB in {study.outdir}.",
    ]


def header_problems(study: Study) -> list[str]:
    """The scans that a run would exclude on their headers alone."""
    from swintcn.imaging.read import read_grid

    problems: list[str] = []
    deadline = time.monotonic() + HEADER_SECONDS
    sources = {
        name: one for cohort in study.cohorts.values() for name, one in cohort.sources.items()
    }
    entries = [entry for cohort in study.cohorts.values() for entry in cohort.wanted]
    entries = [e for e in entries if not study.is_demo or e.name not in study.cohort.sources]
    for done, entry in enumerate(entries):
        if time.monotonic() > deadline:
            return [*problems, f"The headers of {len(entries) - done} scans are left to the run."]
        try:
            read_grid(sources[entry.name])
        except BadScanError as error:
            problems.append(f"{describe(entry)} will be excluded: {entry.source}: {error}")
    return problems
