"""A model bundle: one movable folder that holds everything a prediction needs."""

import re
from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from swintcn.atomic import PathLike
from swintcn.cohort.roles import Scale
from swintcn.errors import StudyError
from swintcn.explain.target import contrast
from swintcn.explain.typical import Typical
from swintcn.keys import file_digest
from swintcn.models.coding import Coding
from swintcn.models.fold_model import FoldModel
from swintcn.prediction.manifest import ENCODER, FOLD, LINEAR, MANIFEST, TYPICAL, read_manifest
from swintcn.training.classifier import Classifier
from swintcn.training.devices import Compute, claim_device, fastest_precision
from swintcn.training.features import Measured
from swintcn.training.linear_model import LinearModel
from swintcn.training.scores import to_logits, to_outputs
from swintcn.training.slices import read_slices


class Bundle:
    def __init__(self, folder: PathLike, device: str = "auto") -> None:
        self.folder, self._device = Path(folder), device
        self.facts = facts = read_manifest(self.folder / MANIFEST)
        self.preprocessing = facts.preprocessing
        kinds = [FOLD, TYPICAL] * facts.network + [LINEAR] * facts.linear
        needed = [name.format(fold) for name in kinds for fold in facts.folds or [0]]
        needed += [ENCODER] * facts.frozen + list(filter(None, [facts.preprocessing.template]))
        for name in dict.fromkeys([*facts.files, *needed]):
            path = self._file(name)
            if not path.is_file() or file_digest(path) != facts.files.get(name):
                raise StudyError(f"{path} is damaged or missing. Copy the bundle again.")

    def _file(self, name: str) -> Path:
        return self.folder / Path(name).name

    @property
    def template(self) -> Path | None:
        name = self.preprocessing.template
        return self._file(name) if name else None

    @cached_property
    def classifiers(self) -> dict[int, Classifier]:
        # Emulating a precision that this machine lacks would take many times longer than fp32.
        native = self.facts.precision == fastest_precision(claim_device(self._device))
        precision = self.facts.precision if native else "fp32"
        compute = Compute(self._device, precision, torch.get_num_threads())
        encoder, slices = self._file(ENCODER), self.preprocessing.slices
        return {f: Classifier(self._model(f), encoder, slices, compute) for f in self.facts.folds}

    def _model(self, fold: int) -> FoldModel:
        path = self._file(FOLD.format(fold))
        model = FoldModel.load(path)
        # timm would take a name with a prefix, or a further option, as a place to load from.
        spec = model.encoder_spec
        if spec.kind == "timm" and not (
            spec.options.keys() - {"colours", "in_brain"} == {"timm_name", "stage"}
            and re.fullmatch(r"\w[\w.]*", spec.options["timm_name"])
        ):
            raise StudyError(f"{path}: not an encoder that swintcn makes.")
        if len(model.members[0].projection.bias) != len(set(self.facts.classes)):
            raise StudyError(f"{self._file(MANIFEST)} does not list the classes of {path.name}.")
        return model

    def probabilities(self, scan: Measured) -> np.ndarray:
        return self.predict(scan)[0]

    def predict(self, scan: Measured) -> tuple[np.ndarray, dict[str, float]]:
        """Each fold's probabilities, or its estimate of the target in that unit; and what each
        input adds to the contrast, on average."""
        facts, inputs = self.facts, {}
        if facts.network:
            shares = np.array([weights[0] for weights in facts.fusion] or [1.0])
            inputs["network"] = shares[:, None] * self._of_networks(scan)
        if facts.linear:
            models = (LinearModel.load(self._file(LINEAR.format(fold))) for fold in facts.folds)
            terms = [model.logits(scan) for model in models]
            shares = np.array([weights[1] for weights in facts.fusion] or [1.0])
            inputs |= {k: shares[:, None] * np.array([own[k] for own in terms]) for k in terms[0]}
        scales = facts.scales or [Scale()]
        mean, spread = np.array([(scale.mean, scale.spread) for scale in scales]).T[..., None]
        added = {name: float(contrast(spread * own).mean()) for name, own in inputs.items()}
        return mean + spread * to_outputs(np.sum(list(inputs.values()), axis=0)), added

    def _of_networks(self, scan: Measured) -> np.ndarray:
        """Logits. A frozen encoder runs once for all folds."""
        folds, slices = self.classifiers.values(), read_slices(scan.volume)
        if self.facts.frozen:
            embeddings = next(iter(folds)).embedder.embed_volumes([slices])
            logits = [fold.model(embeddings, columns=scan.columns) for fold in folds]
        else:
            logits = [fold.logits(slices, scan.columns) for fold in folds]
        return to_logits(to_outputs(torch.cat(logits).numpy()))

    def codings(self) -> list[Coding]:
        """The first fold's, of the columns that the model needs."""
        fold = self.facts.folds[0]
        if self.facts.linear:
            model = LinearModel.load(self._file(LINEAR.format(fold)))
            return [model.columns, model.adjusting]
        adjustment = self.classifiers[fold].model.adjustment
        return [adjustment.coding] if adjustment else []

    def typical(self, fold: int) -> Typical:
        return Typical.load(self._file(TYPICAL.format(fold)))
