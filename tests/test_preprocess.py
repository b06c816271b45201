import runpy
import tempfile

import nibabel as nib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import binary_erosion, binary_fill_holes

from swintcn.cohort.assemble import assemble_cohort
from swintcn.cohort.entry import Entry
from swintcn.cohort.quality import review
from swintcn.imaging.artefacts import (
    has_bright_air,
    motion_score,
    noise_score,
    with_dark_air,
    without_spikes,
)
from swintcn.imaging.geometry import Image, correlation, load, resample, save
from swintcn.imaging.phantom import draw_head
from swintcn.imaging.register import correct_bias, register_brain
from swintcn.imaging.strip import extract_brain
from swintcn.imaging.template import load_template
from swintcn.imaging.volume import make_volume, plane_grid, slab_volume
from swintcn.planning.config import load_config
from swintcn.scans import Source
from swintcn.settings import Registration, Slicing
from synthetic import AFFINE, SHAPE, brain

QC = load_config({}).qc
MARKER_MNI = (-28, -5, 30)


def to_volume(source, prefix, state, transform="affine", template=None):
    scan = extract_brain(source, f"{prefix}-brain", state)
    scan = register_brain(scan, f"{prefix}-registered", Registration(transform, template))
    volume = make_volume(scan, f"{prefix}-volume", Slicing("axial", 64), template)
    return scan.placement, load(volume.path)


def positions(image):
    return nib.affines.apply_affine(image.affine, np.moveaxis(np.indices(image.data.shape), 0, -1))


def marked_brain(path, degrees, template=None):
    """The template with a hole in the left white matter, rotated about the left-right axis."""
    template = load_template(template)
    coarse = resample(template, template.grid.with_spacing(2), nearest=True)
    hole = np.linalg.norm(positions(coarse) - MARKER_MNI, axis=-1) < 8
    pose = nib.affines.from_matvec(nib.eulerangles.euler2mat(x=np.radians(degrees)), [9, -20, 30])
    save(Image(np.where(hole, 1, coarse.data), pose @ coarse.affine), path)
    return Source("a", (path,))


def marker_error(volume):
    near = np.linalg.norm(positions(volume) - MARKER_MNI, axis=-1) < 14
    return np.linalg.norm(positions(volume)[near & (volume.data < 0.1)].mean(axis=0) - MARKER_MNI)


def test_a_severely_atrophied_head_passes_quality_control(tmp_path):
    save(draw_head(seed=0, atrophy=1.3), tmp_path / "head.nii")
    scan, volume = to_volume(Source("a", (tmp_path / "head.nii",)), tmp_path / "a", "raw")
    assert scan.match.dice > 0.95
    assert scan.match.correlation > 2 * QC.min_correlation
    assert volume.data.shape == (224, 224, 64)


