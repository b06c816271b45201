import pandas as pd

from job import notify, run_job
from swintcn.cohort.entry import read_scans
from swintcn.cohort.roles import read_folds, usable_subjects
from swintcn.evaluation.audit import COLUMNS, against_chance, permutation_row, slice_leakage
from swintcn.evaluation.permutation import permuted_scores, subjects_gram
from swintcn.evaluation.pooling import one_per_person, pool_folds
from swintcn.evaluation.verdicts import DEMOGRAPHICS, SHUFFLED
from swintcn.frames import write_frame
from swintcn.scan_cache import read_successes
from swintcn.scans import Anatomy, ScanFile
from swintcn.training.linear_model import measurer

files, output = snakemake.input, snakemake.output

with run_job(snakemake) as params:
    scoring, permuting = params.scoring, params.permuting
    scans = read_scans(files.scans)
    parts = [
        against_chance(check, one_per_person(pool_folds(own, scoring.classes), scans), scoring)
        for check, own in ((SHUFFLED, files.shuffled), (DEMOGRAPHICS, files.demographics))
        if own
    ]
    first = (own[0] for own in usable_subjects(files.scans, scoring.classes).values())
    people = [scan for scan in first if scan.person == scan.subject]
    measured = measurer(read_successes(files.anatomy, Anatomy))
    gram = subjects_gram(people, permuting, read_successes(files.embeddings, ScanFile), measured)
    split, outputs = read_folds(files.folds), len(scoring.classes)
    scores = permuted_scores(gram, people, split, outputs, permuting, scoring.seed)
    table = pd.concat([*parts, permutation_row(scores, scoring), slice_leakage(scans, scoring)])
    write_frame(output[0], table[COLUMNS])
    for row in table.itertuples():
        notify(
            f"Audit of {row.data} data, {row.check}: {row.metric} {row.value:.2f}, {row.verdict}"
        )
