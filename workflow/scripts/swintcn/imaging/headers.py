"""Opening a volume file, and deciding which geometry its header really states."""

from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from nibabel.arrayproxy import ArrayProxy
from nibabel.openers import ImageOpener

from swintcn.errors import BadScanError
from swintcn.imaging.limits import checked_shape

QUATERNION_FIELDS = ("quatern_b", "quatern_c", "quatern_d")
QUATERNION_TOLERANCE = 1e-3
VOXEL_VOLUME_TOLERANCE = 0.01
# The codes of a transform to a standard space: Talairach, MNI and any other template.
STANDARD_SPACE_CODES = (3, 4, 5)
MGH_FLAG_OFFSET = 28
MAX_DEFLATE_RATIO = 1032


def load_volume(path: Path) -> Any:
    """Return nibabel's image, without reading its voxels."""
    try:
        image: Any = nib.load(path, mmap=False)
    except ValueError:
        if not path.name.lower().endswith((".nii", ".nii.gz")):
            raise
        # Without an sform, nibabel decodes the quaternion as it loads.
        with ImageOpener(str(path)) as file:
            header = _normalize_quaternion(nib.Nifti1Header.from_fileobj(file))
        image = nib.Nifti1Image(ArrayProxy(str(path), header, mmap=False), None, header)
    checked_shape(image.shape)
    data_path = Path(image.dataobj.file_like)
    capacity = data_path.stat().st_size
    if data_path.suffix.lower() in (".gz", ".mgz"):
        capacity *= MAX_DEFLATE_RATIO
    # nibabel allocates what the header claims before it reads.
    if (size := np.prod(image.shape, dtype=float) * image.get_data_dtype().itemsize) > capacity:
        raise BadScanError(f"unreadable or truncated: too small for its header's {size:.0f} bytes")
    return image


def get_header_affine(image: Any, is_aligned: bool) -> np.ndarray | None:
    """Return the affine in millimetres, or None where nibabel would only guess one.

    Unless the scan `is_aligned`, an sform that rescales it is not used: it would scale all volumes.
    """
    if isinstance(image, nib.MGHImage):
        # nibabel overwrites the flag as it loads.
        with ImageOpener(str(image.get_filename())) as file:
            has_geometry = any(file.read(MGH_FLAG_OFFSET + 2)[MGH_FLAG_OFFSET:])
        return np.array(image.affine, float) if has_geometry else None
    if not isinstance(image, nib.Nifti1Pair):
        return None
    header = _normalize_quaternion(image.header)
    (sform, sform_code), (qform, _) = header.get_sform(coded=True), header.get_qform(coded=True)
    if sform is not None and qform is not None:
        ratio = np.linalg.det(sform) / np.linalg.det(qform)
        if ratio < 0:
            return None  # the two disagree on which side is left
        is_rescaled = abs(ratio - 1) > VOXEL_VOLUME_TOLERANCE and not is_aligned
        if is_rescaled and ratio and sform_code == 1:
            raise BadScanError(
                f"the header's sform and qform both claim the scanner's space, but their voxel "
                f"volumes differ by a factor of {ratio:.2f}: correct one of them"
            )
        sform = None if is_rescaled or not ratio else sform
    elif sform is not None and sform_code in STANDARD_SPACE_CODES and not is_aligned:
        # Only pixdim still has the true size. A registration never rescales by as much as half.
        scales = np.linalg.norm(sform[:3, :3], axis=0) / header.get_zooms()[:3]
        sform = sform / [*scales, 1] if np.all((scales > 2 / 3) & (scales < 3 / 2)) else sform
    affine = qform if sform is None else sform
    unit_mm = {"meter": 1000, "micron": 0.001}.get(header.get_xyzt_units()[0], 1)
    return None if affine is None else np.diag([unit_mm] * 3 + [1]) @ affine


def _normalize_quaternion(header: Any) -> Any:
    """Return a copy of `header` whose quaternion is no longer than 1, if rounding made it so."""
    header, norm = header.copy(), np.linalg.norm([float(header[f]) for f in QUATERNION_FIELDS])
    if 1 < norm < 1 + QUATERNION_TOLERANCE:
        for field in QUATERNION_FIELDS:
            header[field] = header[field] / norm
    return header
