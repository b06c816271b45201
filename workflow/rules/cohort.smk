rule review_scans:
    """Quality control: a row and a reason for every scan found. It stops if too many failed."""
    input:
        VOLUMES,
    output:
        scans=paths.REVIEWED_SCANS,
        without_scans=paths.WITHOUT_SCANS,
        demographics=paths.DEMOGRAPHICS,
        quality=paths.QUALITY,
        sheet=paths.REPORT_SHEET,
    log:
        "logs/review_scans.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=double_on_retry(2000),
        runtime=double_on_retry(15),
    params:
        **get_params(
            "review_scans",
            "quality_control",
            entries=study.get_entries("study"),
            without_scans=study.cohort.without_scans,
            classes=study.groups,
            limits=study.qc_limits(),
            max_failed=settings.qc.max_excluded_share,
            untracked={"source_paths": study.get_source_paths("study")},
        ),
    script:
        "../scripts/review_scans.py"


rule tabulate_scans:
    """The tables that name the user's files. No other job reads them."""
    input:
        scans=paths.REVIEWED_SCANS,
        anatomy=ANATOMY,
        without_scans=paths.WITHOUT_SCANS,
    output:
        scans=paths.SCANS,
        anatomy=paths.ANATOMY,
        labels=[] if study.cohort.state == "aligned" else paths.LABEL_NAMES,
        summary=paths.SUMMARY,
    log:
        "logs/tabulate_scans.log",
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        mem_mb=500,
    params:
        **get_params(
            "tabulate_scans",
            "export",
            source_paths=study.get_source_paths("study"),
            # Every target has this job, so a study that loses a result always starts a run.
            outline=[job_plan.models, study.folds, list(study.cohorts)],
        ),
    script:
        "../scripts/tabulate_scans.py"


rule make_folds:
    input:
        scans=get_trainable_scans,
    output:
        paths.FOLDS,
    log:
        "logs/make_folds.log",
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        mem_mb=500,
    params:
        **get_params("make_folds", "folds", folding=study.folding()),
    script:
        "../scripts/make_folds.py"
