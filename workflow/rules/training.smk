# Each fold has its own search: propose(g) -> fit(g, candidates) -> propose(g + 1) ... -> final fit.


rule prepare_fold:
    """The components, the linear stage and SMOTE: fitted once, without the fold's test subjects."""
    input:
        scans=paths.REVIEWED_SCANS,
        folds=paths.FOLDS,
        embeddings=lambda wildcards: get_embeddings(wildcards.encoder, views=settings.train.views),
    output:
        paths.PREPARED,
    log:
        "logs/prepare_fold/{encoder}-{fold}.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=double_on_retry(4000),
        runtime=double_on_retry(30),
    params:
        **get_params(
            "prepare_fold",
            "preparation",
            splitting=plan.inner_splitting,
            preparation=plan.preparation,
        ),
    script:
        "../scripts/prepare_fold.py"


use rule prepare_fold as prepare_adjusted_fold with:
    output:
        paths.PREPARED_ADJUSTED,
    log:
        "logs/prepare_adjusted_fold/{encoder}-{fold}.log",
    params:
        **get_params(
            "prepare_adjusted_fold",
            "preparation",
            splitting=plan.inner_splitting,
            preparation=plan.adjusted_preparation(),
        ),


rule propose_candidates:
    """Select among the last generation, and propose the next."""
    input:
        unpack(lambda wildcards: get_search_files(wildcards, range(int(wildcards.generation))[-1:])),
        marker=paths.METADATA_MARKER,
    output:
        paths.PROPOSAL,
    log:
        "logs/propose_candidates/{model}-{fold}-{generation}.log",
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        mem_mb=500,
    params:
        **get_params("propose_candidates", "search", search=bind_model(plan.search_recipe)),
    script:
        "../scripts/propose_candidates.py"


rule fit_candidates:
    input:
        unpack(partial(get_fit_inputs, stage="search")),
        proposal=paths.PROPOSAL,
    output:
        paths.SCORES,
    log:
        "logs/fit_candidates/{model}-{fold}-{generation}-{pack}.log",
    # The folds advance together, so that one fold's time left is the whole search's.
    priority: lambda wildcards: -int(wildcards.generation)
    conda:
        ENVIRONMENT
    threads: get_fit_threads("search")
    resources:
        gpu=get_fit_gpu_count("search"),
        mem_mb=get_fit_memory("search"),
        runtime=bind_model(plan.fit_minutes, "search"),
    params:
        **get_params("fit_candidates", recipe=bind_model(plan.recipe, "search")),
    script:
        "../scripts/fit_candidates.py"


rule fit_final:
    """Fit the search's winner, and only then open the fold's test subjects to predict them."""
    input:
        unpack(partial(get_fit_inputs, stage="train")),
        unpack(lambda wildcards: get_search_files(wildcards, plan.generations(wildcards.model))),
    output:
        chosen=paths.CHOSEN,
        model=paths.FOLD_MODEL,
        facts=paths.FOLD_FIT,
        held_out=paths.HELD_OUT,
        predictions=paths.FOLD_PREDICTIONS,
    log:
        "logs/fit_final/{model}-{fold}.log",
    wildcard_constraints:
        model=match_any(job_plan.models["fit_final"]),
    conda:
        ENVIRONMENT
    threads: get_fit_threads("train")
    resources:
        gpu=get_fit_gpu_count("train"),
        mem_mb=get_fit_memory("train"),
        runtime=bind_model(plan.fit_minutes, "train"),
    params:
        **get_params(
            "fit_final",
            recipe=bind_model(plan.recipe, "train"),
            classes=study.classes,
            slices=settings.volume.slices,
        ),
    script:
        "../scripts/fit_final.py"


rule fit_linear:
    """Every fold of a model that is a linear stage alone, and its predictions."""
    input:
        unpack(get_linear_inputs),
    output:
        models=expand_folds(paths.LINEAR_MODEL),
        held_out=expand_folds(paths.HELD_OUT),
        predictions=expand_folds(paths.FOLD_PREDICTIONS),
    log:
        "logs/fit_linear/{model}.log",
    wildcard_constraints:
        model=match_any(job_plan.models["fit_linear"]),
    conda:
        ENVIRONMENT
    resources:
        mem_mb=double_on_retry(3000),
        runtime=double_on_retry(60),
    params:
        **get_params(
            "fit_linear",
            "linear",
            folds=study.folds,
            classes=study.classes,
            seed=settings.seed,
            features=lambda wildcards: lineup.linear[wildcards.model].features,
            columns=bind_model(plan.columns),
            adjust_for=bind_model(plan.adjust_for),
        ),
    script:
        "../scripts/fit_linear.py"


rule fit_fusion:
    """From what the parts said of training subjects whom they had not seen. No part is refitted."""
    input:
        held_out=get_part_files(paths.HELD_OUT),
        predictions=get_part_files(paths.FOLD_PREDICTIONS),
    output:
        weights=expand_folds(paths.FUSION),
        held_out=expand_folds(paths.HELD_OUT),
        predictions=expand_folds(paths.FOLD_PREDICTIONS),
    log:
        "logs/fit_fusion/{model}.log",
    wildcard_constraints:
        model=match_any(job_plan.models["fit_fusion"]),
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        mem_mb=500,
    params:
        **get_params(
            "fit_fusion", "linear", shares=lambda wildcards: lineup.fused[wildcards.model].shares
        ),
    script:
        "../scripts/fit_fusion.py"
