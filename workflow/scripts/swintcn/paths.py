"""Every path in an outdir, spelt once. Braces are the wildcards of the rules."""

from pathlib import Path

# Where the Snakefile is: inside the package in a wheel, above it in a checkout.
_PACKAGED = Path(__file__).resolve().parent / "project"
ROOT = _PACKAGED if _PACKAGED.exists() else Path(__file__).resolve().parents[3]

# What the outdir remembers of itself.
RECORDS = ".swintcn"
JOB_RECORDS = f"{RECORDS}/jobs"
CLAIMS = f"{RECORDS}/claims"
STATE = f"{RECORDS}/state.json"
LOCK = f"{RECORDS}/lock"
# Of releases 0.2 and 0.3.
LEDGER = f"{RECORDS}/ledger.jsonl"
ROSTER = f"{RECORDS}/roster.json"
# Among Snakemake's own files, which even a dry run writes.
CHECKSUMS = ".snakemake/swintcn_checksums.json"
METADATA_MARKER = ".snakemake/swintcn_marker"
EARLIER = "earlier_results"

CACHE, LOGS = "cache", "logs"
COHORTS = f"{CACHE}/cohorts.json"

PHANTOM = "phantoms/{subject}.nii.gz"
# A batch's manifest lies among its scans' own files.
BRAINS = f"{CACHE}/brains/batch-{{batch}}.json"
REGISTERED = f"{CACHE}/registered/batch-{{batch}}.json"
VOLUMES = "volumes/batch-{batch}.json"
MEASURED = "anatomy/batch-{batch}.json"
EMBEDDINGS = f"{CACHE}/embeddings/{{encoder}}/view-{{view}}/batch-{{batch}}.json"
TRUNKS = f"{CACHE}/trunks/{{encoder}}/view-{{view}}/batch-{{batch}}.json"
BATCHES = (BRAINS, REGISTERED, VOLUMES, MEASURED, EMBEDDINGS, TRUNKS)

SCANS = "scans.tsv"
# The same without the paths of the user's files, so that moving those reruns nothing that reads it.
REVIEWED_SCANS = f"{CACHE}/{SCANS}"
WITHOUT_SCANS = "participants_without_scans.tsv"
DEMOGRAPHICS = "demographics.tsv"
REPORT_SHEET = "qc/report_sheet.png"
QUALITY = "qc/by_class.tsv"
SUMMARY = "scan_summary.txt"
FOLDS = "folds.tsv"
ANATOMY = "anatomy.tsv"
LABEL_NAMES = "anatomy/labels.tsv"

WEIGHTS = f"{CACHE}/weights/{{encoder}}.safetensors"
PRECISION = "precision.json"
PREPARED = f"{CACHE}/prepared/{{encoder}}/fold-{{fold}}.safetensors"
PREPARED_ADJUSTED = f"{CACHE}/prepared_adjusted/{{encoder}}/fold-{{fold}}.safetensors"
EMBEDDING_TABLE = "embeddings/{encoder}.tsv"
EMBEDDING_ARRAY = "embeddings/{encoder}.npy"

_SEARCH = f"{CACHE}/search/{{model}}/fold-{{fold}}"
PROPOSAL = f"{_SEARCH}/generation-{{generation}}/proposal.json"
SCORES = f"{_SEARCH}/generation-{{generation}}/scores-{{pack}}.json"
CHOSEN = f"{_SEARCH}/chosen.json"
FITS = f"{_SEARCH}/fits"  # a folder that outlives its jobs
FOLD_MODEL = "training/{model}/fold-{fold}/model.safetensors"
FOLD_FIT = "training/{model}/fold-{fold}/fit.json"
_FITTED = f"{CACHE}/fitted/{{model}}/fold-{{fold}}"
LINEAR_MODEL = f"{_FITTED}/linear.safetensors"
HELD_OUT = f"{_FITTED}/held_out.json"
FUSION = f"{_FITTED}/fusion.json"
SEARCH_HISTORY = "training/{model}/search_history.tsv"
CHOSEN_SETTINGS = "training/{model}/chosen_settings.tsv"
CONVERGENCE = "training/{model}/convergence.png"
LEARNING_CURVES = "training/{model}/learning_curves.png"

