import nibabel as nib
import numpy as np
import pandas as pd
import pytest
import torch
from captum.attr import IntegratedGradients
from monai.visualize import GradCAMpp
from scipy import stats
from torch import nn

from small_models import SETTINGS, SWIN_TCN, small_classifier
from swintcn.errors import StudyError
from swintcn.explain import integrated_gradients as attribution
from swintcn.explain.atlas import Atlas, load_atlas
from swintcn.explain.gradcam import CAMS, activation_map, gradcam_pp
from swintcn.explain.groups import fold_agreement, pattern, t_test
from swintcn.explain.integrated_gradients import integrated_gradients
from swintcn.explain.listing import Attention, MapEntry, MapFiles, choose_examples
from swintcn.explain.maps import in_scan_space
from swintcn.explain.regions import region_table
from swintcn.explain.target import contrast
from swintcn.explain.verdicts import group_verdicts, map_verdicts
from swintcn.imaging.geometry import Grid, Image, correlation
from swintcn.models.encoders import build_encoder, pretrained_weights
from swintcn.models.fold_model import FoldModel, Member
from swintcn.models.pooling import pool_tokens
from swintcn.models.projection import Projection
from swintcn.planning.config import load_config
from swintcn.report.check_figures import slice_attention
from swintcn.report.overlays import Explained
from swintcn.scans import Brain, Placement
from swintcn.settings import AtlasChoice
from swintcn.training.classifier import Classifier
from swintcn.training.devices import Compute
from synthetic import AFFINE, SHAPE, brain, case, write_atlas, write_scan


def test_gradcam_is_monais_under_a_global_mean():
    torch.manual_seed(0)
    pool = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(6, 2))
    network = nn.Sequential(nn.Conv2d(1, 6, 3), nn.Softplus(), pool)
    picture = torch.rand(1, 1, 9, 9)
    theirs = GradCAMpp(network, "1").compute_map(picture, class_idx=1)[0].detach()
    tokens = network[:2](picture).permute(0, 2, 3, 1)
    (gradient,) = torch.autograd.grad(pool(tokens.permute(0, 3, 1, 2))[0, 1], tokens)
    ours = gradcam_pp(tokens.detach(), gradient)
    torch.testing.assert_close(ours / ours.max(), theirs / theirs.max(), atol=2e-3, rtol=0)


def test_both_cams_are_the_published_formulas_on_the_pretrained_swin_and_a_head():
    torch.manual_seed(0)
    encoder = build_encoder(
        SWIN_TCN.encoder, (2, 224, 224), pretrained_weights(SWIN_TCN.encoder, None)
    )
    tensors = {"mean": torch.zeros(2, 16, 384), "basis": torch.randn(16 * 384, 8) / 80}
    tensors |= {"scale": torch.ones(2, 16), "patterns": torch.zeros(384, 0), "bias": torch.zeros(3)}
    member = Member(Projection(**tensors, probe=torch.randn(2, 16 * 384, 3) / 1000), SETTINGS)
    nn.init.normal_(member.head.classifier.weight, std=0.01)
    model = FoldModel([member], 1, SWIN_TCN.encoder)
    slices = torch.from_numpy(brain(0, 2)[..., :2].T / 1000)
    tokens = encoder(nn.functional.interpolate(slices[None], 224)[0]).requires_grad_()
    logits = model(pool_tokens(tokens)[None])[0]
    (gradients,) = torch.autograd.grad((logits[1] + logits[2]) / 2 - logits[0], tokens)

    expected = {name: np.zeros((2, 14, 14)) for name in CAMS}
    for at, channel in np.ndindex(2, 384):
        a, g = (one[at, ..., channel].detach().double().numpy() for one in (tokens, gradients))
        alpha = g**2 / (2 * g**2 + a.sum() * g**3)
        expected["gradcam++"][at] += (alpha * g.clip(0)).sum() * a
        expected["layercam"][at] += g.clip(0) * a
    classifier = Classifier(model, None, 2, Compute("cpu", "fp32"))
    classifier.shape = (2, 14, 14)
    for name, values in expected.items():
        ours = activation_map(classifier, tokens, torch.tensor(0.0), name)
        np.testing.assert_allclose(ours, values.clip(0), atol=1e-4 * values.max())
        assert values.max() > 0


