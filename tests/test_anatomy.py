from dataclasses import replace

import nibabel as nib
import numpy as np
import pytest
from scipy import stats
from scipy.ndimage import gaussian_filter

from swintcn.anatomy.bias import flattened
from swintcn.anatomy.fit import TemplateFit
from swintcn.anatomy.measure import measure_anatomy, symmetric
from swintcn.anatomy.norms import compare, fit_norms, fitting_norm
from swintcn.anatomy.regions import SIDED, TISSUE_COLUMNS
from swintcn.anatomy.territories import medial_temporal
from swintcn.anatomy.tissue import tissue_shares
from swintcn.errors import BadScanError
from swintcn.imaging.desikan import filled, packaged_labels
from swintcn.imaging.geometry import Image, load, resample, save
from swintcn.imaging.intensity import white_level
from swintcn.imaging.register import correct_bias
from swintcn.imaging.strip import extract_brain
from swintcn.imaging.template import load_template
from swintcn.scans import Anatomy, Brain, Placement, Source
from swintcn.settings import Measuring
from swintcn.training.features import FEATURES, Measured

IN_MNI = Measuring(True, None)


def slab(slices=6):
    """Folded tissues in an oval: their brightness, and which is where."""
    folds = gaussian_filter(np.random.default_rng(0).standard_normal((160, 160)), 3)
    inside = np.hypot(*(np.indices(folds.shape) - 79.5)) < 65
    kinds = np.digitize(folds, np.quantile(folds, [0.2, 0.55])) + 1
    kinds = np.repeat((kinds * inside)[..., None], slices, axis=2)
    noise = np.random.default_rng(1).normal(1, 0.03, kinds.shape)
    return (np.array([0, 25, 65, 100])[kinds] * noise).astype(np.float32), kinds


def test_tissues_are_found_under_a_bias_field_and_pictures_scaled_one_by_one():
    data, kinds = slab()
    field = np.exp(0.45 * np.linspace(-1, 1, 160))[:, None, None] * [1, 0.85, 1.1, 1, 0.9, 1.15]
    biased = Image(data * field, np.eye(4))

    def right(brain):
        shares = np.array([tissue.data for tissue in tissue_shares(brain)])
        np.testing.assert_allclose(shares.sum(axis=0), kinds > 0, atol=1e-5)
        return np.mean((shares.argmax(axis=0) + 1 == kinds)[kinds > 0])

    assert right(biased) < 0.85 < 0.99 < right(flattened(biased, by_slice=True))


def test_grey_matter_is_not_taken_for_csf_where_there_is_little():
    rng, sizes = np.random.default_rng(0), [4_000, 6_000, 52_000, 38_000]
    csf, edge, grey, white = (
        rng.normal(20, 4, sizes[0]),
        rng.uniform(20, 50, sizes[1]),
        rng.normal(58, 9, sizes[2]),
        rng.normal(95, 6, sizes[3]),
    )
    data = np.pad(
        rng.permutation(np.r_[csf, edge, grey, white]).reshape(100, 100, 10),
        [(30, 30), (30, 30), (0, 0)],
    )
    assert tissue_shares(Image(data, np.eye(4))).csf.data.sum() < 1.2 * sum(sizes[:2])


def test_scalp_left_on_does_not_move_the_white_level():
    data, _ = slab()
    radius = np.hypot(*(np.indices(data.shape[:2]) - 79.5))
    rough = data.copy()
    rough[(radius > 68) & (radius < 73)] = 250
    assert white_level(rough) == pytest.approx(white_level(data), rel=0.01)
    assert white_level(data) == pytest.approx(100, rel=0.04)


