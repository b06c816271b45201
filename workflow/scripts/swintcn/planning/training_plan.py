"""The recipes and sizes of the training and search jobs."""

from dataclasses import replace

from swintcn.cohort.roles import InnerSplitting
from swintcn.errors import StudyError
from swintcn.planning.lineup import SEARCHABLE, patterns_within
from swintcn.planning.study import Study
from swintcn.records import values_of
from swintcn.search.trials import SearchRecipe
from swintcn.settings import COLUMNS
from swintcn.training.recipe import Augmentation, FinetuneRecipe, Permuting, Preparation, Recipe


class TrainingPlan:
    """`stage` is "search" for the candidates' fits and "train" for the final ones."""

    def __init__(self, study: Study) -> None:
        self.study, self.config, self.networks = study, study.config, study.lineup.networks
        config, width = self.config, self.config.head.width
        self.inner_splitting = InnerSplitting(study.classes, config.search.inner_folds, config.seed)
        self.preparation = Preparation(width, patterns_within(width), config.train.smote)
        adjusted = filter(study.lineup.is_adjusted, self.networks)
        if tuned := [model for model in adjusted if self.finetunes(model, "train")]:
            raise StudyError(
                f"adjust_for needs a frozen, pretrained encoder, but {tuned[0]} trains its own, "
                "which could learn back what was removed."
            )
        self._recipes = {
            (model, stage): self._describe_fit(model, stage)
            for model in self.networks
            for stage in ("search", "train")
        }

    def adjust_for(self, model: str) -> tuple[str, ...]:
        return tuple(self.study.cohort.adjust_for) if self.study.lineup.is_adjusted(model) else ()

    def adjusted_preparation(self) -> Preparation:
        return replace(self.preparation, adjust_for=tuple(self.study.cohort.adjust_for))

    def columns(self, model: str) -> list[str]:
        """The table's columns that a model reads as inputs."""
        rows = (self.study.lineup.linear[name] for name in self.study.lineup.linears_of(model))
        return self.study.cohort.features if any(COLUMNS in row.features for row in rows) else []

    def permuting(self) -> Permuting:
        """Of the first model. For one that trains from scratch, voxels stand in."""
        lineup, model = self.study.lineup, self.study.lineup.named[0]
        setup = self.networks.get(lineup.network_of(model) or "")
        encoder = setup.encoder_name if setup and setup.encoder.pretrained else None
        kinds = tuple(k for name in lineup.linears_of(model) for k in lineup.linear[name].features)
        inputs = tuple(self.columns(model)), self.adjust_for(model)
        kinds = kinds or (() if encoder else ("voxels",))
        return Permuting(encoder, kinds, *inputs, self.config.metrics.permutations)

    def recipe(self, model: str, stage: str) -> Recipe:
        return self._recipes[model, stage]

    def finetunes(self, model: str, stage: str) -> bool:
        section = self.config.search if stage == "search" else self.config.train
        setup = self.networks[model]
        return (
            section.encoder == "finetune" and not setup.is_linear
        ) or not setup.encoder.pretrained

    def trains_last_blocks(self, model: str, stage: str) -> bool:
        """From cached tokens. Only a pretrained Swin can be cut so; other encoders train whole."""
        encoder = self.networks[model].encoder
        is_swin = encoder.pretrained and encoder.options["timm_name"].startswith("swin_")
        return bool(self.config.finetune.blocks) and is_swin and self.finetunes(model, stage)

    def augmentation(self) -> Augmentation:
        return Augmentation(self.config.train.flips, self.config.volume.axis)

    def _describe_fit(self, model: str, stage: str) -> Recipe:
        config, setup, finetune = self.config, self.networks[model], None
        if self.finetunes(model, stage):
            blocks = config.finetune.blocks if self.trains_last_blocks(model, stage) else None
            finetune = FinetuneRecipe(
                **values_of(replace(config.finetune, blocks=blocks)),
                augmentation=self.augmentation(),
                slices=config.volume.slices,
                classes=self.study.classes,
            )
        version = self.study.versions.get_stage_version("training")
        return Recipe(setup.encoder, setup.settings, finetune, config.seed, version)

    def fit_memory(self, model: str, stage: str) -> int:
        return 8000 if self.finetunes(model, stage) else 3000

    def fit_minutes(self, model: str, stage: str) -> int:
        """Not raised on a retry, which resumes where the last attempt stopped."""
        search = self.config.search
        fits = self.get_pack_size(model) if stage == "search" else 1
        return 720 if self.finetunes(model, stage) else 10 + fits * search.inner_folds

    def search_recipe(self, model: str) -> SearchRecipe:
        setup, search = self.networks[model], self.config.search
        start = {name: getattr(setup.settings, name) for name in SEARCHABLE}
        recipe = SearchRecipe(setup.method, setup.space, start, search.population, self.config.seed)
        if setup.method == "de":
            return replace(recipe, mutation=search.mutation, crossover=search.crossover)
        return recipe

    def get_pack_size(self, model: str) -> int:
        """Return how many candidates of a generation one job fits."""
        search = self.config.search
        if search.candidates_per_job == "auto":
            return 1 if self.finetunes(model, "search") else search.population
        return min(search.candidates_per_job, search.population)

    def get_packs(self, model: str) -> list[str]:
        """Return the first and last candidate of each job in a generation, such as "0-3"."""
        total, size = self.config.search.population, self.get_pack_size(model)
        return [f"{first}-{min(first + size, total) - 1}" for first in range(0, total, size)]

    def prefers_gpu(self, model: str, stage: str) -> bool:
        return self.finetunes(model, stage) or self.config.device == "cuda"

    def generations(self, model: str) -> range:
        is_searched = self.networks[model].method != "none"
        return range((self.config.search.generations + 1) * is_searched)
