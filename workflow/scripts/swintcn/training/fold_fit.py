"""Fitting one set of settings in one fold: for a search candidate, and for the final model."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import torch

from swintcn.cohort.roles import InnerSplit
from swintcn.formats import SIDE
from swintcn.keys import content_key, seed_from
from swintcn.models.encoders import SideBySide, build_encoder
from swintcn.models.fold_model import Adjustment, FoldModel, Member
from swintcn.models.last_blocks import LastBlocks
from swintcn.models.tensor_files import Tensors, below, load_tensors
from swintcn.settings import FitSettings
from swintcn.training.batched_heads import group_candidates
from swintcn.training.burden import undone_unless_better
from swintcn.training.course import Fit
from swintcn.training.finetune import EndToEnd, HeldOutEvidence, untrained_network
from swintcn.training.heads import fit_heads, validation_labels
from swintcn.training.history import FitFacts, HeldOut
from swintcn.training.recipe import FinetuneRecipe, Recipe
from swintcn.training.resume import SavedState
from swintcn.training.scores import balanced_accuracy, balanced_loss, best_temperature
from swintcn.training.streams import LOADERS, streamed_examples
from swintcn.training.trainer import DivergedError, Regime, Trainer

SLICES_HELD = 24  # whose activations take about 3 GB in fp32


@dataclass(frozen=True)
class Finetuning:
    """What end-to-end training needs beyond a frozen fit."""

    weights: Path | None  # None to train from scratch
    split: InnerSplit
    recipe: FinetuneRecipe
    precision: str
    trunks: Mapping[str, Sequence[Path]]  # each scan's views, where only the last blocks train

    def identity(self) -> list[object]:
        groups = [*self.split.train, self.split.validation]
        scans = [[(scan.volume, scan.label) for scan in group] for group in groups]
        trunks = [self.trunks.get(scan.name) for group in groups for scan in group]
        return [scans, trunks, self.weights, self.recipe, self.precision]


@dataclass(frozen=True)
class FoldFit:
    model: FoldModel
    facts: FitFacts
    held_out: list[HeldOut]
    # The search's: the loss of the best epochs, kept or not, so that candidates never all tie.
    fitness: float


class FoldFitter:
    """The seed in `recipe` is this fold's own."""

    def __init__(
        self,
        prepared: Path | None,
        recipe: Recipe,
        device: torch.device,
        state_folder: Path,
        finetuning: Finetuning | None = None,
    ) -> None:
        self._facts: dict[str, Any]
        self._tensors, self._facts = load_tensors(prepared) if prepared else ({}, {"parts": None})
        self.encoder, self.seed = recipe.encoder, recipe.seed
        self.device, self.state_folder, self.finetuning = device, state_folder, finetuning
        data = prepared, finetuning and finetuning.identity()
        self._identity = content_key([data, self.encoder, self.seed, recipe.version])

    def key(self, settings: FitSettings) -> str:
        """Equal keys mean equal results."""
        return content_key([self._identity, settings])

    def fit(self, settings: FitSettings) -> FoldFit | None:
        """None if training diverged."""
        return dict(self.fit_many([settings]))[settings]

    def fit_many(
        self, candidates: Sequence[FitSettings]
    ) -> Iterator[tuple[FitSettings, FoldFit | None]]:
        """Each as soon as it is done. Heads that can do so train together."""
        splits = 1 if self.finetuning else len(self._facts["validation"])
        batched = group_candidates(candidates, splits, self.device)
        groups = [[candidate] for candidate in candidates] if self.finetuning else batched
        for group in groups:
            key = content_key(list(map(self.key, group)))
            states = (SavedState(self.state_folder / f"{key}-{n}.pt", key) for n in count())
            results: list[FoldFit | None] = [None]
            with suppress(DivergedError):
                if self.finetuning:
                    results = [self._fit_end_to_end(self.finetuning, group[0], states)]
                else:
                    results = self._fit_frozen(group, states)
            yield from zip(group, results, strict=True)
            for state in self.state_folder.glob(f"{key}-*.pt"):
                state.unlink()

    def _fit_frozen(
        self, group: list[FitSettings], states: Iterator[SavedState]
    ) -> list[FoldFit | None]:
        splits = len(names := self._facts["validation"])
        scans = [name for split in names for name in split]
        labels = validation_labels(self._tensors, splits)
        heads = fit_heads(self._tensors, splits, group, self.seed, self.device, states)
        return [
            self._result(settings, fitted, scans, labels) if fitted else None
            for settings, fitted in zip(group, heads, strict=True)
        ]

    def _fit_end_to_end(
        self, job: Finetuning, settings: FitSettings, states: Iterator[SavedState]
    ) -> FoldFit:
        """On the fold's own validation split alone: every further split would cost an encoder."""
        recipe, parts = job.recipe, self._facts["parts"]
        # On a CPU, larger micro-batches gain nothing and reading is no part of the time.
        is_cpu = self.device.type == "cpu"
        micro_batch, loaders = (1, 0) if is_cpu else (recipe.micro_batch, LOADERS)
        steadied = recipe.warmup_epochs, recipe.max_gradient_norm
        regime = Regime(micro_batch, recipe.encoder_rate, job.precision, *steadied, loaders)
        # A rate that suits a head on frozen embeddings would wreck pretrained weights.
        epochs = min(recipe.epochs, settings.epochs)
        own = replace(settings, learning_rate=recipe.learning_rate, epochs=epochs)
        shape, scans = (recipe.slices, SIDE, SIDE), job.split.validation
        train = streamed_examples(job.split.train, recipe.augmentation, job.trunks, parts)
        validation = streamed_examples([[scan] for scan in scans], None, job.trunks, parts)
        encoders, fitted = [], []
        for copy in range(self.encoder.copies):
            seed = seed_from(self.seed, copy)
            if job.weights:
                # From the fitted head: a random one would wreck the pretrained encoder.
                (start,) = fit_heads(self._tensors, 1, [settings], self.seed, self.device, states)
                if not start:
                    raise DivergedError
                ((member, _),) = start
                encoder = build_encoder(self.encoder, shape, load_tensors(job.weights)[0])
                trained = LastBlocks(encoder, recipe.blocks) if recipe.blocks else encoder
                held_out = HeldOutEvidence(**below("held_out", self._tensors))
                network = EndToEnd(trained, member, job.precision, held_out)
            else:
                torch.manual_seed(seed)
                classes = len(recipe.classes)
                network = untrained_network(self.encoder, shape, classes, settings, job.precision)
                encoder = network.encoder
            # A CPU out of memory kills the job, and leaves no chance to start recomputing.
            network.recomputes = is_cpu and recipe.slices > SLICES_HELD and not recipe.blocks
            trainer = Trainer(network, own if job.weights else settings, self.device, regime)
            fit = trainer.fit(train, validation, seed, next(states))
            if job.weights:
                (fit,) = undone_unless_better([fit], validation.labels.numpy())
            encoders.append(encoder.cpu())
            fitted.append((network.member, fit))
        whole = SideBySide(encoders) if encoders[1:] else encoders[0]
        names, labels = [scan.name for scan in scans], validation.labels.numpy()
        return self._result(settings, fitted, names, labels, whole.state_dict())

    def _result(
        self,
        settings: FitSettings,
        fitted: list[tuple[Member, Fit]],
        scans: Sequence[str],
        labels: np.ndarray,
        encoder_weights: Tensors | None = None,
    ) -> FoldFit:
        """`scans` are the validation subjects: of each member in turn, or shared by all."""
        members, fits = zip(*fitted, strict=True)
        are_shared = len(fits[0].logits) == len(scans)
        join: Callable[[list[np.ndarray]], Any] = (
            partial(np.mean, axis=0) if are_shared else np.concatenate
        )
        logits, best = join([fit.logits for fit in fits]), join([fit.best_logits for fit in fits])
        # Otherwise every subject trained all members but one, and none can say how sure their mean
        # is. The linear stage is calibrated as it is.
        has_trained = any(fit.kept or member.head.corrects for member, fit in fitted)
        temperature = best_temperature(logits, labels) if are_shared and has_trained else 1.0
        scores = balanced_loss(logits, labels), balanced_accuracy(logits, labels)
        curves, kept = [fit.curve for fit in fits], [fit.kept for fit in fits]
        adjustment = Adjustment.stored(self._tensors, self._facts)
        return FoldFit(
            FoldModel(members, temperature, self.encoder, encoder_weights, adjustment),
            FitFacts(*scores, settings, temperature, curves, kept),
            list(map(HeldOut, scans, labels.tolist(), (logits / temperature).tolist())),
            fitness=balanced_loss(best, labels),
        )
