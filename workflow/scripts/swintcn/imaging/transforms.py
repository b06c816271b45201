"""A scan's transforms. An aligned scan has no placement, and stays where it is."""

from pathlib import Path

import numpy as np
import SimpleITK as sitk

from swintcn.imaging.geometry import affine_transform
from swintcn.scans import Placement


def template_to_scan(placement: Placement | None) -> sitk.Transform:
    """Takes template points to scan points, which is what resampling into the template needs."""
    linear = affine_transform(placement.matrix if placement else np.eye(4))
    warp = placement.warp if placement else None
    # A composite applies its last transform first.
    return sitk.CompositeTransform([linear, _field(warp)]) if warp else linear


def scan_to_template(placement: Placement | None) -> sitk.Transform:
    linear = affine_transform(np.linalg.inv(placement.matrix) if placement else np.eye(4))
    warp = placement.inverse_warp if placement else None
    return sitk.CompositeTransform([_field(warp), linear]) if warp else linear


def _field(path: Path) -> sitk.Transform:
    return sitk.DisplacementFieldTransform(sitk.ReadImage(str(path), sitk.sitkVectorFloat64))
