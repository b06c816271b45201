PERMUTED = plan.permuting()


rule shuffle_labels:
    input:
        scans=paths.REVIEWED_SCANS,
        folds=paths.FOLDS,
    output:
        scans=paths.SHUFFLED_SCANS,
        folds=paths.SHUFFLED_FOLDS,
    log:
        "logs/shuffle_labels.log",
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        mem_mb=500,
    params:
        **get_params("shuffle_labels", "folds", seed=settings.seed),
    script:
        "../scripts/shuffle_labels.py"


use rule prepare_fold as prepare_shuffled_fold with:
    input:
        scans=paths.SHUFFLED_SCANS,
        folds=paths.SHUFFLED_FOLDS,
        embeddings=rules.prepare_fold.input.embeddings,
    output:
        paths.PREPARED_SHUFFLED,
    log:
        "logs/prepare_shuffled_fold/{encoder}-{fold}.log",
    params:
        **get_params(
            "prepare_shuffled_fold",
            "preparation",
            splitting=plan.inner_splitting,
            preparation=plan.adjusted_preparation(),
        ),


rule run_audit:
    input:
        volumes=VOLUMES,
        scans=paths.REVIEWED_SCANS,
        folds=paths.FOLDS,
        anatomy=ANATOMY,
        embeddings=get_embeddings(PERMUTED.encoder) if PERMUTED.encoder else [],
        shuffled=expand(paths.FOLD_PREDICTIONS, model=lineup.shuffled, fold=study.folds),
        demographics=expand(
            paths.FOLD_PREDICTIONS,
            model=["demographics"] * study.has_demographics,
            fold=study.folds,
        ),
    output:
        paths.AUDIT,
    log:
        "logs/run_audit.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=double_on_retry(3000),
        runtime=double_on_retry(30),
    params:
        **get_params("run_audit", "evaluation", scoring=study.scoring(), permuting=PERMUTED),
    script:
        "../scripts/run_audit.py"