@pytest.mark.parametrize("slices", [1, 6])
def test_a_slab_gets_tissue_maps_on_its_own_grid_and_no_regions(tmp_path, slices):
    data, kinds = slab(slices)
    image = Image(data.transpose(0, 2, 1), np.diag([1.0, 2, 1, 1]))
    save(image, tmp_path / "a.nii")
    scan = Brain("a", tmp_path / "a.nii", 1, image.grid.stored())
    anatomy = measure_anatomy(scan, tmp_path / "a", Measuring(False, "coronal"))
    expected = np.bincount(kinds.ravel())[1:] * 2 / 1000
    assert [anatomy.ml[name] for name in TISSUE_COLUMNS] == pytest.approx(expected, rel=0.02)
    assert len(anatomy.ml) == 4
    grey = load(anatomy.tissues.grey)
    np.testing.assert_array_equal(grey.affine, image.affine)
    assert np.mean((grey.data > 0.5) == (kinds == 2).transpose(0, 2, 1)) > 0.99


def test_what_cannot_be_measured_is_a_bad_scan_and_no_failed_job(tmp_path):
    data = np.zeros((60, 60, 4), np.float32)
    data[11, 5:50] = 1
    save(image := Image(data, np.eye(4)), tmp_path / "a.nii")
    scan = Brain("a", tmp_path / "a.nii", 1, image.grid.stored())
    with pytest.raises(BadScanError, match="a line or a dot"):
        measure_anatomy(scan, tmp_path / "a", Measuring(False, "axial"))
    far = nib.affines.from_matvec(np.eye(3), [0, 0, 500])
    brain = Image(slab()[0], np.eye(4))
    with pytest.raises(BadScanError, match="could not be warped"):
        TemplateFit(
            replace(medial_temporal(), iterations="2x0x0"), brain, tissue_shares(brain), far
        )


def test_the_filled_atlas_leaves_none_of_the_brain_out():
    template = load_template()
    brain = resample(template, grid := template.grid.with_spacing(3), nearest=True).data > 0
    labels = packaged_labels(grid)
    assert (labels.data[brain] > 0).mean() < 0.8 < 0.995 < (filled(labels).data[brain] > 0).mean()
    assert (filled(labels).data == labels.data)[labels.data > 0].all()


def test_a_small_head_with_a_planted_loss_gives_its_own_millilitres(tmp_path):
    """The template at 0.9 of its size and turned, with part of the left hippocampus gone."""
    template = load_template()
    brain = resample(template, template.grid.with_spacing(1.5), nearest=True)
    atlas = packaged_labels(brain.grid).data
    points = nib.affines.apply_affine(brain.affine, np.moveaxis(np.indices(atlas.shape), 0, -1))
    lost = (atlas == 17) & (points[..., 0] < -28)
    brain.data[lost] = 0.25 * brain.data.max()
    pose = nib.affines.from_matvec(0.9 * nib.eulerangles.euler2mat(x=0.2), [5, -9, 20])
    save(posed := Image(brain.data, pose @ brain.affine), tmp_path / "a.nii")
    voxel_ml = (0.9 * 1.5) ** 3 / 1000
    size, placement = (brain.data > 0).sum() * voxel_ml, Placement(pose.tolist(), None)
    scan = Brain("a", tmp_path / "a.nii", size, posed.grid.stored(), placement)
    anatomy = measure_anatomy(scan, tmp_path / "a", IN_MNI)

    ml = anatomy.ml
    assert sum(ml[name] for name in TISSUE_COLUMNS) == pytest.approx(size, rel=1e-3)
    assert ml["right_thalamus_ml"] == pytest.approx((atlas == 49).sum() * voxel_ml, rel=0.1)
    assert ml["right_hippocampus_ml"] == pytest.approx((atlas == 53).sum() * voxel_ml, rel=0.15)
    missing = ml["right_hippocampus_ml"] - ml["left_hippocampus_ml"]
    fewer = (atlas == 53).sum() - ((atlas == 17) & ~lost).sum()
    # A warp takes up part of a loss from the neighbours, as docs/anatomy.md says.
    assert 0.6 < missing / (fewer * voxel_ml) < 1.1
    assert ml["left_temporal_horn_ml"] > ml["right_temporal_horn_ml"] + 0.5 * missing
    assert load(anatomy.modulated.grey).data.sum() * 8 / 1000 == pytest.approx(
        ml["grey_matter_ml"], rel=0.02
    )
    csf = load(anatomy.modulated.csf)
    turned = resample(Image(csf.data, np.diag([-1, 1, 1, 1]) @ csf.affine), csf.grid)
    assert np.corrcoef([symmetric(one).data.ravel() for one in (csf, turned)])[0, 1] > 0.999
    # The three maps that models read share one grid of 4 mm, and a head of 1,500 ml.
    kinds = "csf", "grey_matter", "white_matter"
    read = [FEATURES[kind].read(Measured(scan.path, anatomy)).sum(dtype=float) for kind in kinds]
    assert sum(read) * 4**3 / 1000 == pytest.approx(1500, rel=0.1)
    assert read[2] / read[1] == pytest.approx(ml["white_matter_ml"] / ml["grey_matter_ml"], rel=0.1)
    ours = load(anatomy.labels).data == 1 + [name for name, _ in SIDED].index("right_hippocampus")
    assert 2 * (ours & (atlas == 53)).sum() / (ours.sum() + (atlas == 53).sum()) > 0.85


