from pathlib import Path

from job import run_job
from swintcn import paths
from swintcn.cohort.accounting import add_source_paths, check_failed_share
from swintcn.cohort.description import describe_classes, describe_quality
from swintcn.cohort.entry import write_scans
from swintcn.cohort.quality import review
from swintcn.errors import StudyError
from swintcn.files import write_tsv
from swintcn.frames import write_frame
from swintcn.report.contact_sheet import draw_sheets
from swintcn.scan_cache import read_manifests
from swintcn.scans import Volume

with run_job(snakemake) as params:
    made, output = read_manifests(snakemake.input, Volume), snakemake.output
    scans = review(params.entries, made, params.limits)
    draw_sheets(scans, made, params.limits, Path(output.sheet))
    try:
        check_failed_share(scans, params.max_failed, paths.SCANS)
    except StudyError:
        # The run stops before the job that writes this table.
        write_scans(paths.SCANS, add_source_paths(scans, params.source_paths))
        raise
    write_scans(output.scans, scans)
    write_tsv(output.without_scans, [{"subject": s} for s in params.without_scans], ["subject"])
    write_frame(output.demographics, describe_classes(scans, params.classes))
    write_frame(output.quality, describe_quality(scans, params.classes))
