from dataclasses import replace

from job import get_device, run_job
from swintcn import paths
from swintcn.records import job_files, read_record, write_record
from swintcn.search.candidates import score_candidates
from swintcn.search.trials import Proposal, changed
from swintcn.training.fit_job import FitFiles, open_fitter

with run_job(snakemake) as params:
    files, fold, recipe = snakemake.input, int(snakemake.wildcards.fold), params.recipe
    state_directory, device = paths.FITS.format(**snakemake.wildcards), get_device(snakemake)
    fitter = open_fitter(job_files(FitFiles, files), recipe, fold, device, state_directory)
    first, last = map(int, snakemake.wildcards.pack.split("-"))
    pack = read_record(files.proposal, Proposal).trials[first : last + 1]
    trials = [trial for trial in pack if not trial.repeat]
    scores = score_candidates(fitter, [changed(recipe.settings, t.settings) for t in trials])
    scored = [replace(trial, score=score) for trial, score in zip(trials, scores, strict=True)]
    write_record(snakemake.output[0], scored)
