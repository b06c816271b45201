"""From a fitting job's files and recipe to its fitter, and the fold's final model."""

from dataclasses import dataclass, replace
from pathlib import Path

from swintcn.atomic import PathLike
from swintcn.cache import cached
from swintcn.cohort.roles import FoldSubjects
from swintcn.errors import StudyError
from swintcn.keys import seed_from
from swintcn.scan_cache import read_views
from swintcn.settings import FitSettings
from swintcn.training.devices import claim_device, read_precision
from swintcn.training.fold_fit import Finetuning, FoldFitter
from swintcn.training.history import FitFacts, HeldOut
from swintcn.training.recipe import Recipe


@dataclass(frozen=True)
class FitFiles:
    prepared: Path | None  # None for an encoder without pretrained weights
    # The rest serve only an encoder that trains.
    scans: Path | None
    folds: Path | None
    precision: Path | None
    weights: Path | None
    trunks: list[Path]  # manifests, where only the last blocks train


@dataclass(frozen=True)
class FinalFit:
    model: Path
    facts: FitFacts
    held_out: list[HeldOut]


def open_fitter(
    files: FitFiles, recipe: Recipe, fold: int, device: str, state_directory: PathLike
) -> FoldFitter:
    """`state_directory` outlives the job."""
    seed, finetuning = seed_from(recipe.seed, fold), None
    if recipe.finetune:
        assert files.scans and files.folds and files.precision
        subjects = FoldSubjects(files.scans, files.folds, fold, recipe.finetune.classes)
        split, precision = subjects.inner_splits(1, seed)[0], read_precision(files.precision)
        trunks = read_views(files.trunks)
        finetuning = Finetuning(files.weights, split, recipe.finetune, precision, trunks)
    own = replace(recipe, seed=seed)
    return FoldFitter(files.prepared, own, claim_device(device), Path(state_directory), finetuning)


def final_fit(fitter: FoldFitter, settings: FitSettings, fold: int) -> FinalFit:
    """Cached, so that a model dropped from the study and named again is not trained twice."""
    path = fitter.state_folder / "final.safetensors"

    def make() -> FinalFit:
        fit = fitter.fit(settings)
        if fit is None:
            raise StudyError(f"Training diverged in fold {fold}. Lower the learning rate.")
        fit.model.save(path)
        return FinalFit(path, fit.facts, fit.held_out)

    return cached(path.with_suffix(".json"), fitter.key(settings), FinalFit, make).result
