"""What tables, the report and bundles say about how a study was run. Data only."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from swintcn.settings import Limits, Measuring, Scaling, Spacing, State


@dataclass(frozen=True)
class ModelFacts:
    """A row of models.tsv. A model that is no network has only a description."""

    model: str
    description: str
    weights: str = ""
    training: str = ""
    optimiser: str = ""
    search: str = ""
    candidates: int | None = None
    parameters: int | None = None
    gflops: float | None = None
    start: str = ""  # of the head


@dataclass(frozen=True)
class ReportFacts:
    settings: Mapping[str, Any]  # to print, as a study file spells them
    state: State
    classes: list[str]
    groups: list[str]
    features: list[str]
    diagnostic: list[str]  # those of them that diagnoses are made by
    adjust_for: list[str]
    named: list[str]
    networks: list[str]
    fused: list[str]
    explained: list[str]
    experiments: list[str]
    without_atlas: str  # why there is no region table, or ""
    synthetic: bool
    versions: dict[str, str]


@dataclass(frozen=True)
class Preprocessing:
    state: State
    transform: str
    axis: str
    slices: int
    orientation: str | None
    spacing: Spacing | None
    qc: Limits
    grid: list[float]  # the volumes' affine
    template: str | None  # a file in the bundle
    scaling: Scaling
    measuring: Measuring | None  # None in a bundle from before anatomy was measured


@dataclass(frozen=True)
class BundleFacts:
    model: str
    description: str
    classes: list[str]
    folds: list[int]
    synthetic: bool
    # Which parts it has; with both, it is their fusion.
    network: bool
    linear: bool
    frozen: bool  # whether the folds' networks share an encoder
    preprocessing: Preprocessing
    columns: list[str] = field(default_factory=list, kw_only=True)  # that a new scan must come with
    cam: str = field(default="layercam", kw_only=True)
