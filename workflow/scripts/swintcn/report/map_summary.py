"""A model's maps as a table, class means and figures."""

import os
from collections.abc import Sequence
from pathlib import Path

from swintcn.explain.class_means import mean_of
from swintcn.explain.listing import MapEntry, gradcams_of, one_of_each_class
from swintcn.files import write_tsv
from swintcn.imaging.geometry import save
from swintcn.records import values_of, write_record
from swintcn.report.check_figures import slice_attention
from swintcn.report.figures import save_figure
from swintcn.report.map_figures import class_by_method, montage, three_views
from swintcn.report.overlays import Explained, in_one_unit, load_example, scenes_of, shared_scales

COLUMNS = (
    *("subject", "session", "fold", "diagnosis", "predicted"),
    *("method", "map", "native_map", "completeness_error"),
)


def write_table(path: Path, maps: Sequence[MapEntry]) -> None:
    rows = (
        values_of(entry.scan)
        | values_of(entry)
        | {
            kind: os.path.relpath(file, path.parent)
            for kind, file in values_of(entry.files).items()
        }
        for entry in maps
    )
    write_tsv(path, rows, COLUMNS)


def write_class_means(
    folder: Path, maps: Sequence[MapEntry], classes: list[str]
) -> list[Explained]:
    means = {}
    for name in classes:
        if own := gradcams_of(maps, name):
            volume, mean = (
                mean_of([e.scan.volume for e in own]),
                mean_of([e.files.map for e in own]),
            )
            means[name] = Explained(f"{name}\nmean of {len(own)}", volume, {"gradcam": mean.data})
    scaled = in_one_unit(list(means.values()))
    for name, one in zip(means, scaled, strict=True):
        save(one.volume.like(one.maps["gradcam"]), folder / f"{name}_gradcam.nii.gz")
    return scaled


def write_figures(
    scenes: Path,
    maps: Sequence[MapEntry],
    means: Sequence[Explained],
    classes: list[str],
    synthetic: bool,
) -> None:
    """The report's `scenes`, and the figures beside that file."""
    chosen = one_of_each_class(maps, classes)
    examples = in_one_unit(list(map(load_example, chosen)))
    scales = shared_scales(examples)
    figures = {
        "class_by_method": class_by_method(examples, scales),
        "montage": montage(examples[-1], scales),
        "three_views": three_views(examples, scales),
        "class_means": three_views(means, shared_scales(means)),
    }
    if any(entry.attention for entry in maps):
        figures["slice_attention"] = slice_attention(maps, classes)
    for name, figure in figures.items():
        save_figure(figure, scenes.with_name(f"{name}.png"), synthetic)
    write_record(scenes, scenes_of(means[::-1]) + scenes_of(examples[::-1]))
