"""Plant a dark ball on one side of half of 24 real brains, and see where the maps fall.

python benchmarks/lesion.py OUTDIR WORK_FOLDER [--slices 32] [--cam layercam] [--cores 2]

The first folder is that of a study of raw heads that has reached `volumes`.
"""

import argparse
from pathlib import Path

import nibabel as nib
import numpy as np

from measure import run_snakemake
from swintcn.cohort.entry import read_scans
from swintcn.cohort.people import in_use
from swintcn.explain.gradcam import CAMS
from swintcn.files import read_tsv
from swintcn.imaging.geometry import Image, load, save

CENTRE_MNI, RADIUS_MM, DIMMING, HEADS = (-30, -8, 28), 14, 0.25, 24


def ball(image: Image) -> np.ndarray:
    points = np.moveaxis(np.indices(image.data.shape), 0, -1)
    places = nib.affines.apply_affine(image.affine, points)
    return np.linalg.norm(places - CENTRE_MNI, axis=-1) < RADIUS_MM


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("outdir", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--slices", type=int, default=32)
    parser.add_argument("--cam", choices=CAMS, default="layercam")
    parser.add_argument("--cores", type=int, default=2)
    args = parser.parse_args()
    volumes = [scan.volume for scan in in_use(read_scans(args.outdir / "scans.tsv")) if scan.volume]
    for index, path in enumerate(volumes[:HEADS]):
        brain, name = load(path), ["intact", "lesion"][index % 2]
        data = np.where(ball(brain) & (name == "lesion"), DIMMING * brain.data, brain.data)
        save(brain.like(data), args.work / "scans" / name / f"{index}.nii.gz")
    out = args.work / "results"
    settings = {
        "outdir": str(out),
        "data": {"scans": str(args.work / "scans"), "state": "aligned"},
        "classes": [{"name": "intact"}, {"name": "lesion"}],
        "volume": {"slices": args.slices},
        "folds": 3,
        "train": {"views": 0},
        "search": {"method": "none"},
        "explain": {"cam": args.cam},
    }
    table = out / "explanations/swin_tcn/maps.tsv"
    run_snakemake(str(table.relative_to(out)), settings, args.cores, args.work)
    brains = {scan.subject: scan.volume for scan in read_scans(out / "scans.tsv") if scan.volume}
    for method in "gradcam", "ig":
        rows = [r for r in read_tsv(table) if (r["method"], r["diagnosis"]) == (method, "lesion")]
        ratios, outside = [], []
        for row in rows:
            image, inside = load(table.parent / row["map"]), load(brains[row["subject"]]).data > 0
            size = np.abs(image.data)
            ratios.append(size[ball(image)].mean() / size[inside].mean())
            outside.append(size[~inside].sum() / size.sum())
        print(
            f"{method}, {len(rows)} map(s): {np.mean(ratios):.1f}x the brain's mean on the lesion, "
            f"{np.mean(outside):.1%} outside the brain"
        )


if __name__ == "__main__":
    main()
