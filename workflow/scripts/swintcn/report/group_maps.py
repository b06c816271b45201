"""A cohort's group maps as files, a table, checks, a figure and scenes for the viewer."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from swintcn.cohort.roles import Case
from swintcn.evaluation.predictions import Prediction
from swintcn.explain.class_means import mean_of
from swintcn.explain.groups import Space, coarse, fold_agreement, pattern, t_test
from swintcn.explain.listing import METHODS, MapEntry
from swintcn.explain.target import contrast
from swintcn.imaging.geometry import Grid, Image, correlation, load, resample, save
from swintcn.imaging.transforms import template_to_scan
from swintcn.models.coding import Coding
from swintcn.report.viewer import Layer, Scene, packed
from swintcn.scans import Anatomy, Volume
from swintcn.training.scores import to_logits

BRIGHTNESS, GREY = "brightness", "grey_matter"


@dataclass(frozen=True)
class GroupMap:
    name: str  # of its file
    title: str
    values: Image
    limit: float | None = None  # of t, corrected; None for a pattern


@dataclass(frozen=True)
class Groups:
    """`scans` are one of each person who was tested."""

    scans: Sequence[Case]
    volumes: Mapping[str, Volume]
    anatomy: Mapping[str, Anatomy]
    adjust_for: Sequence[str]
    seed: int

    @cached_property
    def mean(self) -> Image:
        return mean_of([scan.volume for scan in self.scans])

    @cached_property
    def space(self) -> Space:
        return Space(coarse(self.mean))

    @cached_property
    def measures(self) -> dict[str, np.ndarray]:
        return {
            BRIGHTNESS: self.space.rows(load(scan.volume) for scan in self.scans),
            GREY: self.space.rows(map(self._grey, self.scans)),
        }

    def _grey(self, scan: Case) -> Image:
        volume, tissue = self.volumes[scan.name], load(self.anatomy[scan.name].tissues.grey)
        return resample(tissue, Grid.of(volume.grid), template_to_scan(volume.brain.placement))

    @cached_property
    def outcome(self) -> np.ndarray:
        return np.array([s.label > 0 if s.target is None else s.target for s in self.scans], float)

    def tested(self, name: str, title: str, rows: np.ndarray) -> GroupMap:
        values = [scan.columns for scan in self.scans]
        covariates = Coding.of(self.adjust_for, values).encode(values)
        t, limit = t_test(rows, self.outcome, covariates, self.seed)
        return GroupMap(f"{name}_t", f"{title}: t", self.space.image(t), limit)

    def differences(self) -> Iterator[GroupMap]:
        for name, rows in self.measures.items():
            yield self.tested(name, name.replace("_", " ").capitalize(), rows)

    def pattern_of(self, model: str, measure: str, predictions: Sequence[Prediction]) -> GroupMap:
        own = {one.subject: one for one in reversed(predictions) if one.model == model}
        outputs = np.array([own[scan.subject].probabilities for scan in self.scans])
        values = pattern(self.measures[measure], contrast(to_logits(outputs)))
        title = f"{model}: pattern in {measure.replace('_', ' ')}"
        return GroupMap(f"{model}_pattern", title, self.space.image(values))

    def of_maps(self, model: str, entries: Sequence[MapEntry]) -> tuple[GroupMap, pd.DataFrame]:
        """Where a model's activation maps differ between the groups, and its checks."""
        cams = {entry.scan.name: entry for entry in entries if entry.method == "gradcam"}
        own = [cams[scan.name] for scan in self.scans]
        rows = self.space.rows(load(entry.files.map) for entry in own)
        high = self.outcome > self.outcome.mean()
        loss = -pattern(self.measures[BRIGHTNESS], self.outcome)
        folds = [entry.fold for entry, is_high in zip(own, high, strict=True) if is_high]
        checks = [
            *(
                (m, "outside_brain", _outside([e for e in entries if e.method == m]))
                for m in METHODS
            ),
            ("gradcam", "fold_agreement", fold_agreement(rows[high], folds)),
            ("gradcam", "tissue_correlation", correlation(rows[high].mean(axis=0), loss)),
        ]
        table = pd.DataFrame(checks, columns=["method", "check", "value"])
        table.insert(0, "model", model)
        return self.tested(f"{model}_gradcam", f"{model}: CAM", rows), table

    def write(self, maps: Sequence[GroupMap], folder: Path) -> pd.DataFrame:
        rows, voxel_ml = [], np.prod(self.space.mean.grid.spacing) / 1000
        for one in maps:
            save(one.values, folder / (file := f"{one.name}.nii.gz"))
            rows.append({"map": one.title, "file": file, "t_limit": one.limit})
            if one.limit is not None:
                for column, sign in ("higher_ml", 1), ("lower_ml", -1):
                    rows[-1][column] = (sign * one.values.data > one.limit).sum() * voxel_ml
        return pd.DataFrame(rows)

    def scene(self, maps: Sequence[GroupMap]) -> Scene:
        layers = [Layer.of(one.title, one.values, True, one.limit) for one in maps]
        return Scene("All subjects", packed(self.mean), layers)


def _outside(entries: Sequence[MapEntry]) -> float:
    """The share of the maps' magnitude that lies outside their own brains."""
    sums = np.zeros(2)
    for entry in entries:
        magnitude = np.abs(load(entry.files.map).data)
        sums += magnitude[load(entry.scan.volume).data == 0].sum(), magnitude.sum()
    return float(sums[0] / sums[1]) if sums[1] else float("nan")
