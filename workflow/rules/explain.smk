# The maps themselves are written beside these rules' outputs: see `record_job`.
LISTINGS = [*expand_folds(paths.GRADCAM_LISTING), paths.IG_LISTING]
HAS_REGIONS = bool(lineup.explained) and not without_atlas(study)


rule map_gradcam:
    """Every test subject of a fold."""
    input:
        unpack(get_network_inputs),
        model=paths.FOLD_MODEL,
    output:
        listing=paths.GRADCAM_LISTING,
        typical=paths.TYPICAL,
    log:
        "logs/map_gradcam/{model}-{fold}.log",
    wildcard_constraints:
        model=match_any(job_plan.models["map_gradcam"]),
    conda:
        ENVIRONMENT
    threads: get_fit_threads("train")
    resources:
        gpu=get_own_encoder_gpu_count,
        mem_mb=double_on_retry(3000),
        runtime=double_on_retry(60),
    params:
        **get_params(
            "map_gradcam",
            "attribution",
            classes=study.classes,
            slices=settings.volume.slices,
            cam=settings.explain.cam,
        ),
    script:
        "../scripts/map_gradcam.py"


rule map_integrated_gradients:
    """A few test subjects of each class, then randomised weights and deletion on one of each."""
    input:
        unpack(get_network_inputs),
        models=expand_folds(paths.FOLD_MODEL),
        typical=expand_folds(paths.TYPICAL),
        gradcams=expand_folds(paths.GRADCAM_LISTING),
    output:
        listing=paths.IG_LISTING,
        randomisation=paths.RANDOMISATION,
        deletion=paths.DELETION,
        figure=paths.DELETION_FIGURE,
    log:
        "logs/map_integrated_gradients/{model}.log",
    wildcard_constraints:
        model=match_any(job_plan.models["map_integrated_gradients"]),
    conda:
        ENVIRONMENT
    threads: get_encoder_threads
    resources:
        gpu=get_gpu_count,
        mem_mb=double_on_retry(4000),
        runtime=double_on_retry(180),
    params:
        **get_params(
            "map_integrated_gradients",
            "attribution",
            classes=study.classes,
            groups=study.groups,
            folds=study.folds,
            slices=settings.volume.slices,
            subjects_per_class=settings.explain.subjects_per_class,
            steps=settings.explain.steps,
            cam=settings.explain.cam,
            synthetic=study.is_demo,
        ),
    script:
        "../scripts/map_integrated_gradients.py"


rule summarise_maps:
    input:
        LISTINGS,
    output:
        table=paths.MAPS,
        scenes=paths.SCENES,
    log:
        "logs/summarise_maps/{model}.log",
    wildcard_constraints:
        model=match_any(job_plan.models["summarise_maps"]),
    conda:
        ENVIRONMENT
    resources:
        mem_mb=double_on_retry(2000),
        runtime=double_on_retry(30),
    params:
        **get_params("summarise_maps", "group_maps", classes=study.groups, synthetic=study.is_demo),
    script:
        "../scripts/summarise_maps.py"


rule map_groups:
    """Where the groups differ, what goes with each model's output, and all maps by region."""
    input:
        scans=paths.REVIEWED_SCANS,
        volumes=VOLUMES,
        anatomy=ANATOMY,
        predictions=expand(paths.FOLD_PREDICTIONS, model=lineup.named, fold=study.folds),
        listings=[path for model in lineup.explained for path in expand(LISTINGS, model=model)],
    output:
        table=paths.GROUP_MAPS,
        figure=paths.GROUP_FIGURE,
        checks=paths.MAP_CHECKS,
        scene=paths.GROUP_SCENE,
        regions=paths.REGIONS if HAS_REGIONS else [],
        atlas=paths.VIEWER_ATLAS if HAS_REGIONS else [],
    log:
        "logs/map_groups.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=double_on_retry(3000),
        runtime=double_on_retry(120),
    params:
        **get_params(
            "map_groups",
            "group_maps",
            classes=study.classes,
            patterns=lineup.patterns(),
            explained=lineup.explained,
            adjust_for=study.cohort.adjust_for,
            atlas=study.atlas() if HAS_REGIONS else None,
            seed=settings.seed,
            data=study.scoring().data,
        ),
    script:
        "../scripts/map_groups.py"
