"""Every model and optimiser, at a small size and without downloading weights."""

from dataclasses import asdict, replace

import pytest
import torch
from torch.nn import functional as F

from small_models import CONFIG, CPU, SETTINGS, small_head
from swintcn.cohort.roles import InnerSplit
from swintcn.evaluation.complexity import measure_complexity
from swintcn.models.encoders import KINDS, untrained_encoder
from swintcn.models.fold_model import FoldModel, Member
from swintcn.models.head import BODIES
from swintcn.models.pooling import pool_tokens
from swintcn.models.projection import LearnedProjection, Projection
from swintcn.models.table import ENCODERS, HEADS, MODELS, NO_BODY
from swintcn.paths import ROOT
from swintcn.planning.experiments import EXPERIMENTS
from swintcn.planning.lineup import Lineup
from swintcn.planning.study_files import read_yaml
from swintcn.settings import COLUMNS
from swintcn.training.classifier import Classifier
from swintcn.training.components import focal_patterns, principal_basis
from swintcn.training.devices import Compute
from swintcn.training.examples import Examples
from swintcn.training.finetune import untrained_network
from swintcn.training.fold_fit import Finetuning, FoldFitter
from swintcn.training.optimiser import OTHERS
from swintcn.training.recipe import Augmentation, FinetuneRecipe, Recipe
from swintcn.training.scores import balanced_loss
from swintcn.training.slices import to_volume_order
from swintcn.training.trainer import Regime, Trainer
from synthetic import CLASSES, case, write_scan

LINEUP = Lineup(replace(CONFIG, experiments=list(EXPERIMENTS)), [m for m in MODELS if m != COLUMNS])
SCHEMA = read_yaml(ROOT / "workflow/schemas/config.schema.yaml")
OPTIMISERS = SCHEMA["properties"]["train"]["properties"]["optimiser"]["enum"]
REGIME = Regime(encoder_rate=0.1)
LABELS = torch.arange(3)


def tiny_set(side, slices):
    """One volume of each class, with a bright band in its own place."""
    volumes = 0.1 * torch.rand(3, slices, side, side, generator=torch.Generator().manual_seed(0))
    for label, band in enumerate(volumes.chunk(3, dim=2)):
        band[label] += 0.8
    return volumes


def fits(network, inputs, settings):
    examples = Examples(inputs, LABELS, torch.ones(3, dtype=torch.long))
    trainer = Trainer(network, replace(settings, epochs=2), CPU, REGIME)
    for attempt in range(50):
        logits = torch.from_numpy(trainer.fit(examples, examples, seed=attempt).logits)
        if logits.softmax(dim=1).diagonal().min() > 0.5:
            return True
    return False


def test_a_3d_encoder_trains_in_fp32_on_a_cpu():
    encoder = untrained_encoder(ENCODERS["cnn3d"], (2, 32, 32))
    with torch.autocast("cpu", torch.bfloat16):
        assert encoder.train()(torch.rand(2, 32, 32)).dtype == torch.float32


def test_the_light_tables_match_the_code():
    assert set(HEADS) == {*BODIES, NO_BODY}
    assert {spec.kind for spec in ENCODERS.values()} == set(KINDS)
    assert set(OPTIMISERS) == {"adamw", *OTHERS}


@pytest.mark.parametrize(
    "name", [name for name in MODELS if name in LINEUP.networks and name != "swin_linear"]
)
def test_every_model_fits_a_tiny_set(name):
    setup = LINEUP.networks[name]
    settings = replace(setup.settings, dropout=0)
    side = {"inception_v3": 96, "swift": 56}.get(name, 64 if setup.encoder.pretrained else 32)
    volumes = tiny_set(side, slices=1 if setup.encoder.kind == "timm" else 2)
    torch.manual_seed(0)
    if not setup.encoder.pretrained:
        network = untrained_network(setup.encoder, volumes.shape[1:], 3, settings, "fp32")
        before = [value.clone() for value in network.encoder.parameters()]
        assert fits(network, volumes, settings)
        assert not all(map(torch.equal, before, network.encoder.parameters(), strict=True))
        return
    encoder = untrained_encoder(setup.encoder, volumes.shape[1:]).eval().requires_grad_(False)
    embeddings = torch.stack([pool_tokens(encoder(volume)) for volume in volumes])
    embeddings /= embeddings.std()
    centred = embeddings - embeddings.mean(dim=0)
    basis = principal_basis(
        centred, centred.std(dim=(0, 1, 2)).clamp(min=1e-6), settings.width - settings.patterns
    )
    scale, patterns = focal_patterns(centred, settings.patterns)
    # With no linear evidence, the head's own body has to do the learning.
    blank = {"probe": torch.zeros(1, len(basis), 3), "bias": torch.zeros(3)}
    member = Member(
        Projection(
            mean=embeddings.mean(dim=0), basis=basis, scale=scale, patterns=patterns, **blank
        ),
        settings,
    )
    assert fits(member.head, member.projection(embeddings), settings)


