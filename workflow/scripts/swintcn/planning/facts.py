"""Gathering what tables, the report and bundles say about how a study was run."""

import re
from pathlib import Path
from typing import Any

from swintcn import __version__
from swintcn.cohort.entry import HEAD_SIZE
from swintcn.cohort.variables import is_diagnostic
from swintcn.facts import BundleFacts, ModelFacts, Preprocessing, ReportFacts
from swintcn.planning.config import PATH_KEYS
from swintcn.planning.study import Study
from swintcn.planning.training_plan import TrainingPlan

# These only say where and how the jobs ran.
UNREPORTED = {"outdir", "max_removed_share", "device", "candidates_per_job"}
LIBRARIES = (
    "snakemake",
    "torch",
    "timm",
    "antspyx",
    "deepbet",
    "picsl-greedy",
    "monai",
    "scikit-learn",
)


def report_facts(study: Study) -> ReportFacts:
    lineup = study.lineup
    return ReportFacts(
        settings=_to_send_on(study.spelt),
        state=study.cohort.state,
        classes=study.classes,
        groups=study.groups,
        features=study.cohort.features,
        diagnostic=list(filter(is_diagnostic, study.cohort.features)),
        adjust_for=study.cohort.adjust_for,
        named=lineup.named,
        networks=lineup.named_networks,
        fused=[name for name in lineup.named if name in lineup.fused],
        explained=lineup.explained,
        experiments=list(lineup.experiments),
        without_atlas=without_atlas(study),
        synthetic=study.is_demo,
        versions={"swintcn": __version__}
        | {n: study.versions.get_library_version(n) for n in LIBRARIES},
    )


def _to_send_on(value: Any, key: str = "") -> Any:
    """Settings for a page that leaves the machine: files by their names alone, and no sessions,
    which are often dates."""
    if isinstance(value, dict):
        return {
            name: _to_send_on(own, name) for name, own in value.items() if name not in UNREPORTED
        }
    if key in ("include", "exclude"):
        return [re.sub("/.*", "/(one session)", scan) for scan in value]
    if isinstance(value, list):
        return [_to_send_on(item, key) for item in value]
    return Path(value).name if key in PATH_KEYS and isinstance(value, str) else value


def without_atlas(study: Study) -> str:
    """Why the volumes are not known to be in the atlas's space, or ""."""
    registration = study.config.registration
    if study.config.explain.atlas:
        return ""
    if study.cohort.state == "aligned":
        return "the scans were supplied aligned, to a grid that need not be MNI space"
    if registration.template:
        return "the study has its own template, which need not be in MNI space"
    rigid = registration.transform == "rigid"
    return "rigid registration does not fit a brain to the size of the atlas" if rigid else ""


def model_facts(model: str, plan: TrainingPlan) -> ModelFacts:
    """What stands beside a model's scores: its weights, training and tuning budget."""
    description = plan.study.lineup.rows[model].description
    if model not in plan.networks:
        return ModelFacts(model, description)
    setup, search = plan.networks[model], plan.config.search
    pretrained, searched = setup.encoder.pretrained, setup.method != "none"
    tuned = "fine-tuned" if plan.finetunes(model, "train") else "frozen"
    if plan.trains_last_blocks(model, "train"):
        tuned += f" in its last {plan.config.finetune.blocks} block(s)"
    # A loss first steers a proposal when the second generation breeds from the first's survivors.
    evolves = setup.method != "de" or search.generations > 1
    weights = f"timm/{setup.encoder.options['timm_name']}" if pretrained else "none"
    if pretrained and (other := plan.config.train.start_from):
        weights += f" from the bundle {other.name}"
    return ModelFacts(
        model,
        description,
        weights=weights,
        training=tuned if pretrained else "from scratch",
        optimiser="" if setup.is_linear else setup.settings.optimiser,
        search=setup.method if evolves else "random",
        start="linear stage" if pretrained and setup.settings.linear_start else "random",
        candidates=search.population * (search.generations + 1) * searched,
    )


def bundle_facts(model: str, plan: TrainingPlan) -> BundleFacts:
    study, config = plan.study, plan.config
    source = study.cohort.sources[study.cohort.wanted[0].name]
    preprocessing = Preprocessing(
        state=study.cohort.state,
        transform=config.registration.transform,
        axis=config.volume.axis,
        slices=config.volume.slices,
        orientation=source.orientation,
        spacing=source.spacing,
        qc=study.qc_limits(),
        # Known only when the bundle is written.
        grid=[],
        template=None,
        scaling="white_matter",
        measuring=study.measuring(),
    )
    network = study.lineup.network_of(model)
    return BundleFacts(
        model,
        description=study.lineup.rows[model].description,
        classes=study.classes,
        folds=study.folds,
        synthetic=study.is_demo,
        network=network is not None,
        linear=bool(study.lineup.linears_of(model)),
        frozen=network is not None and not plan.finetunes(network, "train"),
        preprocessing=preprocessing,
        cam=config.explain.cam,
        columns=[
            n
            for n in dict.fromkeys([*plan.columns(model), *plan.adjust_for(model)])
            if n != HEAD_SIZE
        ],
    )
