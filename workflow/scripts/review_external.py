from pathlib import Path

from job import notify, run_job
from swintcn.cohort.accounting import check_failed_share, summarise
from swintcn.cohort.entry import read_scans, write_scans
from swintcn.cohort.quality import apart_from_study, review, usual_grid
from swintcn.report.contact_sheet import draw_sheets
from swintcn.scan_cache import read_manifests
from swintcn.scans import Volume

files, output = snakemake.input, snakemake.output

with run_job(snakemake) as params:
    made, study_made = read_manifests(files.made, Volume), read_manifests(files.study_made, Volume)
    scans = review(params.entries, made, params.limits, usual_grid(study_made.values()))
    # A stop leaves no table.
    print(
        *(f"{params.source_paths[scan.name]}: {scan.reason}" for scan in scans if scan.failed),
        sep="\n",
    )
    check_failed_share(scans, params.max_failed, snakemake.log[0])
    scans = apart_from_study(scans, read_scans(files.study_scans), made | study_made)
    write_scans(output.scans, scans)
    draw_sheets(scans, made, params.limits, Path(output.sheet))
    notify(f"External cohort: {summarise(scans, [])}")
