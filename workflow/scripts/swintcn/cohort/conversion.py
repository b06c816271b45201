"""Conversion as the task: who, of those with MCI at a scan, has dementia within the horizon."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from swintcn.cohort.entry import Entry
from swintcn.cohort.join import History
from swintcn.errors import StudyError
from swintcn.settings import Config

STABLE, CONVERTER = "stable", "converter"


def task_classes(config: Config) -> list[str]:
    """The models' outputs. A single one, here and in every stage, means regression."""
    if config.target:
        return [config.target]
    diagnoses = [entry.name for entry in config.classes]
    return [STABLE, CONVERTER] if config.task == "conversion" else diagnoses


def label_conversion(
    entries: Sequence[Entry], histories: Mapping[str, History], config: Config
) -> list[Entry]:
    """Relabel each subject's first MCI session, and leave out all other scans."""
    start, horizon = config.conversion.start, config.conversion.horizon_years
    diagnoses = [entry.name for entry in config.classes]
    converted = diagnoses[diagnoses.index(config.conversion.end) :]
    if all(entry.years is None for entry in entries):
        raise StudyError(
            "task: conversion needs a row for each session in data.participants, with a diagnosis "
            "and a column of days, months, years or date."
        )
    baselines: dict[str, float] = {}
    for entry in entries:
        if entry.years is not None and entry.diagnosis == start and not entry.reason:
            baselines[entry.subject] = min(entry.years, baselines.get(entry.subject, math.inf))

    def relabelled(entry: Entry) -> Entry:
        blank = replace(entry, diagnosis="")
        if entry.reason:
            return blank
        if entry.years is None:
            return replace(blank, reason="the time of this session is unknown")
        if entry.diagnosis != start or entry.years != baselines[entry.subject]:
            return replace(blank, reason=f"not the subject's first scan with {start}")
        course = [
            (round(years - entry.years, 6), later in converted)
            for years, later in histories[entry.subject].course()
            if later in diagnoses
        ]
        return _with_outcome(blank, course, horizon)

    return list(map(relabelled, entries))


def _with_outcome(entry: Entry, course: Sequence[tuple[float, bool]], horizon: float) -> Entry:
    """`course` holds each visit's years since the scan, and whether the subject had converted."""
    if any(converted and math.isnan(years) for years, converted in course):
        return replace(entry, reason="converted at an unknown time")
    onset = min((years for years, converted in course if converted), default=math.inf)
    if onset <= 0:
        return replace(entry, reason="had converted before this scan")
    if onset <= horizon:
        return replace(entry, diagnosis=CONVERTER)
    if any(horizon <= years < onset for years, _ in course):
        return replace(entry, diagnosis=STABLE)
    reason = f"not seen unconverted at or after the horizon of {horizon:g} years"
    return replace(entry, reason=reason)