def test_the_group_test_is_scipys_and_holds_its_error_rate():
    rng, outcome = np.random.default_rng(0), np.arange(40) % 2
    rows, none = rng.standard_normal((40, 300)).astype(np.float32), np.zeros((40, 0))
    rows[:, :5] += 2.5 * outcome[:, None]
    t, limit = t_test(rows, outcome, none, 0)
    np.testing.assert_allclose(t, stats.ttest_ind(rows[1::2], rows[::2]).statistic, atol=1e-3)
    assert np.flatnonzero(np.abs(t) > limit).tolist() == [0, 1, 2, 3, 4]
    # The voxels are independent, so Bonferroni's bound is nearly exact.
    assert limit == pytest.approx(stats.t.isf(0.025 / 300, 38), abs=0.2)
    alarms = 0
    for seed in range(100):
        site = outcome[:, None] + rng.normal(0, 0.5, (40, 1))
        t, limit = t_test(rng.standard_normal((40, 30)) + 2 * site, outcome, site, seed)
        alarms += np.abs(t).max() > limit
    assert 1 <= alarms <= 11


def test_a_pattern_shows_the_signal_and_not_the_voxel_that_cancels_noise():
    signal, noise = np.random.default_rng(0).standard_normal((2, 4000))
    rows = np.c_[2 * signal + noise, noise]
    assert pattern(rows, rows @ [1, -1]) == pytest.approx([2, 0], abs=0.08)


def test_folds_agree_only_on_what_they_share():
    rng = np.random.default_rng(0)
    noise, folds = rng.standard_normal((30, 500)), np.arange(30) % 3
    assert abs(fold_agreement(noise, folds)) < 0.1
    assert fold_agreement(noise + rng.standard_normal(500), folds) > 0.85


def test_figures_cut_through_the_brain():
    volume, values = np.zeros((20, 20, 5)), np.zeros((20, 20, 5))
    volume[2:18, 2:18, 1:4], volume[9, 9, 0] = 1, 1
    values[9, 9, 0], values[5, 6, 2] = 9, 1
    example = Explained("", Image(volume, np.eye(4)), {"gradcam": values})
    assert (example.peak(), example.spread_slices(5)) == ((5, 6, 2), [1, 2, 3])


def by_captum(classifier, slices, baseline, **options):
    def margin(volume):
        return contrast(classifier.model(pool_tokens(classifier.encoder(volume[0]))[None]))

    method = IntegratedGradients(margin)
    return method.attribute(slices[None], baseline[None], internal_batch_size=1, **options)[0]


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_integrated_gradients_is_complete_and_agrees_with_plain_captum(precision):
    baseline = torch.full((2, 224, 224), 0.6)
    slices = baseline.clone()
    slices[1, 40:70, 40:70] = 0.9
    classifier = small_classifier(2, precision)
    ours, error = integrated_gradients(classifier, slices, baseline, most=48)
    assert error <= 0.05
    assert ours.count_nonzero() == ours[1, 40:70, 40:70].count_nonzero() > 0
    theirs = by_captum(classifier, slices, baseline, n_steps=24)
    assert correlation(ours.numpy(), theirs.numpy()) > 0.97


def test_a_linear_models_shortcut_changes_no_attribution(monkeypatch):
    classifier, baseline = small_classifier(2, "fp32"), torch.full((2, 224, 224), 0.6)
    (member,) = classifier.model.members
    assert not classifier.model.is_linear
    member.head.classifier.weight.zero_(), member.projection.probe.normal_()
    assert classifier.model.is_linear
    slices = baseline + 0.2 * torch.rand(2, 224, 224)
    quick = integrated_gradients(classifier, slices, baseline, most=6)[0]
    monkeypatch.setattr(FoldModel, "is_linear", False)
    assert quick.any()
    torch.testing.assert_close(quick, integrated_gradients(classifier, slices, baseline, most=6)[0])


def test_the_sum_along_the_path_is_captums_midpoint_rule():
    classifier, baseline = small_classifier(2, "fp32"), torch.full((2, 224, 224), 0.6)
    slices = baseline + 0.2 * torch.rand(2, 224, 224)
    theirs = by_captum(classifier, slices, baseline, n_steps=3, method="riemann_middle")
    ours = integrated_gradients(classifier, slices, baseline, most=3)[0]
    assert (ours - theirs).norm() < 1e-3 * theirs.norm()


def test_refinement_computes_each_midpoint_once(monkeypatch):
    classifier, baseline = small_classifier(2, "fp32"), torch.full((2, 224, 224), 0.6)
    slices, fractions = baseline + 0.2 * torch.rand(2, 224, 224), []
    sum_at = attribution.PathGradients.sum_at

    def record_fractions(path, batch, embedder):
        fractions.extend(batch.tolist())
        return sum_at(path, batch, embedder)

    monkeypatch.setattr(attribution.PathGradients, "sum_at", record_fractions)
    monkeypatch.setattr(attribution, "MAX_COMPLETENESS_ERROR", 0)
    ours = integrated_gradients(classifier, slices, baseline, most=16)[0]
    assert sorted(fractions) == pytest.approx([(step + 0.5) / 15 for step in range(15)])
    theirs = by_captum(classifier, slices, baseline, n_steps=15, method="riemann_middle")
    assert (ours - theirs).norm() < 1e-3 * theirs.norm()


