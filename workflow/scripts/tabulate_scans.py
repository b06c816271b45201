from job import run_job
from swintcn.anatomy.table import write_anatomy, write_label_names
from swintcn.cohort.accounting import add_source_paths, summarise
from swintcn.cohort.entry import read_scans, write_scans
from swintcn.files import read_tsv, write_text
from swintcn.scan_cache import read_manifests
from swintcn.scans import Anatomy

with run_job(snakemake) as params:
    files, output = snakemake.input, snakemake.output
    scans = add_source_paths(read_scans(files.scans), params.source_paths)
    write_scans(output.scans, scans)
    write_anatomy(output.anatomy, scans, read_manifests(files.anatomy, Anatomy))
    if output.get("labels"):
        write_label_names(output.labels)
    if output.get("summary"):
        without_scans = [row["subject"] for row in read_tsv(files.without_scans)]
        write_text(output.summary, summarise(scans, without_scans) + "\n")
