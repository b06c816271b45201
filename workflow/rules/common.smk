import gc
import os
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

from snakemake.settings.types import DeploymentMethod

# Planning makes many objects and little garbage.
gc.set_threshold(50_000)
# For the jobs too, so that they run this checkout's library even where another is installed.
sys.path.insert(0, str(Path(workflow.basedir, "workflow", "scripts")))
os.environ.update(
    PYTHONPATH=os.pathsep.join([sys.path[0], *filter(None, [os.getenv("PYTHONPATH")])]),
    # glibc would return each freed array to the system, and fault the next one in again.
    MALLOC_MMAP_THRESHOLD_=str(2**25),
    MALLOC_TRIM_THRESHOLD_=str(2**28),
    GLIBC_TUNABLES=os.getenv("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1"),
)

from swintcn import __version__, paths
from swintcn.cohort.demo import demo_subjects
from swintcn.planning.console import plain_errors
from swintcn.planning.facts import bundle_facts, model_facts, report_facts, without_atlas
from swintcn.planning.hardware import find_hardware
from swintcn.planning.job_plan import JobPlan
from swintcn.planning.study import Study
from swintcn.planning.study_files import read_yaml

# Relative paths in the config start where Snakemake was launched, but SLURM's job step parses this
# file from within the outdir.
if workflow.is_main_process:
    os.environ.update(SWINTCN_LAUNCH_DIRECTORY=os.getcwd())
os.chdir(os.getenv("SWINTCN_LAUNCH_DIRECTORY", os.curdir))

with plain_errors():
    # Snakemake has read these already, but says nothing of a repeated key.
    for study_file in workflow.overwrite_configfiles if workflow.is_main_process else []:
        read_yaml(study_file)
    study = Study(
        config,
        in_cluster_job=not workflow.is_main_process,
        in_conda=DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method,
    )
    job_plan = JobPlan(study)

settings, lineup, plan = study.config, study.lineup, job_plan.training
# What jobs may know without its change rerunning them. All else reaches them as params.
config = {"device": settings.device, "generations": settings.search.generations}
ENVIRONMENT = str(Path(workflow.basedir, "envs", "swintcn.yaml"))
# A rule that runs the encoder on a CPU gains little from more.
MAX_THREADS = 8


def match_any(names):
    return "|".join(map(str, names)) or "none"


wildcard_constraints:
    batch=r"\d+",
    fold=match_any(study.folds),
    generation=r"\d+",
    pack=r"\d+-\d+",
    encoder=r"\w+",
    model=match_any(lineup.rows),


def expand_folds(pattern):
    return expand(pattern, fold=study.folds, allow_missing=True)


def bind_model(function, *arguments):
    return lambda wildcards: function(wildcards.model, *arguments)


# Resources. Which executor runs the jobs is known only after parsing, hence the functions.


def double_on_retry(first):
    return lambda wildcards, attempt: first * 2 ** (attempt - 1)


def get_hardware():
    return find_hardware(settings.device, workflow.non_local_exec, study.versions.in_conda)


def get_gpu_count(wildcards):
    return int(get_hardware().gpu)


def get_encoder_threads(wildcards):
    """More threads than real cores, whatever --cores says, would only spin."""
    return MAX_THREADS if workflow.non_local_exec else min(MAX_THREADS, os.process_cpu_count())


def get_fit_gpu_count(stage):
    return lambda wildcards: int(plan.prefers_gpu(wildcards.model, stage) and get_hardware().gpu)


def get_own_encoder_gpu_count(wildcards):
    return int(plan.finetunes(wildcards.model, "train") and get_hardware().gpu)


def get_fit_threads(stage):
    """A head is too small to share among cores, so head fits run side by side instead."""
    return lambda wildcards: (
        get_encoder_threads(wildcards) if plan.finetunes(wildcards.model, stage) else 1
    )


