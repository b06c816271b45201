from functools import lru_cache
from pathlib import Path

import pandas as pd

from job import get_device, run_job
from swintcn import paths
from swintcn.cohort.roles import FoldSubjects
from swintcn.explain.checks import deletion_curves, similarity_when_randomised
from swintcn.explain.listing import choose_examples, one_of_each_class, read_listings
from swintcn.explain.subjects import FoldExplainer
from swintcn.explain.typical import Typical
from swintcn.frames import write_frame
from swintcn.records import job_files, write_record
from swintcn.report.check_figures import deletion
from swintcn.report.figures import save_figure
from swintcn.scan_cache import read_successes
from swintcn.scans import Volume
from swintcn.training.inference import EncoderFiles, StudyModel


@lru_cache(maxsize=3)
def load_explainer(fold: int) -> FoldExplainer:
    index, encoder = params.folds.index(fold), job_files(EncoderFiles, files)
    device, threads = get_device(snakemake), snakemake.threads
    model = StudyModel(files.models[index], encoder, params.slices, device, threads)
    return FoldExplainer(model, Typical.load(files.typical[index]), fold, params.classes)


with run_job(snakemake) as params:
    files, output = snakemake.input, snakemake.output
    gradcams, volumes = read_listings(files.gradcams), read_successes(files.volumes, Volume)
    directory, maps = Path(paths.IG_MAPS.format(**snakemake.wildcards)), []
    for diagnosis in params.groups:
        for entry in choose_examples(gradcams, diagnosis, params.subjects_per_class):
            explainer, volume = load_explainer(entry.fold), volumes[entry.scan.name]
            maps.append(explainer.integrated_gradients(entry, volume, params.steps, directory))
            print(volume.name, "completeness error", maps[-1].completeness_error, flush=True)
    write_record(output.listing, maps)

    examples, similarities, points = one_of_each_class([*gradcams, *maps], params.groups), [], []
    for example in examples:
        explainer, subject = load_explainer(example[0].fold), example[0].scan.subject
        model, typical = explainer.classifier, explainer.typical
        points += [(subject, *point) for point in deletion_curves(model, example, typical)]
        for entry in example if example is examples[-1] else ():  # it costs a second map
            training = FoldSubjects(files.scans, files.folds, entry.fold, params.classes).seen
            similarity = similarity_when_randomised(model, entry, typical, training, params.cam)
            similarities.append((subject, entry.method, similarity))
    table = pd.DataFrame(similarities, columns=["subject", "method", "correlation"])
    write_frame(output.randomisation, table)
    curves = pd.DataFrame(points, columns=["subject", "method", "order", "deleted", "margin"])
    write_frame(output.deletion, curves)
    save_figure(deletion(curves), output.figure, params.synthetic)
