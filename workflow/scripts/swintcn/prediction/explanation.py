"""Both maps for a new scan, and what its page shows of them."""

from dataclasses import dataclass
from pathlib import Path

from swintcn.explain.gradcam import activation_map
from swintcn.explain.integrated_gradients import integrated_gradients
from swintcn.explain.listing import MAX_COMPLETENESS_ERROR
from swintcn.explain.maps import write_map
from swintcn.prediction.bundle import Bundle
from swintcn.report.figures import save_figure
from swintcn.report.map_figures import three_views
from swintcn.report.overlays import Explained, in_one_unit, scenes_of, shared_scales
from swintcn.report.viewer import Scene
from swintcn.scans import Volume
from swintcn.training.slices import read_slices

MOST_STEPS = 135


@dataclass(frozen=True)
class Explanation:
    fold: int
    figure: Path
    scenes: list[Scene]
    error: float  # of completeness
    converged: bool


def explain_scan(bundle: Bundle, fold: int, scan: Volume, folder: Path) -> Explanation:
    classifier, slices = bundle.classifiers[fold], read_slices(scan.path)
    tokens, typical = classifier.embedder.tokens(slices), bundle.typical(fold)
    maps = {"gradcam": activation_map(classifier, tokens, typical.tokens, bundle.facts.cam)}
    maps["ig"], error = integrated_gradients(classifier, slices, typical.slices, MOST_STEPS)
    files = {method: write_map(values, scan, folder, method) for method, values in maps.items()}
    (example,) = in_one_unit([Explained.load("This scan", scan.path, files)])
    scales, figure = shared_scales([example]), folder / f"{scan.name}.png"
    save_figure(three_views([example], scales), figure, bundle.facts.synthetic)
    return Explanation(fold, figure, scenes_of([example]), error, error <= MAX_COMPLETENESS_ERROR)
