"""A study as the rules see it: settings, cohorts, batches and models."""

from dataclasses import dataclass, replace
from pathlib import Path

from swintcn import paths
from swintcn.cohort.assemble import Cohort
from swintcn.cohort.conversion import task_classes
from swintcn.cohort.demo import DEMO
from swintcn.cohort.entry import Entry
from swintcn.cohort.fold_checks import Folding, check_cohort, fold_numbers, sites_of
from swintcn.cohort.several import assemble_cohorts
from swintcn.cohort.targets import THIRDS
from swintcn.cohort.variables import canonical
from swintcn.errors import StudyError
from swintcn.planning.batches import (
    ALIGNED_BATCH_SIZE,
    FIRST_EXTERNAL_BATCH,
    RAW_BATCH_SIZE,
    group_batches,
    split_batches,
)
from swintcn.planning.config import as_config, with_defaults
from swintcn.planning.lineup import Lineup
from swintcn.planning.study_files import Settings
from swintcn.planning.versions import Versions
from swintcn.records import make_absolute, part_of, read_if_whole, write_record
from swintcn.scans import Source
from swintcn.settings import AtlasChoice, Limits, Measuring, Scoring


@dataclass(frozen=True)
class Batch:
    cohort: str  # study or external
    sources: list[Source]


class Study:
    def __init__(
        self, settings: Settings, in_cluster_job: bool = False, in_conda: bool = False
    ) -> None:
        self.spelt = with_defaults(settings)
        config, self.versions = as_config(self.spelt), Versions(in_conda)
        # Jobs run in the outdir, so paths are absolute; but `outdir` is as the user spelt it.
        self.config, self._launch_directory = make_absolute(config), Path.cwd()
        self.outdir, self.output_directory = config.outdir, self.config.outdir
        self.is_demo = config.data.scans == DEMO and not config.cohorts
        # Cluster jobs parse the Snakefile again. They must see the cohorts that the run began
        # with, and not walk the scans' folder thousands of times.
        self._snapshot = self.output_directory / paths.COHORTS
        stored = read_if_whole(self._snapshot, dict[str, Cohort]) if in_cluster_job else None
        self.cohorts = stored or make_absolute(assemble_cohorts(config))
        self.cohort = self.cohorts["study"]
        batch_size = ALIGNED_BATCH_SIZE if self.cohort.state == "aligned" else RAW_BATCH_SIZE
        self.batches = {
            number: Batch(name, [cohort.sources[scan] for scan in scans])
            for name, cohort in self.cohorts.items()
            for number, scans in split_batches(
                [entry.name for entry in cohort.wanted],
                batch_size,
                first=FIRST_EXTERNAL_BATCH if name == "external" else 0,
            ).items()
        }
        self.encoder_jobs = group_batches(self.batches, batch_size)
        self.classes = task_classes(config)
        # What subjects are described by.
        thirds = {entry.third for entry in self.cohort.wanted}
        self.groups = [name for name in THIRDS if name in thirds] or self.classes
        self.is_labelled = any(entry.group for entry in self.cohort.wanted)
        self.folds = fold_numbers(self.cohort.wanted, config)
        self._knows_age = any(entry.age is not None for entry in self.cohort.wanted)
        self.has_demographics = self._knows_age or any(entry.sex for entry in self.cohort.wanted)
        if canonical(config.target or "") == "age":
            self._knows_age = self.has_demographics = False  # it would be given the answer
        named = config.models or self._default_models()
        self.lineup = Lineup(config, named, self.cohort.state != "aligned")

    def _default_models(self) -> list[str]:
        models = ["swin_tcn", "swin_tcn_anatomy", "anatomy", "voxel_linear"]
        return models + ["demographics"] * self._knows_age

    def write_snapshot(self) -> None:
        write_record(self._snapshot, self.cohorts)

    def check_trainable(self) -> None:
        """What `volumes` can do without, but every later target needs."""
        check_cohort(self.cohort.wanted, self.config)
        if "demographics" in self.lineup.named and not self.has_demographics:
            raise StudyError(
                "models: demographics needs an age or sex in data.participants, not as target."
            )

    def get_user_sources(self, batch: str) -> list[Source] | list[str]:
        """Return the batch's scans; but only the names of the demo's, which a job generates."""
        scans = self.batches[batch]
        is_generated = self.is_demo and scans.sources[0].name in self.cohort.sources
        return [scan.name for scan in scans.sources] if is_generated else scans.sources

    def get_entries(self, cohort: str) -> list[Entry]:
        """Return the cohort's entries without the paths of their files, which may move."""
        return [replace(entry, source="") for entry in self.cohorts[cohort].entries]

    def get_source_paths(self, cohort: str) -> dict[str, str]:
        return {entry.name: entry.source for entry in self.cohorts[cohort].entries}

    def batches_of(self, cohort: str) -> list[str]:
        return [number for number, batch in self.batches.items() if batch.cohort == cohort]

    def encoder_jobs_of(self, cohort: str) -> list[str]:
        jobs = self.encoder_jobs.items()
        return [job for job, batches in jobs if self.batches[batches[0]].cohort == cohort]

    def qc_limits(self) -> Limits:
        """Aligned data has no template to be measured against, and may be any part of a brain."""
        return Limits() if self.cohort.state == "aligned" else part_of(self.config.qc, Limits)

    def measuring(self) -> Measuring:
        if self.cohort.state == "aligned":
            return Measuring(False, self.config.volume.axis)
        registration = self.config.registration
        return Measuring(not registration.template and registration.transform != "rigid", None)

    def scoring(self) -> Scoring:
        data = "synthetic" if self.is_demo else "study"
        metrics, seed = self.config.metrics, self.config.seed
        point = metrics.sensitivity, metrics.prevalence
        return Scoring(self.classes, metrics.bootstrap, seed, data, *point)

    def folding(self) -> Folding:
        config = self.config
        folds = sites_of(self.cohort.wanted) if config.folds == "site" else config.folds
        return Folding(self.classes, folds, config.seed, config.data.folds, config.repeats)

    def atlas(self) -> AtlasChoice:
        explain = self.config.explain
        image = (
            self._launch_directory / explain.atlas
            if explain.atlas and explain.atlas_labels
            else None
        )
        return AtlasChoice(image, explain.atlas_labels, explain.target_regions)
