"""Where maps fall, region by region, beside what an even spread over the brain would give."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from swintcn.explain.atlas import Atlas
from swintcn.explain.listing import MapEntry
from swintcn.imaging.geometry import load

COLUMNS = [
    *("model", "method", "diagnosis", "region", "subjects"),
    *("share", "share_sd", "chance", "inside_outside_ratio", "outside_brain", "data"),
]
TARGET, UNLABELLED, EVERYONE = "target regions", "unlabelled", "all"


def region_shares(entry: MapEntry, atlas: Atlas) -> pd.DataFrame | None:
    """Of a map's magnitude within the brain, and of the brain itself: the target's share, then
    each region's and the rest's. None for a map that is zero there."""
    values, brain = load(entry.files.map).data, load(entry.scan.volume).data > 0
    magnitude, region = np.abs(values[brain]), atlas.region[brain]
    if not magnitude.any():
        return None

    def shares(weights: np.ndarray | None) -> np.ndarray:
        sums = np.bincount(region, weights, len(atlas.names) + 1)
        return np.r_[sums[:-1] @ atlas.in_target, sums] / sums.sum()

    return pd.DataFrame(
        {
            "method": entry.method,
            "diagnosis": entry.scan.group,
            "region": [TARGET, *atlas.names, UNLABELLED],
            "share": shares(magnitude),
            "chance": shares(None),
            "mass": magnitude.sum(dtype=float),
            "outside_brain": 1 - magnitude.sum(dtype=float) / np.abs(values).sum(dtype=float),
        }
    )


def region_table(entries: Sequence[MapEntry], atlas: Atlas) -> pd.DataFrame:
    """For each method: of everyone, and of each class. A map fainter than the median one counts by
    its sum, so that a scan with no sign of disease does not count with its noise."""
    measured = [own for entry in entries if (own := region_shares(entry, atlas)) is not None]
    if not measured:
        return pd.DataFrame()
    rows = pd.concat(measured)
    both = pd.concat([rows.assign(diagnosis=EVERYONE), rows]).sort_values("method", kind="stable")
    keys, both = ["method", "diagnosis", "region"], both.reset_index(drop=True)
    both["mass"] = both["mass"].clip(upper=both.groupby(keys)["mass"].transform("median"))
    weight = both["mass"] / both.groupby(keys)["mass"].transform("mean")
    both = both.assign(weighed=both["share"] * weight, outside_brain=both["outside_brain"] * weight)
    table = both.groupby(keys, sort=False, as_index=False).agg(
        subjects=("share", "size"),
        share=("weighed", "mean"),
        share_sd=("share", "std"),
        chance=("chance", "mean"),
        outside_brain=("outside_brain", "mean"),
    )
    # The mean attribution of a voxel inside, over that of a voxel in the rest of the brain.
    inside, outside = table.eval("share * (1 - chance)"), table.eval("(1 - share) * chance")
    table["inside_outside_ratio"] = inside / outside.where(outside != 0)
    return table[table["chance"] > 0]
