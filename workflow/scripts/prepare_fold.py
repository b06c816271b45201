from job import run_job
from swintcn.cohort.roles import FoldSubjects, InnerSplitting
from swintcn.keys import seed_from
from swintcn.scan_cache import read_views
from swintcn.training.prepare import prepare_fold

files, fold = snakemake.input, int(snakemake.wildcards.fold)

with run_job(snakemake) as params:
    splitting: InnerSplitting = params.splitting
    seed, classes = seed_from(splitting.seed, fold), splitting.classes
    subjects = FoldSubjects(files.scans, files.folds, fold, classes)
    prepare_fold(
        subjects.parts(seed),
        subjects.inner_splits(splitting.inner_folds, seed),
        read_views(files.embeddings),
        snakemake.output[0],
        seed,
        len(classes),
        params.preparation,
    )
