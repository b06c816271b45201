"""The report's part on anatomy: the main volumes by class, and an example of each class."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from swintcn.anatomy.regions import INTRACRANIAL, main_volumes
from swintcn.cohort.entry import ScanRow
from swintcn.cohort.people import one_scan_each
from swintcn.report.figures import COLOURS, new_figure
from swintcn.scans import Anatomy

HEAD = "Intracranial"


@dataclass(frozen=True)
class Example:
    subject: str
    diagnosis: str
    picture: Path


class VolumesByClass:
    """Each person counts once."""

    def __init__(
        self, scans: Sequence[ScanRow], anatomy: Mapping[str, Anatomy], classes: Sequence[str]
    ) -> None:
        self._scans = {scan.name: scan for scan in one_scan_each(scans)}
        self._anatomy = anatomy
        sizes = {name: anatomy[name].ml for name in self._scans}
        rows = {name: main_volumes(ml) | {HEAD: ml[INTRACRANIAL]} for name, ml in sizes.items()}
        self._ml = pd.DataFrame.from_dict(rows, orient="index")
        self._percent = 100 * self._ml.drop(columns=HEAD).div(self._ml[HEAD], axis=0)
        diagnoses = pd.Series({name: scan.group for name, scan in self._scans.items()})
        self._members = {name: diagnoses.index[diagnoses == name] for name in classes}

    def table(self) -> dict[str, list[tuple[float, float]]]:
        """By volume, each class's mean and standard deviation."""
        return {
            str(title): [(ml[own].mean(), ml[own].std()) for own in self._members.values()]
            for title, ml in self._ml.items()
        }

    def examples(self) -> list[Example]:
        """Of each class, whoever is in the middle by the first volume."""
        first = self._percent.iloc[:, 0]
        middles = (
            first[own].sort_values().index[len(own) // 2]
            for own in self._members.values()
            if len(own)
        )
        return [
            Example(self._scans[n].subject, self._scans[n].group, self._anatomy[n].picture)
            for n in middles
        ]

    def figure(self) -> Figure:
        figure, rng = new_figure(9, 2.8), np.random.default_rng(0)
        panels = figure.subplots(1, self._percent.shape[1])
        for axes, (title, percent) in zip(panels, self._percent.items(), strict=True):
            for at, own in enumerate(self._members.values()):
                places, colour = at + rng.uniform(-0.25, 0.25, len(own)), COLOURS[at % len(COLOURS)]
                axes.scatter(places, percent[own], 7, colour, alpha=0.6, linewidths=0)
                axes.hlines(percent[own].median(), at - 0.35, at + 0.35, "black")
            axes.set_xticks(range(len(self._members)), list(self._members), fontsize=7)
            axes.set_title(str(title), fontsize=9)
        panels[0].set_ylabel("% of intracranial volume")
        return figure
