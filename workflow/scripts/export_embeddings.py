from job import run_job
from swintcn.cohort.entry import read_scans
from swintcn.evaluation.embeddings import export_embeddings
from swintcn.scan_cache import read_successes
from swintcn.scans import ScanFile

files, output = snakemake.input, snakemake.output

with run_job(snakemake):
    cached = read_successes(files.embeddings, ScanFile)
    export_embeddings(read_scans(files.scans), cached, output.table, output.array)
