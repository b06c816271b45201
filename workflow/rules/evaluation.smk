SCORED_NETWORKS = [name for name in lineup.scored if name in lineup.networks]


rule evaluate_models:
    """Metrics, paired comparisons, each model's size, and the tables of searches and experiments."""
    input:
        scans=paths.REVIEWED_SCANS,
        folds=paths.FOLDS,
        predictions=expand(paths.FOLD_PREDICTIONS, model=lineup.scored, fold=study.folds),
        held_out=expand(paths.HELD_OUT, model=lineup.scored, fold=study.folds),
        networks=expand(paths.FOLD_MODEL, model=SCORED_NETWORKS, fold=study.folds[0]),
        searches=expand(paths.CHOSEN, model=lineup.named_networks, fold=study.folds),
        fits=expand(paths.FOLD_FIT, model=lineup.named_networks, fold=study.folds),
    output:
        predictions=paths.PREDICTIONS,
        metrics=paths.METRICS,
        by_fold=paths.METRICS_BY_FOLD,
        by_class=paths.METRICS_BY_CLASS,
        by_group=paths.METRICS_BY_GROUP,
        comparisons=paths.COMPARISONS,
        confounds=paths.CONFOUNDS,
        models=paths.MODELS,
        experiment_tables=expand(paths.EXPERIMENT_TABLE, experiment=lineup.experiments),
        experiment_figures=expand(paths.EXPERIMENT_FIGURE, experiment=lineup.experiments),
        size_figure=paths.SIZE_FIGURE if SCORED_NETWORKS else [],
        history=expand(paths.SEARCH_HISTORY, model=lineup.named_networks),
        chosen=expand(paths.CHOSEN_SETTINGS, model=lineup.named_networks),
        convergence=expand(paths.CONVERGENCE, model=lineup.named_networks),
        curves=expand(paths.LEARNING_CURVES, model=lineup.named_networks),
    log:
        "logs/evaluate_models.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=double_on_retry(3000),
        runtime=double_on_retry(60),
    params:
        **get_params(
            "evaluate_models",
            "evaluation",
            scoring=study.scoring(),
            experiments=list(lineup.experiments.items()),
            models=[model_facts(name, plan) for name in lineup.scored],
            networks=SCORED_NETWORKS,
            slices=settings.volume.slices,
            folds=study.folds,
            searched=[
                (name, [axis.name for axis in lineup.networks[name].space])
                for name in lineup.named_networks
            ],
        ),
    script:
        "../scripts/evaluate_models.py"
