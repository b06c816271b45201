"""One new scan's prediction and page."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from swintcn import paths
from swintcn.anatomy.norms import compare, fitting_norm
from swintcn.cohort.entry import SCORES, ScanRow
from swintcn.cohort.quality import judged
from swintcn.cohort.scan import Scan
from swintcn.cohort.tables import as_number
from swintcn.evaluation.pooling import probability_columns
from swintcn.explain.listing import CAM_NAMES
from swintcn.files import write_text
from swintcn.models.coding import Values
from swintcn.prediction.bundle import Bundle
from swintcn.prediction.likeness import unlike
from swintcn.prediction.preprocess import Preprocessor
from swintcn.report.contact_sheet import tile_without_profile
from swintcn.report.markup import render
from swintcn.report.viewer import viewer_data
from swintcn.scans import Failure, Volume
from swintcn.training.features import Measured

Row = dict[str, Any]  # of predictions.tsv, by column


@dataclass(frozen=True)
class ScanReporter:
    preprocess: Preprocessor
    out: Path
    explain: bool

    @property
    def bundle(self) -> Bundle:
        return self.preprocess.bundle

    @property
    def columns(self) -> list[str]:
        return probability_columns(self.bundle.facts.classes)

    def report(self, path: Path, label: str, values: Values, folder: Path) -> tuple[Row, list[Row]]:
        """Write the scan's page, and return its row and each fold's. `folder` is for scratch."""
        facts, study = self.bundle.facts, self.bundle.preprocessing
        made = self.preprocess(path, Scan(label, "", (), run=str(path)).name, folder)
        age = as_number(values.get("age", ""))
        scan = judged(ScanRow(made.name, label, age=age), made, study.qc, study.grid)
        row: Row = {"scan": label, "page": f"pages/{made.name}.html"}
        row["reason"] = scan.reason.replace("data.orientation", "--orientation")
        row |= {score: getattr(scan, score) for score in SCORES}
        row["trained_on"] = "synthetic" if facts.synthetic else "study"
        shown: dict[str, Any] = {"votes": [], "explanation": None, "anatomy": None}
        if isinstance(made, Volume) and not scan.reason:
            anatomy = self.preprocess.anatomy(made, folder)
            if isinstance(anatomy, Failure):
                row["reason"] = anatomy.reason
            else:
                row["unlike"] = ", ".join(unlike(scan, facts.usual))
                measured = Measured(made.path, anatomy, columns=scan.values() | dict(values))
                shown |= self._decide(made, measured, row)
                if anatomy:
                    row |= anatomy.ml
                    norm = fitting_norm(facts.norms, age)
                    volumes = compare(anatomy, age, norm)
                    shown |= {"anatomy": anatomy, "norm": norm, "volumes": volumes}
        row["status"] = "excluded" if row["reason"] else "ok"
        tile = tile_without_profile(made) if isinstance(made, Volume) else None
        shown |= {"tile": tile, "glimpse": None if tile else self.preprocess.glimpse(path, folder)}
        shown |= {"outputs": self.columns, "age": age}
        write_text(
            self.out / row["page"], render("prediction.scan", bundle=facts, row=row, **shown)
        )
        return row, shown["votes"]

    def _decide(self, scan: Volume, measured: Measured, row: Row) -> dict[str, Any]:
        """Fill in the row, and return what else the page shows."""
        facts, (by_fold, added) = self.bundle.facts, self.bundle.predict(measured)
        mean = by_fold.mean(axis=0)
        distance = np.abs(by_fold - mean).sum(axis=1) / min(len(mean), 2)
        row |= {"predicted": facts.classes[mean.argmax()], "disagreement": float(distance.mean())}
        row |= dict(zip(self.columns, mean.tolist(), strict=True))
        votes = [
            dict(zip(self.columns, values, strict=True)) | {"fold": fold}
            for fold, values in zip(facts.folds, by_fold.tolist(), strict=True)
        ]
        shown: dict[str, Any] = {"votes": votes, "added": added}
        if self.explain:
            from swintcn.prediction.explanation import explain_scan

            nearest, maps = facts.folds[int(distance.argmin())], self.out / paths.PREDICTED_MAPS
            shown["explanation"] = explanation = explain_scan(self.bundle, nearest, scan, maps)
            shown["viewer"] = viewer_data(explanation.scenes)
            shown["cam"] = CAM_NAMES[facts.cam]
        return shown
