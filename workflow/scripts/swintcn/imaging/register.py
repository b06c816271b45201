"""N4 bias correction and ANTs registration to the template."""

import shutil
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import nibabel as nib
import numpy as np
import SimpleITK as sitk

from swintcn.atomic import atomic
from swintcn.errors import BadScanError
from swintcn.imaging.ants_client import AntsError, estimate_bias_field, register_images
from swintcn.imaging.geometry import (
    Grid,
    Image,
    affine_transform,
    load,
    resample,
    save,
    smoothed,
)
from swintcn.imaging.overlap import contrast, coverage, template_match
from swintcn.imaging.template import load_template
from swintcn.scans import Brain, Match, Placement
from swintcn.settings import Registration

N4_MM = 6
SLOPE_ROUNDS = 4
REGISTRATION_MM = 2
# Below this product of Dice and correlation with the template, other starting poses are tried.
RETRY_BELOW = 0.4
POSES_REFINED = 2
# Iterations at 8 and 4 mm, then at 2 mm.
COARSE, FINE = (30, 0, 0), (30, 20, 5)


def register_brain(
    scan: Brain, prefix: Path, settings: Registration, by_n4_alone: bool = False
) -> Brain:
    """Bundles of formats 1 and 2 were trained on scans that were corrected `by_n4_alone`."""
    target = load_template(settings.template)
    brain = load(scan.path)
    brain = correct_bias(brain if by_n4_alone else _without_slope(brain))
    fixed, moving = _load_fixed_image(settings.template), _for_ants(brain)
    matrix = _best_affine(fixed, moving)
    # Scored on the affine fit whatever is asked for: a rigid fit keeps a small head small, and
    # SyN bends anything into shape, so neither tells a failure from a success.
    affine = affine_transform(matrix)
    seen = coverage(Grid.of(scan.grid), fixed, affine)
    match = Match(*template_match(brain, target, affine), seen, contrast(moving, fixed, affine))
    if settings.transform == "rigid":
        matrix = _rigid_part(matrix, _centre(fixed))
    warps = _warps(fixed, moving, matrix, prefix) if settings.transform == "syn" else []
    save(brain, path := Path(f"{prefix}.nii.gz"))
    return replace(scan, path=path, placement=Placement(matrix.tolist(), match, *warps))


def affine_to_mni(brain: Image) -> np.ndarray:
    """Template points to the points of a brain that is corrected already."""
    return _best_affine(_load_fixed_image(None), _for_ants(brain))


def correct_bias(brain: Image) -> Image:
    """N4 within the brain. The field is smooth, so it is fitted coarsely and interpolated."""
    coarse = resample(brain, brain.grid.with_spacing(N4_MM), nearest=True)
    # Padded, so that the field reaches every voxel of the brain.
    shift = nib.affines.from_matvec(np.eye(3), [-1, -1, -1])
    scale = np.percentile(coarse.data[coarse.data > 0], 99)
    coarse = Image(np.pad(coarse.data, 1) * 100 / scale, coarse.affine @ shift)
    field = estimate_bias_field(
        coarse,
        mask=coarse.like(coarse.data > 5),
        shrink_factor=1,
        convergence={"iters": [25, 20, 10], "tol": 1e-4},
    )
    bias = resample(coarse.like(field), brain.grid).data
    return brain.like(np.asarray(brain.data / (scale * np.maximum(bias, 1e-3)), np.float32))


def _without_slope(brain: Image) -> Image:
    """N4 takes many iterations to undo a strong field, most of which is one slope."""
    step = np.maximum(np.round(N4_MM / 2 / brain.grid.spacing), 1).astype(int)
    sample = brain.data[tuple(slice(None, None, each) for each in step)]
    places, seen = np.argwhere(sample > 0) * step, np.log(sample[sample > 0])
    design, bright = np.c_[places, np.ones(len(seen))], np.ones(len(seen), bool)
    for _ in range(SLOPE_ROUNDS):
        slope = np.linalg.lstsq(design[bright], seen[bright])[0]
        bright = seen - design @ slope >= np.median(seen - design @ slope)
    x, y, z = np.ix_(*map(np.arange, brain.data.shape))
    field = np.exp(x * slope[0]) * np.exp(y * slope[1]) * np.exp(z * slope[2])
    return brain.like((brain.data / field).astype(np.float32))


