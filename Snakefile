# swintcn: from T1 MRI to an evaluated, explained classifier. For research, not diagnosis.

from snakemake.utils import min_version

min_version("9.27")


include: "workflow/rules/common.smk"
include: "workflow/rules/outdir.smk"
include: "workflow/rules/preprocessing.smk"
include: "workflow/rules/cohort.smk"
include: "workflow/rules/embeddings.smk"
include: "workflow/rules/training.smk"
include: "workflow/rules/evaluation.smk"
include: "workflow/rules/external.smk"
include: "workflow/rules/audit.smk"
include: "workflow/rules/explain.smk"
include: "workflow/rules/report.smk"


rule volumes:
    input:
        rules.tabulate_scans.output,


rule metrics:
    input:
        rules.volumes.input,
        rules.evaluate_models.output,
        EXTERNAL_RESULTS,


rule export:
    input:
        rules.volumes.input,
        EXPORTED,


rule bids:
    input:
        rules.volumes.input,
        rules.write_derivatives.output,


rule audit:
    input:
        rules.volumes.input,
        rules.run_audit.output,


rule all:
    default_target: True
    input:
        rules.metrics.input,
        EXPORTED,
        rules.write_report.output,
        expand(rules.write_bundle.output, model=lineup.bundled),