def test_examples_prefer_correct_predictions():
    cases = [("a", "AD", "CN"), ("b", "AD", "AD"), ("c", "CN", "CN")]
    rows = [MapEntry(case(*known), 0, called, "gradcam", None) for *known, called in cases]
    assert [row.scan.subject for row in choose_examples(rows, "AD", 5)] == ["b", "a"]


def test_a_map_returns_to_its_place_in_a_turned_and_mirrored_scan():
    values = np.zeros((20, 20, 20), np.float32)
    values[4, 10, 15] = 1
    to_scan = nib.affines.from_matvec(nib.eulerangles.euler2mat(z=np.pi / 2), [30, 1, 2])
    grid = Grid((40, 40, 40), nib.affines.from_matvec(np.diag([-1.0, 1, 1]), [35, -5, 0]))
    made = Brain("a", None, 0, grid.stored(), Placement(to_scan.tolist(), None))
    native = in_scan_space(Image(values, np.eye(4)), made)
    peak = np.unravel_index(native.data.argmax(), grid.shape)
    assert nib.affines.apply_affine(native.affine, peak) == pytest.approx([20, 5, 17])


def test_region_statistics_match_a_hand_calculation(tmp_path):
    def line(name, values):
        return write_scan(tmp_path / name, np.float32(values).reshape(-1, 1, 1))

    atlas = Atlas(["a", "b"], np.array([0, 1, 1, 2, 0]).reshape(-1, 1, 1), np.array([True, False]))
    scan, values = case(volume=line("v.nii", [1, 1, 1, 1, 0])), line("map.nii", [-6, 1, 1, 0, 2])
    entry = MapEntry(scan, 0, "CN", "ig", MapFiles(values, None))
    target, _, b = region_table([entry], atlas).to_dict("records")[:3]
    keys = "share", "chance", "inside_outside_ratio", "outside_brain"
    assert [target[key] for key in keys] == pytest.approx([6 / 8, 1 / 4, 6 / (2 / 3), 2 / 10])
    assert [b[key] for key in keys[:3]] == pytest.approx([2 / 8, 2 / 4, 1 / 3])


@pytest.mark.parametrize(
    ("error", "correlation", "margins", "passed"),
    [
        ("0.05", "0.49", ["1", "0.2", "1", "0.3"], True),
        ("0.051", "0.5", ["1", "0.3", "1", "0.3"], False),
    ],
)
def test_each_check_of_the_maps_can_pass_and_fail(error, correlation, margins, passed):
    verdicts = map_verdicts(
        pd.DataFrame(
            {"subject": "a", "method": ["gradcam", "ig"], "completeness_error": ["", error]}
        ),
        pd.DataFrame({"method": ["ig"], "correlation": correlation}),
        pd.DataFrame(
            {"method": "ig", "order": ["map", "map", "random", "random"], "margin": margins}
        ),
    )
    assert [verdict.passed for verdict in verdicts] == [passed] * 3
    names = ["outside_brain", "fold_agreement", "tissue_correlation"]
    values = ["0.09", "0.3", "0.2"] if passed else ["0.1", "0.29", "0.19"]
    checks = pd.DataFrame({"method": "gradcam", "check": names, "value": values})
    assert [verdict.passed for verdict in group_verdicts(checks)] == [passed] * 3


def test_the_default_atlas_has_the_left_hippocampus_on_the_left():
    point = Grid((1, 1, 1), nib.affines.from_matvec(np.eye(3), [-27, -21, -15]))
    atlas = load_atlas(AtlasChoice(None, None, load_config({}).explain.target_regions), point)
    assert (atlas.names, atlas.in_target.tolist()) == (["Left-Hippocampus"], [True])


def test_an_atlas_value_without_a_name_is_refused(here):
    write_atlas(here)
    (here / "atlas.tsv").write_text("Index;Name\n3;Lesion\n")
    with pytest.raises(StudyError, match=r"atlas\.tsv gives no name to 7"):
        load_atlas(
            AtlasChoice(here / "atlas.nii.gz", here / "atlas.tsv", ["a"]), Grid(SHAPE, AFFINE)
        )


def test_attention_is_drawn_from_the_folds_that_have_it():
    attended = Attention([0.2, 0.7, 0.1], [1])
    cases = [("a", "CN", None), ("b", "CN", attended), ("c", "CN", None), ("d", "AD", None)]
    maps = [MapEntry(case(who, name), 0, name, "gradcam", None, own) for who, name, own in cases]
    example, shares = (axes.lines for axes in slice_attention(maps, ["CN", "AD"]).axes)
    assert [line.get_label() for line in example] == ["b (CN)"]
    assert [list(line.get_ydata()) for line in shares] == [[0, 1, 0]]
