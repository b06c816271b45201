from pathlib import Path

from job import get_device, run_job
from swintcn import paths
from swintcn.cohort.roles import FoldSubjects
from swintcn.explain.subjects import FoldExplainer
from swintcn.explain.typical import Typical
from swintcn.records import job_files, write_record
from swintcn.scan_cache import read_successes
from swintcn.scans import Volume
from swintcn.training.inference import EncoderFiles, StudyModel

files, output = snakemake.input, snakemake.output
encoder = job_files(EncoderFiles, files)
device, threads = get_device(snakemake), snakemake.threads
folder = Path(paths.GRADCAM_MAPS.format(**snakemake.wildcards))
fold = int(snakemake.wildcards.fold)

with run_job(snakemake) as params:
    subjects = FoldSubjects(files.scans, files.folds, fold, params.classes)
    model = StudyModel(files.model, encoder, params.slices, device, threads)
    typical, volumes = (
        Typical.of(subjects.seen, model.tokens),
        read_successes(files.volumes, Volume),
    )
    typical.save(output.typical)
    explainer = FoldExplainer(model, typical, fold, params.classes)
    maps = [
        explainer.gradcam(scan, volumes[scan.name], params.cam, folder) for scan in subjects.test
    ]
    write_record(output.listing, maps)
