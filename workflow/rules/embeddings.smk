rule fetch_weights:
    """Local, because a cluster's compute nodes may have no internet."""
    input:
        marker=paths.METADATA_MARKER,
        # To refuse a bundle that was trained on this study's own scans.
        volumes=expand(paths.VOLUMES, batch=study.batches) if settings.train.start_from else [],
    output:
        paths.WEIGHTS,
    log:
        "logs/fetch_weights/{encoder}.log",
    # First, so that a run without weights stops before hours of preprocessing.
    priority: 10
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        mem_mb=1500,
    params:
        **get_params(
            "fetch_weights",
            "weights",
            encoder=lambda wildcards: lineup.encoders[wildcards.encoder],
            directory=settings.train.weights,
            bundle=settings.train.start_from
            and settings.train.start_from / Path(paths.BUNDLE).name,
        ),
    script:
        "../scripts/fetch_weights.py"


rule choose_precision:
    """Once for the study, on the hardware that will train. Other hardware later keeps the choice."""
    input:
        paths.METADATA_MARKER,
    output:
        paths.PRECISION,
    log:
        "logs/choose_precision.log",
    priority: 10
    conda:
        ENVIRONMENT
    resources:
        gpu=get_gpu_count,
        mem_mb=double_on_retry(2000),
        runtime=double_on_retry(5),
    params:
        **get_params("choose_precision", "precision", precision=settings.train.precision),
    script:
        "../scripts/choose_precision.py"


rule embed_scans:
    """Every view of up to about a thousand scans."""
    input:
        volumes=lambda wildcards: expand(paths.VOLUMES, batch=study.encoder_jobs[wildcards.batch]),
        weights=paths.WEIGHTS,
        precision=paths.PRECISION,
    output:
        expand(paths.EMBEDDINGS, view=range(settings.train.views + 1), allow_missing=True),
    log:
        "logs/embed_scans/{encoder}-{batch}.log",
    # After quality control, which may stop the run. Not through an ancient() input: Snakemake
    # overlooks changed settings in every job below one that is to be made again.
    priority: -1
    conda:
        ENVIRONMENT
    threads: get_encoder_threads
    resources:
        gpu=get_gpu_count,
        mem_mb=double_on_retry(6000),
        runtime=double_on_retry(120),
    params:
        **get_params(
            "embed_scans",
            "embedding",
            encoder=lambda wildcards: lineup.encoders[wildcards.encoder],
            augmentation=plan.augmentation(),
            views=settings.train.views,
            blocks=None,
        ),
    script:
        "../scripts/embed_scans.py"


# The tokens that enter the encoder's last blocks, for fine-tuning those alone.
use rule embed_scans as embed_trunks with:
    output:
        expand(paths.TRUNKS, view=range(settings.train.views + 1), allow_missing=True),
    log:
        "logs/embed_trunks/{encoder}-{batch}.log",
    params:
        **get_params(
            "embed_trunks",
            "embedding",
            encoder=lambda wildcards: lineup.encoders[wildcards.encoder],
            augmentation=plan.augmentation(),
            views=settings.train.views,
            blocks=settings.finetune.blocks,
        ),


rule export_embeddings:
    """For users' own statistics."""
    input:
        scans=paths.REVIEWED_SCANS,
        embeddings=lambda wildcards: get_embeddings(wildcards.encoder),
    output:
        table=paths.EMBEDDING_TABLE,
        array=paths.EMBEDDING_ARRAY,
    log:
        "logs/export_embeddings/{encoder}.log",
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        mem_mb=1000,
    params:
        **get_params("export_embeddings", "export"),
    script:
        "../scripts/export_embeddings.py"


EXPORTED = expand(rules.export_embeddings.output, encoder=lineup.pretrained_encoders)
