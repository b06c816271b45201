"""Run whole studies of 200 and 2,000 small synthetic scans through `all`, with default models.

python benchmarks/growth.py [--scans 200 2000] [--cores 2]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter

from study import time_study
from swintcn.files import write_tsv
from swintcn.imaging.geometry import Image, save

SHAPE, CLASSES = (40, 48, 8), ["CN", "MCI", "AD"]


def write_cohort(folder: Path, count: int) -> None:
    """Textured ovals with a hole that tends to grow with the class."""
    rng, rows = np.random.default_rng(0), []
    x, y, _ = np.meshgrid(*(np.linspace(-1, 1, size) for size in SHAPE), indexing="ij")
    for n in range(count):
        texture = gaussian_filter(rng.standard_normal(SHAPE), 1.2)
        data = np.clip(0.7 + 0.08 * texture / texture.std(), 0.2, 1) * (np.hypot(x, y) < 0.9)
        data[np.hypot(x + 0.4, y) < rng.normal(0.1 + 0.05 * (n % 3), 0.03)] = 0.1
        save(Image(data.astype(np.float32), np.diag([3, 3, 6, 1.0])), folder / f"s{n}.nii.gz")
        facts = {"diagnosis": CLASSES[n % 3], "age": 60 + n * 7 % 25, "sex": "FM"[n % 2]}
        rows.append({"subject": f"s{n}", "path": f"s{n}.nii.gz"} | facts)
    write_tsv(folder / "scans.tsv", rows, list(rows[0]))


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--scans", type=int, nargs="+", default=[200, 2000])
parser.add_argument("--cores", type=int, default=2)
args = parser.parse_args()
for count in args.scans:
    with tempfile.TemporaryDirectory() as name:
        write_cohort(Path(name, "scans"), count)
        print(f"{count} scans:", flush=True)
        data = {"scans": "scans/scans.tsv", "state": "aligned"}
        time_study({"data": data, "volume": {"slices": 2}}, Path(name), args.cores)
