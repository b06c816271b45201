"""What decides a fit or an embedding, as the rules hand it to a job. Light enough for planning."""

from dataclasses import dataclass

from swintcn.settings import EncoderSpec, Finetune, FitSettings


@dataclass(frozen=True)
class Augmentation:
    flips: bool
    axis: str


@dataclass(frozen=True)
class Preparation:
    width: int
    patterns: int  # of that width
    smote: bool
    adjust_for: tuple[str, ...] = ()


@dataclass(frozen=True)
class FinetuneRecipe(Finetune):
    augmentation: Augmentation
    slices: int
    classes: list[str]


@dataclass(frozen=True)
class Recipe:
    """The hardware, the packing and the number of generations are left out, so that changing them
    repeats nothing."""

    encoder: EncoderSpec
    settings: FitSettings
    finetune: FinetuneRecipe | None  # None while the encoder is frozen
    seed: int
    version: str  # of the code and libraries


@dataclass(frozen=True)
class Permuting:
    """The linear stage that the audit refits: on an encoder's embeddings, and on these kinds."""

    encoder: str | None
    kinds: tuple[str, ...]
    columns: tuple[str, ...]
    adjust_for: tuple[str, ...]
    times: int
