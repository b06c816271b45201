# The outdir is Snakemake's working directory, so that its metadata is copied and moved with it.
from swintcn.imaging.ants_environment import ensure_ants_python
from swintcn.keys import content_key
from swintcn.outdir.job_records import get_job_id
from swintcn.outdir.manager import OutputManager
from swintcn.outdir.safety import check_writable
from swintcn.planning.console import DEMO_NOTICE, format_summary, say
from swintcn.planning.launch import check_report_option
from swintcn.planning.progress import estimate_cost

manager = None
if workflow.is_main_process:
    with plain_errors():
        check_writable(study.outdir)
        check_report_option(sys.argv, study.output_directory)
        manager = OutputManager(job_plan)
        manager.prepare_planning()
    for notice in [DEMO_NOTICE] * study.is_demo + manager.get_notices():
        say(notice)


workdir: study.output_directory


# --directory disables the directive above, and a relative outdir starts there.
os.chdir(study.output_directory)


def get_version(stage):
    with plain_errors():
        return study.versions.get_stage_version(stage)


def get_params(rule, *stages, untracked=None, **values):
    """Return a rule's params. A value may be a function of the wildcards.

    `values` reach the script as typed records, in which Snakemake sees no change. The param `key`
    therefore has their digest, in which a `Path` counts by its content, and the versions of
    `stages`. What is `untracked` only reaches the script.
    """

    def evaluate(named, wildcards):
        return {name: v(wildcards) if callable(v) else v for name, v in named.items()}

    def get_key(wildcards):
        return manager and {
            "versions": list(map(get_version, stages)),
            "values": content_key(evaluate(values, wildcards), manager.checksums.of_input),
            "repairs": manager.repair_counts.get(get_job_id(rule, wildcards), 0),
        }

    def get_values(wildcards, input):
        """Snakemake does not compare a param that is derived from `input`."""
        versions = {"versions": {stage: get_version(stage) for stage in stages}}
        return evaluate(values | (untracked or {}), wildcards) | versions

    return {"key": get_key, "arguments": get_values}


def is_audited(wildcards=None):
    """Once a study has been audited, its report shows the audit and keeps it up to date."""
    return bool(manager and manager.was_audited) or "audit" in workflow.dag_settings.targets


def start_run():
    jobs = [job for job in workflow.dag.needrun_jobs() if job.output]
    job_ids = {job: get_job_id(job.rule.name, job.wildcards_dict) for job in workflow.dag.jobs}
    planned = {job_ids[job]: [*map(str, job.output), *map(str, job.log)] for job in jobs}
    with plain_errors():
        # Here, where Snakemake runs, because compute nodes may have no network.
        if study.cohort.state != "aligned" and any(job.rule.name in ANTS_RULES for job in jobs):
            ensure_ants_python()
        manager.start_run(planned, set(job_ids.values()) - planned.keys(), is_audited())
    if any("gpu" in job.rule.resources for job in jobs):
        say(str(get_hardware()))
    costs = {job.jobid: estimate_cost(job.rule.name, job_plan) for job in jobs}
    logger.info("Starting jobs.", extra={"swintcn_jobs": costs, "swintcn_outdir": study.outdir})


onstart:
    if manager and not workflow.touch:
        start_run()


onsuccess:
    if manager and not workflow.touch:
        manager.finish_run()
        summary = format_summary(study.outdir, study.is_demo, study.classes, lineup.named)
        logger.info(summary, extra={"swintcn_summary": True})