FOLD_PREDICTIONS = f"{CACHE}/predictions/{{model}}/fold-{{fold}}.json"
PREDICTIONS = "predictions.tsv"
METRICS = "metrics.tsv"
METRICS_BY_FOLD = "metrics_by_fold.tsv"
METRICS_BY_CLASS = "metrics_by_class.tsv"
METRICS_BY_GROUP = "metrics_by_group.tsv"
COMPARISONS = "comparisons.tsv"
CONFOUNDS = "confounds.tsv"
MODELS = "models.tsv"
EXPERIMENT_TABLE = "experiments/{experiment}.tsv"
EXPERIMENT_FIGURE = "experiments/{experiment}.png"
SIZE_FIGURE = "experiments/size.png"

EXTERNAL_SCANS = "external/scans.tsv"
EXTERNAL_REVIEWED_SCANS = f"{CACHE}/{EXTERNAL_SCANS}"
EXTERNAL_ANATOMY = f"external/{ANATOMY}"
EXTERNAL_SHEET = f"external/{REPORT_SHEET}"
EXTERNAL_FOLD_PREDICTIONS = f"{CACHE}/external/{{model}}/fold-{{fold}}.json"
EXTERNAL_PREDICTIONS = "external/predictions.tsv"
EXTERNAL_METRICS = "external/metrics.tsv"

AUDIT = "audit/audit.tsv"
SHUFFLED_SCANS = "audit/scans.tsv"
SHUFFLED_FOLDS = "audit/folds.tsv"
PREPARED_SHUFFLED = f"{CACHE}/prepared_shuffled/{{encoder}}/fold-{{fold}}.safetensors"

GRADCAM_LISTING = f"{CACHE}/maps/{{model}}/gradcam-{{fold}}.json"
TYPICAL = f"{CACHE}/maps/{{model}}/typical-{{fold}}.safetensors"
IG_LISTING = f"{CACHE}/maps/{{model}}/integrated_gradients.json"
_EXPLAINED = "explanations/{model}"
GRADCAM_MAPS = f"{_EXPLAINED}/gradcam/fold-{{fold}}"
IG_MAPS = f"{_EXPLAINED}/integrated_gradients"
CLASS_MEANS = f"{_EXPLAINED}/class_means"
SCENES = f"{_EXPLAINED}/figures/scenes.json"  # among the figures of the maps
MAPS = f"{_EXPLAINED}/maps.tsv"
RANDOMISATION = f"{_EXPLAINED}/randomisation.tsv"
DELETION = f"{_EXPLAINED}/deletion.tsv"
DELETION_FIGURE = f"{_EXPLAINED}/deletion.png"
REGIONS = "explanations/regions.tsv"
VIEWER_ATLAS = f"{CACHE}/maps/atlas.json"
GROUP_SCENE = f"{CACHE}/maps/groups.json"
GROUP_MAPS = "explanations/group_maps/maps.tsv"
GROUP_FIGURE = "explanations/group_maps/maps.png"
MAP_CHECKS = "explanations/checks.tsv"
DERIVATIVES = "bids/dataset_description.json"

REPORT = "report.html"
RESULT_FIGURE = "figures/{figure}.png"
BUNDLE = "models/{model}/bundle.json"

ALL = tuple(
    value
    for name, value in dict(globals()).items()
    if name.isupper() and name[0] != "_" and isinstance(value, str)
)
TOPS = {path.partition("/")[0] for path in ALL}
_BATCH_DIRECTORIES = tuple(pattern.partition("{")[0] for pattern in BATCHES)
SCAN_SUFFIXES = {
    "json",
    "nii.gz",
    "warp.nii.gz",
    "inverse_warp.nii.gz",
    "labels.nii.gz",
    *(f"{kind}{name}.nii.gz" for kind in ("", "modulated_") for name in ("csf", "grey", "white")),
    "png",
    "npy",
    "npz",
    "safetensors",
}
CLASS_FIGURES = ("confusion", "roc", "precision_recall", "reliability", "anatomy", "flow")
REGRESSION_FIGURES = ("scatter", "anatomy", "flow")
# Written by `swintcn predict`, to a folder of its own.
VOTES, PREDICTED_MAPS = "predictions_by_fold.tsv", "maps"


def is_manifest(file: str) -> bool:
    """Return whether `file`, relative to the outdir, lists the results of a batch of scans."""
    return file.startswith(_BATCH_DIRECTORIES) and Path(file).match("batch-*.json")


def results_within(folder: Path) -> set[str]:
    """The names in it that are ours, if a study or a prediction wrote there."""
    is_outdir = (folder / RECORDS).exists() or (folder / COHORTS).exists()
    return (TOPS if is_outdir else set()) | (
        {PREDICTED_MAPS} if (folder / VOTES).exists() else set()
    )
