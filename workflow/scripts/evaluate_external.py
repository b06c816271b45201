from job import run_job
from swintcn.cohort.entry import read_scans
from swintcn.evaluation.decisions import read_thresholds
from swintcn.evaluation.pooling import ensemble, one_per_person, pool_folds
from swintcn.evaluation.tables import Scorer
from swintcn.frames import write_frame

files, output = snakemake.input, snakemake.output

with run_job(snakemake) as params:
    scoring = params.scoring
    thresholds, scans = read_thresholds(files.held_out, scoring), read_scans(files.scans)
    votes = pool_folds(files.predictions, scoring.classes, thresholds)
    predictions = ensemble(votes, scoring.classes)
    predictions["cohort"] = predictions["subject"].map({s.subject: s.cohort for s in scans})
    write_frame(output.predictions, predictions)
    table = Scorer(scoring).table(one_per_person(predictions, scans), ["model", "cohort"])
    write_frame(output.metrics, table[[*table.columns.drop("cohort"), "cohort"]])
