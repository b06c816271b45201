"""Small synthetic scans and tables for the tests."""

import csv

import nibabel as nib
import numpy as np
from scipy.ndimage import gaussian_filter

from swintcn.cohort.roles import Case

CLASSES = ["CN", "MCI", "AD"]
ODD_ID = "<img src=x onerror=alert(1)>"
SHAPE, SPACING = (48, 56, 8), (3, 3, 6)
AFFINE = nib.affines.from_matvec(np.diag(SPACING), [-70, -82, -21])


def brain(seed, grade=0):
    """A textured oval with a dark hole on the left, which grows with `grade`."""
    rng = np.random.default_rng(seed)
    x, y, _ = np.meshgrid(*(np.linspace(-1, 1, size) for size in SHAPE), indexing="ij")
    texture = gaussian_filter(rng.standard_normal(SHAPE), 1.2)
    data = np.clip(0.7 + 0.08 * texture / texture.std(), 0.2, 1)
    data[np.hypot(x + 0.4, y) < 0.04 + 0.15 * grade] = 0.1
    return (1000 * data * (np.hypot(x, y) < 0.9)).astype(np.float32)


def write_scan(path, data=None, affine=AFFINE):
    path.parent.mkdir(parents=True, exist_ok=True)
    nib.save(nib.Nifti1Image(brain(0) if data is None else data, affine), path)
    return path


def case(subject="a", diagnosis="CN", volume=None):
    return Case(
        subject, subject, "", subject, diagnosis, CLASSES.index(diagnosis), volume, None, ""
    )


def write_table(path, rows):
    with open(path, "w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]), delimiter="\t")
        writer.writeheader()
        writer.writerows(rows)
    return path


def write_cohort(folder, per_class=4):
    """Aligned scans and their participants; returns the config's `data` section."""
    rows = []
    for index in range(3 * per_class):
        subject = f"{index:03}"
        write_scan(folder / "scans" / f"{subject}.nii.gz", brain(index, index % 3))
        facts = {"age": 60 + index * 7 % 25, "sex": "FM"[index % 2]}
        rows.append({"subject": subject, "diagnosis": CLASSES[index % 3], **facts})
    write_table(folder / "participants.tsv", rows)
    return {"scans": "scans", "participants": "participants.tsv", "state": "aligned"}


def write_atlas(folder):
    """The largest hole and its mirror image; returns the config's `explain` keys."""
    x, y, _ = np.meshgrid(*(np.linspace(-1, 1, size) for size in SHAPE), indexing="ij")
    labels = sum(n * (np.hypot(x + side, y) < 0.19) for n, side in ((3, 0.4), (7, -0.4)))
    write_scan(folder / "atlas.nii.gz", labels.astype(np.uint8))
    write_table(
        folder / "atlas.tsv", [{"index": 3, "name": "Lesion"}, {"index": 7, "name": "Mirror"}]
    )
    return {"atlas": "atlas.nii.gz", "atlas_labels": "atlas.tsv", "target_regions": ["lesion"]}


def people(labels):
    """A subject of one scan for each label, named by their place."""
    return [
        [Case(str(n), str(n), "", str(n), "", int(label), None, None, "")]
        for n, label in enumerate(labels)
    ]
