import time

from job import notify, run_job
from swintcn.records import read_record, write_record
from swintcn.search.generations import propose, read_history
from swintcn.search.progress import progress_line
from swintcn.search.trials import Proposal

with run_job(snakemake) as params:
    files, wildcards = snakemake.input, snakemake.wildcards
    history, proposed_at = read_history(files.proposals, files.scores), [time.time()]
    if history:
        proposed_at = read_record(files.proposals[-1], Proposal).proposed_at + proposed_at
        line = progress_line(history, proposed_at, snakemake.config["generations"])
        notify(f"Search for {wildcards.model}, fold {wildcards.fold}: {line}", is_essential=False)
    trials = propose(history, params.search, int(wildcards.fold))
    write_record(snakemake.output[0], Proposal(trials, history, proposed_at))
