from pathlib import Path

from job import run_job
from swintcn.records import job_files
from swintcn.report.page import ReportFiles, write_report

files, output = job_files(ReportFiles, snakemake.input), snakemake.output

with run_job(snakemake) as params:
    write_report(Path(output.page), list(map(Path, output.figures)), files, params.study)
