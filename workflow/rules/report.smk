rule write_report:
    input:
        **dict(rules.evaluate_models.output.items()),
        scans=paths.REVIEWED_SCANS,
        demographics=paths.DEMOGRAPHICS,
        quality=paths.QUALITY,
        sheet=paths.REPORT_SHEET,
        anatomy=ANATOMY,
        without_scans=paths.WITHOUT_SCANS,
        precision=paths.PRECISION if lineup.named_networks else [],
        maps=expand(paths.MAPS, model=lineup.explained),
        scenes=expand(paths.SCENES, model=lineup.explained),
        randomisation=expand(paths.RANDOMISATION, model=lineup.explained),
        deletion=expand(paths.DELETION, model=lineup.explained),
        deletion_figures=expand(paths.DELETION_FIGURE, model=lineup.explained),
        regions=rules.map_groups.output.regions,
        atlas=rules.map_groups.output.atlas,
        group_maps=paths.GROUP_MAPS,
        group_figure=paths.GROUP_FIGURE,
        group_scene=paths.GROUP_SCENE,
        map_checks=paths.MAP_CHECKS,
        audit=branch(is_audited, then=paths.AUDIT),
        external_scans=paths.EXTERNAL_REVIEWED_SCANS if EXTERNAL_RESULTS else [],
        external_metrics=EXTERNAL_RESULTS and paths.EXTERNAL_METRICS,
    output:
        page=paths.REPORT,
        figures=expand(
            paths.RESULT_FIGURE,
            figure=paths.REGRESSION_FIGURES if settings.target else paths.CLASS_FIGURES,
        ),
    log:
        "logs/write_report.log",
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        mem_mb=2000,
    params:
        **get_params("write_report", "report", study=report_facts(study)),
    script:
        "../scripts/write_report.py"


rule write_bundle:
    """What `swintcn predict` needs, in one directory."""
    input:
        weights=get_weights,
        precision=lambda wildcards: paths.PRECISION if lineup.network_of(wildcards.model) else [],
        volumes=VOLUMES,
        anatomy=ANATOMY,
        scans=paths.REVIEWED_SCANS,
        folds=paths.FOLDS,
        models=get_part_files(paths.FOLD_MODEL, lineup.network_of),
        typical=get_part_files(paths.TYPICAL, lineup.network_of),
        linear=get_part_files(paths.LINEAR_MODEL, lineup.linears_of),
        fusion=get_part_files(paths.FUSION, lambda model: model in lineup.fused and model),
    output:
        paths.BUNDLE,
    log:
        "logs/write_bundle/{model}.log",
    wildcard_constraints:
        model=match_any(job_plan.models["write_bundle"]),
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        mem_mb=2000,
    params:
        **get_params(
            "write_bundle",
            "export",
            facts=bind_model(bundle_facts, plan),
            template=settings.registration.template,
        ),
    script:
        "../scripts/write_bundle.py"


rule write_derivatives:
    """Copies of the volumes, tissue maps and the first network's maps, under BIDS names."""
    input:
        scans=paths.REVIEWED_SCANS,
        volumes=VOLUMES,
        anatomy=ANATOMY,
        listings=expand(LISTINGS, model=lineup.explained[:1]) if study.is_labelled else [],
    output:
        paths.DERIVATIVES,
    log:
        "logs/write_derivatives.log",
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        mem_mb=1000,
    params:
        **get_params(
            "write_derivatives",
            "export",
            space="MNI152NLin2009aSym" if study.measuring().is_in_mni else "study",
            cam=settings.explain.cam,
            version=__version__,
        ),
    script:
        "../scripts/write_derivatives.py"
