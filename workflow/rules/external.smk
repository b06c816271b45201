# The external cohort passes through the same preprocessing and embedding rules, in its own batches.
EXTERNAL_RESULTS = []

if "external" in study.cohorts:
    EXTERNAL_RESULTS = [paths.EXTERNAL_METRICS, paths.EXTERNAL_SCANS, paths.EXTERNAL_ANATOMY]

    rule review_external:
        """Quality control, and a stop if any person is also in the study."""
        input:
            made=get_manifests(paths.VOLUMES, "external"),
            study_made=VOLUMES,
            study_scans=paths.REVIEWED_SCANS,
        output:
            scans=paths.EXTERNAL_REVIEWED_SCANS,
            sheet=paths.EXTERNAL_SHEET,
        log:
            "logs/review_external.log",
        conda:
            ENVIRONMENT
        resources:
            mem_mb=double_on_retry(2000),
            runtime=double_on_retry(15),
        params:
            **get_params(
                "review_external",
                "quality_control",
                entries=study.get_entries("external"),
                limits=study.qc_limits(),
                max_failed=settings.qc.max_excluded_share,
                untracked={"source_paths": study.get_source_paths("external")},
            ),
        script:
            "../scripts/review_external.py"

    use rule tabulate_scans as tabulate_external_scans with:
        input:
            scans=paths.EXTERNAL_REVIEWED_SCANS,
            anatomy=get_manifests(paths.MEASURED, "external"),
        output:
            scans=paths.EXTERNAL_SCANS,
            anatomy=paths.EXTERNAL_ANATOMY,
        log:
            "logs/tabulate_external_scans.log",
        params:
            **get_params(
                "tabulate_external_scans",
                "export",
                source_paths=study.get_source_paths("external"),
            ),

    rule predict_external:
        input:
            unpack(partial(get_network_inputs, cohort="external")),
            external=paths.EXTERNAL_REVIEWED_SCANS,
            model=paths.FOLD_MODEL,
        output:
            paths.EXTERNAL_FOLD_PREDICTIONS,
        log:
            "logs/predict_external/{model}-{fold}.log",
        wildcard_constraints:
            model=match_any(job_plan.models["predict_external"]),
        conda:
            ENVIRONMENT
        threads: get_fit_threads("train")
        resources:
            gpu=get_own_encoder_gpu_count,
            mem_mb=double_on_retry(3000),
            runtime=double_on_retry(60),
        params:
            **get_params(
                "predict_external",
                "training",
                classes=study.classes,
                slices=settings.volume.slices,
            ),
        script:
            "../scripts/predict_external.py"

    rule predict_external_linear:
        input:
            unpack(partial(get_linear_inputs, cohort="external")),
            external=paths.EXTERNAL_REVIEWED_SCANS,
            models=expand_folds(paths.LINEAR_MODEL),
        output:
            expand_folds(paths.EXTERNAL_FOLD_PREDICTIONS),
        log:
            "logs/predict_external_linear/{model}.log",
        wildcard_constraints:
            model=match_any(job_plan.models["predict_external_linear"]),
        conda:
            ENVIRONMENT
        resources:
            mem_mb=double_on_retry(1000),
            runtime=double_on_retry(30),
        params:
            **get_params(
                "predict_external_linear", "linear", classes=study.classes, folds=study.folds
            ),
        script:
            "../scripts/predict_external_linear.py"

    rule predict_external_fusion:
        input:
            predictions=get_part_files(paths.EXTERNAL_FOLD_PREDICTIONS),
            weights=expand_folds(paths.FUSION),
        output:
            expand_folds(paths.EXTERNAL_FOLD_PREDICTIONS),
        log:
            "logs/predict_external_fusion/{model}.log",
        wildcard_constraints:
            model=match_any(job_plan.models["predict_external_fusion"]),
        localrule: True
        conda:
            ENVIRONMENT
        resources:
            mem_mb=500,
        params:
            **get_params("predict_external_fusion", "linear"),
        script:
            "../scripts/predict_external_fusion.py"

    rule evaluate_external:
        input:
            scans=paths.EXTERNAL_REVIEWED_SCANS,
            predictions=expand(
                paths.EXTERNAL_FOLD_PREDICTIONS, model=lineup.named, fold=study.folds
            ),
            held_out=expand(paths.HELD_OUT, model=lineup.named, fold=study.folds),
        output:
            predictions=paths.EXTERNAL_PREDICTIONS,
            metrics=paths.EXTERNAL_METRICS,
        log:
            "logs/evaluate_external.log",
        localrule: True
        conda:
            ENVIRONMENT
        resources:
            mem_mb=2000,
        params:
            **get_params("evaluate_external", "evaluation", scoring=study.scoring()),
        script:
            "../scripts/evaluate_external.py"