@pytest.mark.realdata
def test_real_atrophy_shows_in_a_study_with_a_template_of_its_own(real_data, tmp_path):
    path = real_data / "oasis1-repeats/OAS1_0179_MR1_mpr-1_anon.nii.gz"
    brain = extract_brain(Source("a", (path,)), tmp_path / "brain", "raw")
    save(correct_bias(load(brain.path)), brain.path)
    elsewhere = replace(brain, placement=Placement(np.eye(4).tolist(), None))
    ml = measure_anatomy(elsewhere, tmp_path / "a", Measuring(False, None)).ml
    # FreeSurfer gives 4.1 and 38.5. Its hippocampi of the three other people there are 6.9 or more.
    assert 4 < ml["left_hippocampus_ml"] + ml["right_hippocampus_ml"] < 6
    ventricles = ml["left_lateral_ventricle_ml"] + ml["right_lateral_ventricle_ml"]
    assert ventricles == pytest.approx(38.5, rel=0.15)


def control(head, grey):
    return Anatomy("a", {"intracranial_ml": head, "grey_matter_ml": grey}, *[None] * 5)


def test_norms_are_the_textbook_prediction_interval():
    rng = np.random.default_rng(0)
    heads = rng.uniform(1200, 1700, 12)
    greys = 0.4 * heads * np.exp(rng.normal(0, 0.05, 12))
    (norm,) = fit_norms([(control(*pair), None) for pair in zip(heads, greys, strict=True)])
    (row,) = compare(control(1800, 600), 70, fitting_norm([norm], 70))
    x, y, new = np.log(heads), np.log(greys), np.log(1800)
    line = stats.linregress(x, y)
    spread = line.stderr * np.sqrt(x.var() * (12 + 1) + (new - x.mean()) ** 2)
    expected = stats.t.interval(0.95, 10, line.intercept + line.slope * new, spread)
    assert [row.low, row.high] == pytest.approx(np.exp(expected))


def test_norms_allow_for_age_where_it_is_given_and_need_enough_controls():
    rng = np.random.default_rng(0)
    ages = rng.uniform(50, 90, 200)
    controls = [(control(1500, 900 * np.exp(rng.normal(-age / 150, 0.02))), age) for age in ages]
    norms, scan = fit_norms(controls), control(1500, 900 * np.exp(-88 / 150))
    young, old, unknown = (
        compare(scan, age, fitting_norm(norms, age))[0] for age in (55, 88, None)
    )
    assert young.centile < 1 < unknown.centile < 15 < 35 < old.centile < 65
    assert fit_norms(controls[:9]) == []
