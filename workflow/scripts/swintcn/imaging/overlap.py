"""How well a registered brain matches the template."""

import numpy as np
import SimpleITK as sitk

from swintcn.imaging.geometry import Grid, Image, correlation, resample


def template_match(brain: Image, template: Image, transform: sitk.Transform) -> tuple[float, float]:
    """Dice of the two brains, and their correlation where both are brain.

    Any ellipsoid can be stretched to a good Dice; only the correlation sees the anatomy inside.
    """
    moved = resample(brain, template.grid, transform, nearest=True).data
    ours, theirs = moved > 0, template.data > 0
    both = ours & theirs
    dice = float(2 * both.sum() / (ours.sum() + theirs.sum()))
    return dice, correlation(moved[both], template.data[both])


def coverage(field_of_view: Grid, template: Image, transform: sitk.Transform) -> float:
    """The share of the template's brain that lies within the scan's field of view."""
    coarse = field_of_view.with_spacing(2)
    scanned = Image(np.ones(coarse.shape, np.float32), coarse.affine)
    seen = resample(scanned, template.grid, transform, nearest=True).data
    return float(seen[template.data > 0].mean())


def contrast(brain: Image, template: Image, transform: sitk.Transform) -> float:
    """How much brighter the brain is at the template's white matter than at its grey, as a share:
    positive in a T1, and negative in FLAIR, T2 and proton density."""
    moved = resample(brain, template.grid, transform).data
    both = (moved > 0) & (template.data > 0)
    ours, theirs = moved[both], template.data[both]
    if not both.any():
        return 0.0
    dark, middle, bright = np.percentile(theirs, [30, 55, 80])
    white, grey = ours[theirs >= bright], ours[(theirs >= dark) & (theirs <= middle)]
    return float(1 - np.median(grey) / np.median(white))
