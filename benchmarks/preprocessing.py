"""Time `snakemake volumes` beside Clinica's t1-linear recipe, on the same heads and cores.

    python benchmarks/preprocessing.py FOLDER_OF_RAW_HEADS [--heads 8] [--cores 2]

Needs the ANTs programs on PATH (conda-forge's `ants`). If the folder has too few heads, copies
in other poses make up the number.
"""

import argparse
import os
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice
from pathlib import Path

import nibabel as nib
import numpy as np
import SimpleITK as sitk

from measure import costs_by_rule, run_snakemake, timed
from swintcn.files import read_tsv
from swintcn.imaging.geometry import Image, affine_transform, load, resample, save
from swintcn.imaging.overlap import template_match
from swintcn.imaging.phantom import healthy_anatomy
from swintcn.imaging.read import read_scan
from swintcn.imaging.template import load_template
from swintcn.planning.study import Study
from swintcn.scan_cache import read_successes
from swintcn.scans import Brain


def write_heads(source: str, count: int, folder: Path) -> list[Path]:
    found = list(Study({"data": {"scans": source}}).cohort.sources.values())
    rng = np.random.default_rng(0)
    paths = [folder / f"head{index}.nii.gz" for index in range(count)]
    for index, (scan, path) in enumerate(zip(islice(cycle(found), count), paths, strict=True)):
        head = read_scan(scan)[0]
        angles = np.radians(rng.uniform(-8, 8, 3)) * (index >= len(found))
        pose = nib.affines.from_matvec(nib.eulerangles.euler2mat(*angles))
        save(Image(head.data, pose @ head.affine), path)
    return paths


def clinica_recipe(head: Path, template: Path, prefix: Path) -> None:
    corrected = f"{prefix}_n4.nii.gz"
    images = "-f", template, "-m", corrected, "-o", prefix
    one_thread = os.environ | {"ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS": "1"}
    for command in (
        ["N4BiasFieldCorrection", "-d", "3", "-i", head, "-b", "[600]", "-o", corrected],
        ["antsRegistrationSyNQuick.sh", "-d", "3", "-t", "a", "-n", "1", *images],
    ):
        subprocess.run([*map(str, command)], check=True, capture_output=True, env=one_thread)


def clinica_dice(brain: Image, prefix: Path) -> float:
    """Carry our brain mask through the recipe's transform, which ANTs states in LPS."""
    flip = affine_transform(np.diag([-1.0, -1, 1, 1]))
    fit = sitk.ReadTransform(f"{prefix}0GenericAffine.mat")
    return template_match(brain, load_template(), sitk.CompositeTransform([flip, fit, flip]))[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--heads", type=int, default=8)
    parser.add_argument("--cores", type=int, default=2)
    parser.add_argument("--template", help="a whole-head template in MNI space for the recipe")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        heads = write_heads(args.folder, args.heads, work / "heads")
        settings = {"data": {"scans": str(work / "heads")}, "outdir": str(work / "out")}
        ours = run_snakemake("volumes", settings, args.cores, work).seconds
        peak_gb = max(cost.peak_gb for cost in costs_by_rule(work / "out").values())
        print(
            f"swintcn: {ours:.0f} s for {len(heads)} heads, peak {peak_gb:.1f} GB a job", flush=True
        )

        template = Path(args.template or work / "template.nii.gz")
        if not args.template:
            # The recipe registers whole heads, so the template is given a synthetic skull.
            save(resample(healthy_anatomy()[0], load_template().grid), template)
        with timed() as theirs, ThreadPoolExecutor(args.cores) as pool:
            list(pool.map(lambda head: clinica_recipe(head, template, work / head.name), heads))
        print(f"Clinica's recipe: {theirs():.0f} s. Throughput ratio {theirs() / ours:.1f}x")

        brains = read_successes((work / "out/cache/brains").glob("batch-*.json"), Brain)
        print("head   Dice: swintcn  recipe")
        for row in read_tsv(work / "out/scans.tsv"):
            brain = load(brains[row["name"]].path)
            dice = clinica_dice(brain, work / f"{row['subject']}.nii.gz")
            print(f"{row['subject']:12} {float(row['dice']):.3f}    {dice:.3f}")


if __name__ == "__main__":
    main()
