from pathlib import Path

import pandas as pd

from job import run_job
from swintcn.cohort.roles import usable_subjects
from swintcn.evaluation.predictions import Prediction
from swintcn.explain.atlas import load_atlas
from swintcn.explain.listing import read_listings
from swintcn.explain.regions import COLUMNS, region_table
from swintcn.frames import write_frame
from swintcn.imaging.geometry import load
from swintcn.records import read_lists, write_record
from swintcn.report.figures import save_figure
from swintcn.report.group_maps import Groups
from swintcn.report.map_figures import group_panels
from swintcn.report.viewer import Regions, packed
from swintcn.scan_cache import read_successes
from swintcn.scans import Anatomy, Volume

files, output = snakemake.input, snakemake.output

with run_job(snakemake) as params:
    predictions = read_lists(files.predictions, list[Prediction])
    tested = {one.subject for one in predictions}
    first = (own[0] for own in usable_subjects(files.scans, params.classes).values())
    scans = [scan for scan in first if scan.person == scan.subject and scan.subject in tested]
    measured = read_successes(files.volumes, Volume), read_successes(files.anatomy, Anatomy)
    groups = Groups(scans, *measured, params.adjust_for, params.seed)
    maps, checks = list(groups.differences()), []
    maps += [groups.pattern_of(model, kind, predictions) for model, kind in params.patterns]
    each, regions = len(files.listings) // max(len(params.explained), 1), []
    if params.atlas:
        volume = load(scans[0].volume)
        atlas = load_atlas(params.atlas, volume.grid)
        write_record(
            output.atlas, Regions(packed(volume.like(atlas.region + 1), True), atlas.names)
        )
    for index, model in enumerate(params.explained):
        entries = read_listings(files.listings[index * each : (index + 1) * each])
        if params.atlas:
            regions.append(region_table(entries, atlas).assign(model=model, data=params.data))
        tested_map, table = groups.of_maps(model, entries)
        maps.append(tested_map)
        checks.append(table)
    if regions:
        write_frame(output.regions, pd.concat(regions).reindex(columns=COLUMNS))
    write_frame(output.table, groups.write(maps, Path(output.table).parent))
    write_frame(output.checks, pd.concat(checks) if checks else pd.DataFrame(columns=["model"]))
    save_figure(group_panels(groups.mean, maps), output.figure, params.data == "synthetic")
    write_record(output.scene, groups.scene(maps))
