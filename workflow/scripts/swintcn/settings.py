"""A study's settings, section by section as in config/config.yaml."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

State = Literal["raw", "stripped", "aligned"]
# What sets a volume's brightness. Bundles of formats 1 and 2 were trained on the second.
Scaling = Literal["white_matter", "brightest"]
Spacing = tuple[float, float, float]
COLUMNS = "columns"  # the model, and the kind of features, that reads the study's `features`


@dataclass(frozen=True)
class Data:
    scans: str
    participants: list[Path]  # tables, or folders of them
    columns: dict[str, str]
    window_days: float
    folds: Path | None
    min_age: float | None
    ignore_diagnoses: list[str | float]
    state: State
    orientation: str | None
    spacing: Spacing | None


@dataclass(frozen=True)
class Origin:
    """A further cohort: to train on, or external."""

    scans: str
    name: str = ""
    participants: list[Path] = field(default_factory=list)
    columns: dict[str, str] = field(default_factory=dict)
    state: State | None = None
    orientation: str | None = None
    spacing: Spacing | None = None
    exclude: list[str] = field(default_factory=list)
    shared_ids: bool = True


@dataclass(frozen=True)
class Conversion:
    start: str  # `from` in a study file
    end: str  # `to`
    horizon_years: float


@dataclass(frozen=True)
class Diagnosis:
    name: str
    cdr: list[float] = field(default_factory=list)
    diagnoses: list[str | int | float] = field(default_factory=list)


@dataclass(frozen=True)
class Registration:
    transform: str
    template: Path | None


@dataclass(frozen=True)
class Slicing:
    axis: str
    slices: int


@dataclass(frozen=True)
class Measuring:
    """What the anatomy of a scan depends on."""

    is_in_mni: bool  # whether a brain's placement is its affine fit to the default template
    axis: str | None  # of the slices of aligned data


@dataclass(frozen=True)
class Limits:
    """What a scan must meet to be used; None is no limit."""

    min_dice: float | None = None
    min_correlation: float | None = None
    min_coverage: float | None = None
    brain_ml: tuple[float, float] | None = None
    max_motion: float | None = None
    min_contrast: float | None = None


@dataclass(frozen=True, kw_only=True)
class Qc(Limits):
    max_excluded_share: float
    include: list[str]
    exclude: list[str]


@dataclass(frozen=True)
class CustomModel:
    name: str
    base: str = "swin_tcn"
    encoder: str | None = None
    head: str | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Sweep:
    setting: str
    values: list[Any]
    model: str = "swin_tcn"


@dataclass(frozen=True)
class Comparison:
    """A row of an experiment, and the model that it is tested against."""

    label: str
    model: str
    control: str


@dataclass(frozen=True)
class Schedule:
    """What the trainer needs."""

    optimiser: str
    epochs: int
    patience: int
    decay_every: int
    decay_factor: float
    learning_rate: float
    batch_size: int
    weight_decay: float


@dataclass(frozen=True)
class Train(Schedule):
    encoder: str
    weights: Path | None
    start_from: Path | None
    precision: str
    views: int
    flips: bool
    smote: bool
    kernel: int
    dilation: int
    dropout: float


@dataclass(frozen=True)
class HeadShape:
    width: int
    key_slice_share: float
    min_key_slices: int
    max_key_slices: int
    linear_start: bool = field(default=True, kw_only=True)


@dataclass(frozen=True)
class HeadSettings(HeadShape):
    """All that builds a head. A fold's file stores these."""

    head: str
    dropout: float
    kernel: int
    dilation: int
    channel_attention: bool = True
    slice_attention: bool = True
    key_slices: bool = True
    tcn: bool = True
    patterns: int = 0  # how many of the last of its `width` inputs are focal patterns


@dataclass(frozen=True)
class FitSettings(HeadSettings, Schedule):
    """One candidate: any of these can be changed by name, by a search, a sweep or a model's row."""


@dataclass(frozen=True)
class EncoderSpec:
    kind: str  # a key of `models.encoders.KINDS`
    pretrained: bool
    options: Mapping[str, Any] = field(default_factory=dict)  # the arguments of that class
    copies: int = 1  # of an ensemble


@dataclass(frozen=True)
class Finetune:
    blocks: int | None  # None for the whole encoder
    learning_rate: float
    encoder_rate: float
    epochs: int
    warmup_epochs: float
    max_gradient_norm: float
    micro_batch: int


@dataclass(frozen=True)
class Range:
    name: str
    low: float
    high: float
    log: bool = False


@dataclass(frozen=True)
class Choices:
    name: str
    choices: list[float]


Axis = Range | Choices


@dataclass(frozen=True)
class Search:
    method: str
    population: int
    generations: int
    candidates_per_job: int | Literal["auto"]
    inner_folds: int
    encoder: str
    mutation: float
    crossover: float
    space: list[Axis]


@dataclass(frozen=True)
class Metrics:
    bootstrap: int
    sensitivity: float | None
    prevalence: float
    permutations: int


@dataclass(frozen=True)
class Scoring:
    classes: list[str]  # or, for regression, the target's name alone
    resamples: int
    seed: int
    data: str  # "synthetic" or "study", which every row of scores repeats
    sensitivity: float | None = None  # that the operating point must reach; None for Youden's
    prevalence: float = 0.1


@dataclass(frozen=True)
class Explain:
    cam: str
    subjects_per_class: int
    steps: int
    atlas: str | None  # a file, or "mni"
    atlas_labels: Path | None
    target_regions: list[str]


@dataclass(frozen=True)
class AtlasChoice:
    # Both None for the default atlas.
    image: Path | None
    labels: Path | None
    target_regions: list[str]


@dataclass(frozen=True)
class Demo:
    subjects_per_class: int


@dataclass(frozen=True)
class Config:
    outdir: Path
    max_removed_share: float
    seed: int
    folds: int | Literal["site"]
    repeats: int
    device: str
    data: Data
    cohorts: list[Origin]
    external: list[Origin]
    holdout: float
    task: str
    target: str | None
    features: list[str]
    adjust_for: list[str]
    conversion: Conversion
    classes: list[Diagnosis]
    registration: Registration
    volume: Slicing
    qc: Qc
    models: list[str] | None
    custom_models: list[CustomModel]
    experiments: list[str]
    sweeps: list[Sweep]
    train: Train
    head: HeadShape
    finetune: Finetune
    search: Search
    metrics: Metrics
    explain: Explain
    demo: Demo