@pytest.mark.parametrize(
    "name", [name for name in LINEUP.scored if "__" in name and name in LINEUP.networks]
)
def test_every_row_of_every_experiment_takes_a_step(name):
    setup = LINEUP.networks[name]
    settings = replace(setup.settings, epochs=1)
    if setup.encoder.pretrained:
        network, inputs = small_head(**asdict(settings)), torch.randn(3, 6, settings.width + 3)
    else:
        network, inputs = (
            untrained_network(setup.encoder, (1, 32, 32), 3, settings, "fp32"),
            tiny_set(32, 1),
        )
    examples = Examples(inputs, LABELS, torch.ones(3, dtype=torch.long))
    start, after = Trainer(network, settings, CPU, REGIME).fit(examples, examples, seed=0).curve
    assert after.validation_loss != start.validation_loss


@pytest.mark.parametrize("optimiser", OPTIMISERS)
def test_every_optimiser_fits_a_tiny_set(optimiser):
    inputs = F.pad(3 * torch.eye(3), (0, 8))[:, None].expand(-1, 6, -1)
    settings = replace(SETTINGS, optimiser=optimiser, learning_rate=0.01, weight_decay=1e-5)
    assert fits(small_head(dropout=0), inputs, settings)


def test_each_ablation_removes_its_part():
    sequence = torch.randn(2, 12, 11)

    def parts(**settings):
        head = small_head(12, **settings)
        attention, keys = head.attend(sequence)
        names = " ".join(dict(head.named_parameters()))
        chooses = not keys.used.all() or keys.slices.shape[1] < 12
        return "excite" in names, bool(attention.std() > 0), chooses, "tcn" in names

    switches = ["channel_attention", "slice_attention", "key_slices", "tcn"]
    assert all(parts())
    for off in switches:
        assert parts(**{off: False}) == tuple(name != off for name in switches)


def size_of(spec, channels, steps=1):
    member = Member(LearnedProjection(steps, 16 * channels, 8, 3), replace(SETTINGS, head="mean"))
    return measure_complexity(FoldModel([member], 1, spec), slices=steps)


def test_parameters_and_flops_match_a_hand_count():
    layers = [(1, 16, 112), (16, 32, 56), (32, 64, 28), (64, 128, 14)]
    encoder = sum(9 * narrow * wide + 3 * wide for narrow, wide, _ in layers)
    projection = 2 * 2048 + 2049 * 8 + 2 * 8 + 2 * 8 * 3 + 3
    parameters, gflops = size_of(ENCODERS["cnn"], 128, steps=2)
    assert parameters == encoder + projection + (9 * 8 + 9 * 3 + 1)
    convolutions = 2 * 2 * sum(9 * narrow * wide * side**2 for narrow, wide, side in layers)
    assert gflops == pytest.approx(convolutions / 1e9, rel=0.02)


@pytest.mark.parametrize(
    ("name", "grid"), [("swin3d", (4, 14, 14, 384)), ("unetr", (4, 14, 14, 768))]
)
def test_a_whole_volume_gives_the_papers_grid_of_tokens(name, grid):
    encoder = untrained_encoder(ENCODERS[name], (64, 224, 224)).to("meta")
    assert encoder(torch.empty(64, 224, 224, device="meta")).shape == grid


def test_the_efficient_blocks_are_smaller_than_the_standard_ones():
    rows = [LINEUP.networks[arm.model] for arm in LINEUP.experiments["table8"][:4]]
    both, convolution, swin, neither = (size_of(row.encoder, 768)[1] for row in rows)
    assert both < min(convolution, swin) <= max(convolution, swin) < neither


def test_an_ensemble_is_saved_as_the_mean_of_members_with_their_own_encoders(tmp_path):
    volumes = tiny_set(224, slices=2)
    scans = [
        case(name, name, write_scan(tmp_path / f"{name}.nii", to_volume_order(volume)))
        for name, volume in zip(CLASSES, volumes, strict=True)
    ]
    job = FinetuneRecipe(
        **asdict(CONFIG.finetune),
        augmentation=Augmentation(False, "axial"),
        slices=2,
        classes=CLASSES,
    )
    finetuning = Finetuning(None, InnerSplit([[s] for s in scans], scans), job, "fp32", {})
    recipe = Recipe(replace(ENCODERS["cnn3d"], copies=2), replace(SETTINGS, epochs=3), job, 0, "")
    fit = FoldFitter(None, recipe, CPU, tmp_path, finetuning).fit(recipe.settings)
    fit.model.save(tmp_path / "model")
    loaded = Classifier(FoldModel.load(tmp_path / "model"), None, 2, Compute("cpu", "fp32"))
    logits = torch.cat(list(map(loaded.logits, volumes))) * fit.model.temperature
    assert balanced_loss(logits.numpy(), LABELS.numpy()) == pytest.approx(fit.facts.loss, abs=1e-4)
    assert fit.facts.curves[0] != fit.facts.curves[1]
