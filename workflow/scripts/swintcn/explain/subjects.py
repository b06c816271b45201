"""Explaining test subjects, always with the model of a fold that tested them."""

from dataclasses import dataclass, replace
from pathlib import Path

import torch

from swintcn.cohort.roles import Case
from swintcn.explain.gradcam import activation_map
from swintcn.explain.integrated_gradients import integrated_gradients
from swintcn.explain.listing import Attention, MapEntry
from swintcn.explain.maps import write_map
from swintcn.explain.typical import Typical
from swintcn.models.fold_model import FoldModel
from swintcn.models.pooling import pool_tokens
from swintcn.scans import Volume
from swintcn.training.inference import StudyModel
from swintcn.training.slices import read_slices


@dataclass(frozen=True)
class FoldExplainer:
    classifier: StudyModel
    typical: Typical
    fold: int
    classes: list[str]

    def gradcam(self, scan: Case, volume: Volume, cam: str, folder: Path) -> MapEntry:
        model, tokens = self.classifier.model, self.classifier.tokens(scan)
        logits = model(self.classifier.embeddings(scan, tokens)[None], columns=scan.columns)
        predicted = self.classes[int(logits.argmax())] if self.classes[1:] else ""
        values = activation_map(self.classifier, tokens, self.typical.tokens, cam)
        files = write_map(values, volume, folder, "gradcam")
        attention = _attention(model, pool_tokens(tokens)[None])
        return MapEntry(scan, self.fold, predicted, "gradcam", files, attention)

    def integrated_gradients(
        self, gradcam: MapEntry, volume: Volume, steps: int, folder: Path
    ) -> MapEntry:
        """For the scan of the entry `gradcam`."""
        slices, start = read_slices(volume.path), self.typical.slices
        values, error = integrated_gradients(self.classifier, slices, start, steps)
        files = write_map(values, volume, folder, "ig")
        return replace(gradcam, method="ig", files=files, completeness_error=error)


def _attention(model: FoldModel, embeddings: torch.Tensor) -> Attention | None:
    pairs = zip(model.members, model.attend(embeddings), strict=True)
    # The attention of a head that stayed at its linear start decides nothing.
    attended = [own for member, own in pairs if own and member.head.corrects]
    if not attended:
        return None
    chosen = torch.cat([keys.slices[keys.used] for _, keys in attended]).unique()
    mean = torch.cat([attention for attention, _ in attended]).mean(dim=0)
    return Attention(mean.tolist(), chosen.tolist())
