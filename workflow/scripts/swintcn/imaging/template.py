"""The template that scans are registered to."""

from functools import cache
from importlib.metadata import distribution
from pathlib import Path

import numpy as np

from swintcn.errors import BadScanError, StudyError
from swintcn.imaging.geometry import Image, load, resample
from swintcn.imaging.read import read_reference

MAX_TEMPLATE_ML = 2600
_MNI = "nilearn/datasets/data/mni_icbm152_t1_tal_nlin_sym_09a_converted.nii.gz"


def mni_path() -> Path:
    # Located without importing nilearn, which takes seconds.
    return Path(str(distribution("nilearn").locate_file(_MNI)))


@cache
def load_template(path: Path | None = None) -> Image:
    """A brain-only template at 1 mm: the user's, or nilearn's copy of MNI 2009a."""
    if path is None:
        return load(mni_path())
    try:
        template = read_reference(path)
    except BadScanError as error:
        raise StudyError(f"registration.template, {path}: {error}") from None
    if (template.data > 0).sum() * np.prod(template.grid.spacing) > MAX_TEMPLATE_ML * 1000:
        raise StudyError(f"registration.template, {path}: must be zero outside the brain.")
    return resample(template, template.grid.with_spacing(1))