def _best_affine(fixed: Image, moving: Image) -> np.ndarray:
    def score(matrix: np.ndarray) -> float:
        dice, correlation = template_match(moving, fixed, affine_transform(matrix))
        return correlation * dice

    def fits(kind: str, starts: list[np.ndarray], steps: tuple[int, ...]) -> list[np.ndarray]:
        found = (_linear(kind, fixed, moving, start, steps) for start in starts)
        return sorted((fit for fit in found if fit is not None), key=score, reverse=True)

    upright, *others = _starting_poses(fixed, moving)
    found = fits("Affine", fits("Similarity", [upright], COARSE), FINE)
    if not found or score(found[0]) < RETRY_BELOW:
        turned = fits("Similarity", others, COARSE)[:POSES_REFINED]
        found += fits("Affine", turned, FINE)
    if found:
        return max(found, key=score)
    if _linear("Affine", fixed, fixed, np.eye(4), COARSE) is None:
        raise RuntimeError("ANTs cannot register the template to itself. Is memory or disk full?")
    raise BadScanError("registration failed from every starting pose")


def _starting_poses(fixed: Image, moving: Image) -> Iterator[np.ndarray]:
    """Centres and volumes matched: upright, then nodding and rolled, then every quarter turn."""
    turn = nib.eulerangles.euler2mat
    tilts = [turn(**{axis: angle}) for axis in "xyz" for angle in (-np.pi / 4, np.pi / 4)]
    quarters = np.arange(4) * np.pi / 2
    turns = {
        (turn(z, y, x).round() + 0.0).tobytes(): turn(z, y, x)
        for z in quarters
        for y in quarters
        for x in quarters
    }
    upright, *square = turns.values()
    scale = np.cbrt((moving.data > 0).sum() / (fixed.data > 0).sum())
    source, target = _centre(fixed), _centre(moving)
    for rotation in [upright, *tilts, *square]:
        yield nib.affines.from_matvec(scale * rotation, target - scale * rotation @ source)


def _centre(image: Image) -> np.ndarray:
    return nib.affines.apply_affine(image.affine, np.argwhere(image.data > 0).mean(axis=0))


def _rigid_part(matrix: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """The rotation nearest to `matrix`, moving the brain's centre to the same place."""
    left, _, right = np.linalg.svd(matrix[:3, :3])
    moved = nib.affines.apply_affine(matrix, centre)
    return nib.affines.from_matvec(left @ right, moved - left @ right @ centre)


def _linear(
    kind: str, fixed: Image, moving: Image, start: np.ndarray, steps: tuple[int, ...]
) -> np.ndarray | None:
    levels = sum(count > 0 for count in steps)
    with TemporaryDirectory() as folder:
        try:
            forward, _ = _run_ants(
                kind,
                fixed,
                moving,
                start,
                folder,
                aff_iterations=steps[:levels],
                aff_shrink_factors=(4, 2, 1)[:levels],
                aff_smoothing_sigmas=(2, 1, 0)[:levels],
            )
        except AntsError:
            return None
        fit = sitk.ReadTransform(forward[0])
    origin, *tips = (np.array(fit.TransformPoint(point)) for point in np.eye(4, 3, -1).tolist())
    matrix = nib.affines.from_matvec((np.array(tips) - origin).T, origin)
    return matrix if np.linalg.det(matrix) > 0 else None


def _warps(fixed: Image, moving: Image, matrix: np.ndarray, prefix: Path) -> list[Path]:
    files = [Path(f"{prefix}.{kind}.nii.gz") for kind in ("warp", "inverse_warp")]
    with TemporaryDirectory() as folder:
        options = {"reg_iterations": (40, 20, 5)}
        forward, inverse = _run_ants("SyNOnly", fixed, moving, matrix, folder, **options)
        for source, path in zip((forward[0], inverse[1]), files, strict=True):
            with atomic(path) as partial:
                shutil.copyfile(source, partial)
    return files


def _run_ants(
    kind: str, fixed: Image, moving: Image, start: np.ndarray, folder: str, **options: Any
) -> tuple[list[str], list[str]]:
    sitk.WriteTransform(affine_transform(start), initial := f"{folder}/start.mat")
    options |= {"type_of_transform": kind, "initial_transform": initial}
    return register_images(fixed, moving, folder, **options)


@cache
def _load_fixed_image(template: Path | None) -> Image:
    return _for_ants(load_template(template))


def _for_ants(brain: Image) -> Image:
    grid = brain.grid.with_spacing(REGISTRATION_MM)
    inside = resample(brain, grid, nearest=True).data > 0
    coarse = resample(smoothed(brain, 0.7), grid)
    return coarse.like(np.where(inside, np.maximum(coarse.data, 1e-6), 0)).cropped(margin=4)
