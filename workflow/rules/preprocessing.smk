# Each job takes a batch of scans and computes only those that its per-scan cache lacks.
VOLUMES, ANATOMY = get_manifests(paths.VOLUMES), get_manifests(paths.MEASURED)
PHANTOMS = demo_subjects(settings) if study.is_demo else []
PHANTOM_FILES = expand(paths.PHANTOM, subject=[phantom.subject for phantom in PHANTOMS])
ANTS_RULES = "register_brains", "make_volumes"

if study.is_demo:

    rule generate_phantoms:
        input:
            paths.METADATA_MARKER,
        output:
            PHANTOM_FILES,
        log:
            "logs/generate_phantoms.log",
        conda:
            ENVIRONMENT
        resources:
            mem_mb=double_on_retry(1500),
            runtime=double_on_retry(30),
        params:
            **get_params("generate_phantoms", "phantoms", phantoms=PHANTOMS),
        script:
            "../scripts/generate_phantoms.py"


rule extract_brains:
    """Read each scan and, if it is raw, strip its skull."""
    input:
        paths.METADATA_MARKER,
        PHANTOM_FILES,
    output:
        paths.BRAINS,
    log:
        "logs/extract_brains/{batch}.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=double_on_retry(3000),
        runtime=double_on_retry(30),
    params:
        **get_params(
            "extract_brains",
            "stripping",
            files=lambda wildcards: study.get_user_sources(wildcards.batch),
            untracked={"sources": lambda wildcards: study.batches[wildcards.batch].sources},
        ),
    script:
        "../scripts/extract_brains.py"


rule register_brains:
    """N4, then ANTs registration to the template."""
    input:
        paths.BRAINS,
    output:
        paths.REGISTERED,
    log:
        "logs/register_brains/{batch}.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=double_on_retry(2000),
        runtime=double_on_retry(60),
    params:
        **get_params("register_brains", "registration", registration=settings.registration),
    script:
        "../scripts/register_brains.py"


rule make_volumes:
    """The network's input, tissue maps and regional volumes."""
    input:
        paths.BRAINS if study.cohort.state == "aligned" else paths.REGISTERED,
    output:
        volumes=paths.VOLUMES,
        anatomy=paths.MEASURED,
    log:
        "logs/make_volumes/{batch}.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=double_on_retry(2000),
        runtime=double_on_retry(45),
    params:
        **get_params(
            "make_volumes",
            "volumes",
            "anatomy",
            slicing=settings.volume,
            template=settings.registration.template,
            measuring=study.measuring(),
        ),
    script:
        "../scripts/make_volumes.py"