def get_fit_memory(stage):
    return lambda wildcards, attempt: plan.fit_memory(wildcards.model, stage) * 2 ** (attempt - 1)


# Inputs. One that the job's model does not need is [].


def get_manifests(pattern, cohort="study"):
    return expand(pattern, batch=study.batches_of(cohort))


def get_embeddings(encoder, cohort="study", views=0, pattern=paths.EMBEDDINGS):
    return expand(
        pattern, encoder=encoder, view=range(views + 1), batch=study.encoder_jobs_of(cohort)
    )


def get_trainable_scans(wildcards):
    """Checked only when a target needs folds: `volumes` needs no labels."""
    with plain_errors():
        study.check_trainable()
    return paths.REVIEWED_SCANS


def get_scans(wildcards):
    return paths.SHUFFLED_SCANS if lineup.is_shuffled(wildcards.model) else paths.REVIEWED_SCANS


def get_folds(wildcards):
    return paths.SHUFFLED_FOLDS if lineup.is_shuffled(wildcards.model) else paths.FOLDS


def get_weights(wildcards):
    setup = lineup.networks.get(lineup.network_of(wildcards.model))
    is_pretrained = setup and setup.encoder.pretrained
    return paths.WEIGHTS.format(encoder=setup.encoder_name) if is_pretrained else []


def get_network_inputs(wildcards, cohort="study"):
    """What runs a fold's network on the scans of `cohort`, but for the fold's model."""
    is_frozen = not plan.finetunes(wildcards.model, "train")
    encoder = lineup.networks[wildcards.model].encoder_name
    return {
        "scans": get_scans(wildcards),
        "folds": get_folds(wildcards),
        "volumes": get_manifests(paths.VOLUMES, cohort),
        "weights": get_weights(wildcards),
        "precision": paths.PRECISION,
        "embeddings": get_embeddings(encoder, cohort) if is_frozen else [],
    }


def get_linear_inputs(wildcards, cohort="study"):
    reads_anatomy = lineup.linear[wildcards.model].reads_anatomy
    return {
        "scans": get_scans(wildcards),
        "folds": get_folds(wildcards),
        "volumes": get_manifests(paths.VOLUMES, cohort),
        "anatomy": get_manifests(paths.MEASURED, cohort) if reads_anatomy else [],
    }


def get_fit_inputs(wildcards, stage):
    model, setup = wildcards.model, lineup.networks[wildcards.model]
    prepared = paths.PREPARED_ADJUSTED if lineup.is_adjusted(model) else paths.PREPARED
    prepared = paths.PREPARED_SHUFFLED if lineup.is_shuffled(model) else prepared
    trunks = get_embeddings(setup.encoder_name, "study", settings.train.views, paths.TRUNKS)
    inputs = get_network_inputs(wildcards)
    if stage == "search":  # a final fit goes on to predict its test subjects
        inputs["embeddings"] = []
        inputs = inputs if plan.finetunes(model, stage) else dict.fromkeys(inputs, [])
    return inputs | {
        "prepared": (
            expand(prepared, encoder=setup.encoder_name, fold=wildcards.fold)[0]
            if setup.encoder.pretrained
            else []
        ),
        "trunks": trunks if plan.trains_last_blocks(model, stage) else [],
    }


def get_search_files(wildcards, generations):
    """The proposals of `generations`, and the scores of the last of them."""
    names = {"model": wildcards.model, "fold": wildcards.fold}
    packs = plan.get_packs(wildcards.model)
    return {
        # In ascending order, or Snakemake's recursion overflows near 250 generations.
        "proposals": expand(paths.PROPOSAL, **names, generation=generations),
        "scores": expand(paths.SCORES, **names, generation=generations[-1:], pack=packs),
    }


def get_part_files(pattern, get_parts=lineup.parts_of):
    """`pattern` for each fold of each part of the job's model. `get_parts` may return None."""
    return lambda wildcards: expand(
        pattern, model=get_parts(wildcards.model) or [], fold=study.folds
    )
