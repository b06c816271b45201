"""Judging aligned scans, which have no template, by the others."""

import numpy as np

FEWEST = 8
# Of 1 - r with the median scan. Sound OASIS scans reach 2.6 times the usual, and 0.22.
TIMES_USUAL, AT_LEAST = 3.5, 0.25
MOST_IN_MEDIAN = 500


def likeness(pictures: np.ndarray) -> tuple[list[float], float]:
    """Each coarse picture's correlation with the median one, and the least that passes."""
    flat = pictures.reshape(len(pictures), -1)
    typical = np.median(flat[:: -(-len(flat) // MOST_IN_MEDIAN)].astype(np.float32), axis=0)
    with np.errstate(invalid="ignore"):
        scores = np.nan_to_num([np.corrcoef(picture, typical)[0, 1] for picture in flat])
    least = 1 - max(TIMES_USUAL * (1 - float(np.median(scores))), AT_LEAST)
    return scores.tolist(), least if len(flat) >= FEWEST else -1