def test_registration_repeats_exactly_and_leaves_no_files(tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    source = marked_brain(tmp_path / "brain.nii", degrees=12)
    first, second = (to_volume(source, tmp_path / name, "stripped")[1] for name in "ab")
    np.testing.assert_array_equal(first.data, second.data)
    assert marker_error(first) < 1.5
    assert not list(scratch.iterdir())


def test_an_upside_down_head_is_found_from_another_pose(tmp_path):
    scan, volume = to_volume(marked_brain(tmp_path / "b.nii", 170), tmp_path / "a", "stripped")
    assert scan.match.dice > 0.95
    assert marker_error(volume) < 1.5


@pytest.mark.parametrize("transform", ["rigid", "syn"])
def test_other_transforms_onto_the_users_template(tmp_path, transform):
    mni, own = load_template(), tmp_path / "own.nii"
    save(resample(mni, mni.grid.with_spacing(1.5), nearest=True), own)
    source = marked_brain(tmp_path / "b.nii", 10, own)
    scan, volume = to_volume(source, tmp_path / "a", "stripped", transform, own)
    assert marker_error(volume) < 2
    assert (scan.warp is not None) == (transform == "syn")
    linear = np.array(scan.matrix)[:3, :3]
    assert np.allclose(linear @ linear.T, np.eye(3)) == (transform == "rigid")


def test_a_hot_voxel_and_bright_air_are_mended_and_ghosts_are_scored():
    head = draw_head(seed=0, atrophy=0)
    data, rng = head.data.astype(np.float32), np.random.default_rng(0)
    hot = data.copy()
    hot[60, 70, 70] = 100 * data.max()
    assert np.abs(without_spikes(head.like(hot)).data - data).max() < 0.1 * data.max()
    assert without_spikes(head).data is head.data

    tissue = binary_fill_holes(data > 0.3 * data.max())
    ratio = head.like(np.where(tissue, data, rng.uniform(0, data.max(), data.shape)))
    assert (has_bright_air(ratio), has_bright_air(head)) == (True, False)
    mended, deep = with_dark_air(ratio).data, binary_erosion(tissue, iterations=9)
    assert np.percentile(mended[~tissue], 95) < 0.1 * data.max()
    assert correlation(mended[deep], data[deep]) > 0.999

    lines = data.shape[1]
    shifts = np.exp(2j * np.pi * np.fft.fftfreq(lines) * rng.uniform(-4, 4, lines))
    moved = np.abs(np.fft.ifft(np.fft.fft(data, axis=1) * shifts[:, None], axis=1))
    scores = [motion_score(head.like(own), head.like(deep * data)) for own in (data, moved)]
    assert scores[0] < QC.max_motion / 4 and scores[1] > QC.max_motion


@pytest.mark.parametrize("share", [0.02, 0.08])
def test_the_noise_score_is_the_planted_noise(share):
    ball = np.linalg.norm(np.indices((50, 50, 50)) - 24.5, axis=0) < 22
    data = ball * np.random.default_rng(0).normal(300, 300 * share, ball.shape)
    assert noise_score(Image(data, np.eye(4))) == pytest.approx(share, rel=0.15)


@pytest.mark.realdata
def test_a_real_head_with_the_flaws_from_the_field(real_data, tmp_path):
    makers = runpy.run_path(real_data.parent / "field/odd_scans.py")
    head = real_data / "ixi/t1/IXI012-HH-1211_T1.nii.gz"
    paths = makers["usable"](head, tmp_path) | makers["unusable"](head, tmp_path)
    paths = {name: paths[name] for name in ("clean", "mp2rage", "bias", "motion")}
    made = {}
    for name, path in paths.items():
        scan = extract_brain(Source(name, (path,)), tmp_path / f"{name}-brain", "raw")
        scan = register_brain(scan, tmp_path / f"{name}-fit", Registration("affine", None))
        made[name] = make_volume(scan, tmp_path / f"{name}-volume", Slicing("axial", 64), None)
    rows = review([Entry(name, name) for name in made], made, QC)
    assert [row.reason.partition(":")[0] for row in rows] == ["", "", "", "heavy motion"]
    assert {row.person for row in rows[:3]} == {"bias"}
    clean, *others = (load(row.volume).data for row in rows[:3])
    assert min(correlation(clean[clean > 0], other[clean > 0]) for other in others) > 0.98


def test_n4_removes_a_planted_field():
    template = load_template()
    clean = resample(template, template.grid.with_spacing(2), nearest=True)
    biased = clean.like(clean.data * np.exp(positions(clean)[..., 0] / 250))
    half = len(clean.data) // 2

    def right_over_left(image):
        return image.data[-half:].sum() / image.data[:half].sum()

    assert right_over_left(biased) > 1.2
    assert right_over_left(correct_bias(biased)) == pytest.approx(right_over_left(clean), abs=0.05)


@given(st.sampled_from(["axial", "coronal", "sagittal"]), st.integers(2, 70))
def test_slabs_keep_the_mass_and_its_place(axis, slices):
    image = Image(brain(0, grade=2), AFFINE)
    volume = slab_volume(
        image, plane_grid(image.grid, np.zeros(3), np.array(SHAPE) - 1, axis), slices
    )
    assert volume.data.shape == (224, 224, slices)
    masses = [one.data.sum(dtype=float) * np.prod(one.grid.spacing) for one in (image, volume)]
    assert masses[1] == pytest.approx(masses[0], rel=0.02)
    centres = [
        nib.affines.apply_affine(
            one.affine, np.average(np.argwhere(one.data), 0, one.data[one.data != 0])
        )
        for one in (image, volume)
    ]
    np.testing.assert_allclose(*centres, atol=2)


@pytest.mark.realdata
def test_the_five_real_heads_pass_and_supine_agrees_with_prone(real_data, tmp_path):
    cohort = assemble_cohort(load_config({"data": {"scans": str(real_data / "whole-head")}}))
    assert len(cohort.wanted) == 5
    volumes = {}
    for entry in cohort.wanted:
        scan, volume = to_volume(cohort.sources[entry.name], tmp_path / entry.name, "raw")
        assert scan.match.dice >= 0.94
        assert scan.match.correlation > QC.min_correlation
        assert scan.match.coverage > QC.min_coverage
        volumes[entry.subject] = volume.data
    supine, prone, other = map(
        volumes.get, ["dicom_decubitus_HFS", "dicom_decubitus_HFP", "OAS1_0001"]
    )
    inside = (supine > 0) & (prone > 0) & (other > 0)
    assert correlation(supine[inside], prone[inside]) > 0.85
    assert correlation(supine[inside], other[inside]) < 0.6
