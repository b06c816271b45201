"""A study's report.html, and the figures that only it needs."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from swintcn.cohort import accounting
from swintcn.cohort.column_summary import find_feature_gaps
from swintcn.cohort.entry import ScanRow, read_scans
from swintcn.cohort.people import in_use
from swintcn.evaluation.names import headlines, metric_names
from swintcn.evaluation.pooling import FROM, one_per_person, read_predictions
from swintcn.evaluation.verdicts import audit_rows, cautions
from swintcn.explain.listing import CAM_NAMES, METHODS
from swintcn.explain.regions import EVERYONE, TARGET
from swintcn.explain.verdicts import Verdict, group_verdicts, map_verdicts
from swintcn.facts import ReportFacts
from swintcn.files import read_json, read_tsv, write_text
from swintcn.frames import read_frame
from swintcn.records import read_lists, read_record, values_of
from swintcn.report.anatomy_section import VolumesByClass
from swintcn.report.figures import save_figure
from swintcn.report.flow import flow_figure, flow_steps
from swintcn.report.markup import render
from swintcn.report.result_figures import FIGURES
from swintcn.report.viewer import Regions, Scene, viewer_data
from swintcn.scan_cache import read_successes
from swintcn.scans import Anatomy

STRONGEST_REGIONS = 10
# A ratio in a smaller share of the brain than this is mostly noise.
SMALLEST_REGION = 0.001
NO_REGION = "unknown|unlabelled|undetermined|vessel|hypointens"
# The templates print tables as they are stored, as rows of text.
Rows = list[dict[Hashable, Any]]


@dataclass(frozen=True)
class ReportFiles:
    scans: Path
    without_scans: Path
    demographics: Path
    quality: Path
    sheet: Path
    anatomy: list[Path]  # manifests
    confounds: Path
    predictions: Path
    metrics: Path
    by_fold: Path
    by_class: Path
    by_group: Path
    models: Path
    precision: Path | None
    size_figure: Path | None
    regions: Path | None
    atlas: Path | None
    group_maps: Path
    group_figure: Path
    group_scene: Path
    map_checks: Path
    audit: Path | None
    external_scans: Path | None
    external_metrics: Path | None
    # For each experiment.
    experiment_tables: list[Path]
    experiment_figures: list[Path]
    # For each named network.
    chosen: list[Path]
    convergence: list[Path]
    curves: list[Path]
    # For each explained model.
    maps: list[Path]
    scenes: list[Path]
    randomisation: list[Path]
    deletion: list[Path]
    deletion_figures: list[Path]


def write_report(
    page: Path, figures: Sequence[Path], files: ReportFiles, study: ReportFacts
) -> None:
    """Each of `figures` is named after what it shows."""
    scans = read_scans(files.scans)
    scored = one_per_person(read_predictions(files.predictions, study.classes), scans)
    named = scored[scored["model"].isin(study.named)]
    anatomy = VolumesByClass(scans, read_successes(files.anatomy, Anatomy), study.groups)
    drawers = {name: partial(draw, named, study.classes) for name, draw in FIGURES.items()}
    drawers["anatomy"] = partial(anatomy.figure)
    drawers["flow"] = partial(flow_figure, flow_steps(scans, set(named["subject"]), study.groups))
    for path in figures:
        save_figure(drawers[path.stem](), path, study.synthetic)
    scenes = read_lists(files.scenes[:1], list[Scene])
    audit = read_frame(files.audit) if files.audit else None
    external: dict[str, list[ScanRow]] = {}
    for scan in read_scans(files.external_scans) if files.external_scans else []:
        external.setdefault(scan.cohort, []).append(scan)
    inputs = study.features + study.adjust_for
    text = render(
        "report",
        **values_of(study),
        files=files,
        figures={path.stem: path for path in figures},
        table=read_tsv,
        methods=METHODS,
        headlines=headlines(study.classes),
        metric_names=metric_names(study.classes),
        cautions=cautions(
            read_frame(files.confounds), read_frame(files.metrics), study.classes, audit
        ),
        cohort=_cohort(scans, scans, inputs),
        anatomy=anatomy,
        external={name: _cohort(own, scans, inputs) for name, own in external.items()},
        scores=lambda path, *by: _scores(read_frame(path), study.named, by),
        models={row["model"]: row for row in read_tsv(files.models)},
        loss_gaps=[read_frame(path, ["loss_gap"])["loss_gap"].mean() for path in files.chosen],
        audit=[] if audit is None else audit_rows(audit).to_dict("records"),
        verdicts=dict(zip(study.explained, _verdicts(files, study.explained), strict=True)),
        cam=CAM_NAMES[study.settings["explain"]["cam"]],
        contributions={name: _contributions(named[named["model"] == name]) for name in study.fused},
        viewer=viewer_data(
            [*scenes, read_record(files.group_scene, Scene)],
            read_record(files.atlas, Regions) if files.atlas else None,
        ),
        regions=files.regions and _regions(files.regions, study.explained[0]),
        precision=files.precision and read_json(files.precision)["precision"],
        config_text=yaml.safe_dump(
            study.settings, sort_keys=False, default_flow_style=None, allow_unicode=True
        ),
    )
    write_text(page, text)


def _verdicts(files: ReportFiles, models: Sequence[str]) -> list[list[Verdict]]:
    checks = read_frame(files.map_checks)
    own = zip(models, files.maps, files.randomisation, files.deletion, strict=True)
    return [
        [*group_verdicts(checks[checks["model"] == model]), *map_verdicts(*map(read_frame, tables))]
        for model, *tables in own
    ]


def _contributions(predictions: pd.DataFrame) -> dict[str, float]:
    """Each part's share of how a fused model's contrast varies between test subjects."""
    added = predictions.filter(regex=f"^{FROM}").replace("", "nan").astype(float).dropna(axis=1)
    shares = added.cov().sum() / max(added.sum(axis=1).var(), 1e-12)
    return {str(name).removeprefix(FROM): share for name, share in shares.items()}


def _cohort(
    scans: Sequence[ScanRow], trained: Sequence[ScanRow], inputs: Sequence[str]
) -> dict[str, object]:
    sites = {scan.site for scan in in_use(trained)} - {""}
    return {
        "at_new_sites": sum(scan.site not in sites for scan in in_use(scans)),
        "found": len(scans),
        "used": len(in_use(scans)),
        # By subject alone, because a session is often named by its date.
        "causes": accounting.exclusions_by_cause(scans, lambda scan: scan.subject),
        "failures": accounting.failures_by_class(scans),
        "copies": accounting.copies(scans),
        "subject_count": len({scan.subject for scan in in_use(scans)}),
        "feature_gaps": find_feature_gaps(scans, inputs),
    }


def _scores(table: pd.DataFrame, models: Sequence[str], by: Sequence[str]) -> Rows:
    """For each of the models, or each of its groups, the row of each metric by name."""
    groups = table[table["model"].isin(models)].groupby(["model", *by], sort=False)
    return [rows.set_index("metric").to_dict("index") for _, rows in groups]


def _regions(path: Path, model: str) -> dict[str, Rows]:
    table = read_frame(path)
    everyone = table[table["diagnosis"] == EVERYONE]
    is_target = everyone["region"] == TARGET
    own = everyone[~is_target & (everyone["model"] == model) & (everyone["method"] == "gradcam")]
    own = own[pd.to_numeric(own["chance"]) >= SMALLEST_REGION]
    own = own[~own["region"].str.contains(NO_REGION, case=False)]
    ratio = pd.to_numeric(own["inside_outside_ratio"]).fillna(0)
    strongest = own.loc[ratio.nlargest(STRONGEST_REGIONS).index]
    return {
        "target": everyone[is_target].to_dict("records"),
        "strongest": strongest.to_dict("records"),
    }
