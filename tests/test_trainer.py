from dataclasses import replace

import nibabel as nib
import numpy as np
import pytest
import torch
from sklearn.metrics import balanced_accuracy_score, log_loss
from sklearn.utils.class_weight import compute_sample_weight

from small_models import CPU, SETTINGS, SmallEncoder, class_examples, small_head, small_member
from swintcn.errors import StudyError
from swintcn.imaging.geometry import Image, save
from swintcn.training.examples import Examples
from swintcn.training.finetune import EndToEnd
from swintcn.training.optimiser import AdamW
from swintcn.training.recipe import Augmentation
from swintcn.training.resume import SavedState
from swintcn.training.scores import balanced_accuracy, balanced_loss, best_temperature, log_softmax
from swintcn.training.smote import synthetic_subjects
from swintcn.training.streams import streamed_examples
from swintcn.training.trainer import DivergedError, Regime, Trainer
from synthetic import CLASSES, case, write_scan

QUICK = replace(SETTINGS, epochs=6, batch_size=8, learning_rate=0.01)


def train(head, saved=None, **settings):
    return Trainer(head, replace(QUICK, **settings), CPU).fit(
        class_examples(0), class_examples(1), seed=0, saved=saved
    )


def test_the_head_learns_and_is_left_at_its_best_epoch():
    head = small_head()
    fit = train(head, epochs=100, patience=2, learning_rate=0.05)
    losses = [row.validation_loss for row in fit.curve]
    assert len(losses) == np.argmin(losses) + 3 < 100
    logits, labels = (
        head(class_examples(1).inputs).detach().numpy(),
        class_examples(1).labels.numpy(),
    )
    assert balanced_loss(logits, labels) == pytest.approx(min(losses))
    assert balanced_accuracy(logits, labels) > 0.9


def fail_when(head, condition, error):
    def hook(module, inputs):
        if condition(inputs[0]):
            raise error

    head.register_forward_pre_hook(hook)
    return head


def test_an_interrupted_fit_resumes_to_the_same_result(tmp_path, capsys):
    whole, resumed, calls = small_head(), small_head(), iter(range(99))
    expected = train(whole)
    saved = SavedState(tmp_path / "state.pt", "these settings", every_seconds=0)
    with pytest.raises(KeyboardInterrupt):
        train(fail_when(small_head(), lambda _: next(calls) == 18, KeyboardInterrupt), saved)
    assert SavedState(saved.path, "other settings").load() is None
    assert train(resumed, saved).curve == expected.curve
    assert "Resuming after epoch 3" in capsys.readouterr().out
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize("kept", [0, 0.01, 0.5])
def test_a_damaged_state_starts_the_fit_again(tmp_path, kept):
    saved = SavedState(tmp_path / "state.pt", "these settings", every_seconds=0)
    expected = train(small_head(), saved)
    saved.path.write_bytes(saved.path.read_bytes()[: int(kept * saved.path.stat().st_size)])
    assert train(small_head(), saved).curve == expected.curve


def test_running_out_of_memory_shrinks_the_micro_batch_not_the_batch():
    expected = train(small_head(dropout=0), epochs=2)
    tight = fail_when(small_head(dropout=0), lambda batch: len(batch) > 2, torch.OutOfMemoryError())
    np.testing.assert_allclose(train(tight, epochs=2).logits, expected.logits, atol=1e-3)
    with pytest.raises(StudyError, match="even with one volume"):
        train(fail_when(small_head(), lambda _: True, torch.OutOfMemoryError()))


def test_activations_are_recomputed_only_when_one_volume_does_not_fit(capsys):
    def fit(is_tight):
        network, passes = EndToEnd(SmallEncoder(), small_member(2, dropout=0), "fp32"), []
        network.encoder.register_forward_pre_hook(lambda *_: passes.append(1))
        if is_tight:
            fail_when(
                network,
                lambda _: network.training and not network.recomputes,
                torch.OutOfMemoryError(),
            )
        volumes = torch.rand(3, 2, 224, 224, generator=torch.Generator().manual_seed(0))
        data = Examples(volumes, torch.arange(3), torch.ones(3, dtype=torch.long))
        curve = Trainer(network, replace(QUICK, epochs=1), CPU, Regime(2)).fit(data, data, 0).curve
        return curve[-1].validation_loss, len(passes)

    (loss, passes), (tight_loss, tight_passes) = fit(False), fit(True)
    assert (passes, tight_passes) == (3 * 3, 3 * 4)
    assert tight_loss == pytest.approx(loss, abs=1e-4)
    assert "checkpointed" in capsys.readouterr().out


def test_divergence_stops_the_fit():
    with pytest.raises(DivergedError):
        train(small_head(), learning_rate=1e30)


def test_our_adamw_steps_as_torchs_does():
    ours, theirs = (torch.linspace(-1, 1, 5).requires_grad_() for _ in range(2))
    optimisers = (
        AdamW([{"params": [ours], "lr": 0.1}], 0.04),
        torch.optim.AdamW([theirs], 0.1, weight_decay=0.04),
    )
    scaler = torch.amp.GradScaler("cpu")  # as in fp16 training
    for _ in range(5):
        for value, optimiser in zip((ours, theirs), optimisers, strict=True):
            optimiser.zero_grad()
            scaler.scale((value - 3).pow(4).sum()).backward()
            scaler.step(optimiser)
            scaler.update()
    torch.testing.assert_close(ours, theirs)


def test_the_rate_decays_in_steps():
    trainer = Trainer(small_head(), replace(QUICK, decay_every=2, decay_factor=0.15), CPU)
    trainer.fit(class_examples(0), class_examples(1), seed=0)
    assert trainer.optimiser.param_groups[0]["lr"] == pytest.approx(0.01 * 0.15**2)


def test_the_start_is_kept_where_training_only_harms():
    head, wrong = (
        small_head(),
        replace(class_examples(1), labels=(class_examples(1).labels + 1) % 3),
    )
    before = {name: value.clone() for name, value in head.state_dict().items()}
    fit = Trainer(head, QUICK, CPU).fit(class_examples(0), wrong, seed=0)
    assert (fit.kept, len(fit.curve)) == (0, 1 + QUICK.epochs)
    torch.testing.assert_close(head.state_dict(), before, rtol=0, atol=0)


def test_the_rate_warms_up_and_gradients_are_clipped():
    regime = Regime(warmup_epochs=2, max_gradient_norm=1e-3)
    trainer, steps = Trainer(head := small_head(), replace(QUICK, epochs=3), CPU, regime), []

    def step():
        norm = torch.cat([value.grad.flatten() for value in head.parameters()]).norm()
        steps.append((trainer.optimiser.param_groups[0]["lr"], norm.item()))

    trainer.optimiser.step = step
    trainer.fit(class_examples(0), class_examples(1), seed=0)
    expected = [(0.01 * min(n / 8, 1), 1e-3) for n in range(1, 13)]
    np.testing.assert_allclose(steps, expected, rtol=1e-3)


def test_fine_tuning_learns_end_to_end_from_volumes_on_disk(tmp_path):
    subjects = []
    for index in range(12):
        data = np.random.default_rng(index).normal(0.6, 0.05, (224, 224, 2)).astype(np.float32)
        data[20:204, 20 + 62 * (index % 3) :][:, :60] = 0.1
        path = write_scan(tmp_path / f"{index}.nii", data)
        subjects.append([case(str(index), CLASSES[index % 3], path)])
    encoder = SmallEncoder()
    before = encoder.swin.patch_embed.proj.weight.clone()
    network = EndToEnd(encoder, small_member(2, dropout=0), "fp32")
    trainer = Trainer(network, replace(QUICK, epochs=8, batch_size=3), CPU, Regime(2, 0.1))
    train_set = streamed_examples(subjects[:9], Augmentation(True, "axial"))
    fit = trainer.fit(train_set, streamed_examples(subjects[9:]), seed=0)
    assert fit.logits.argmax(axis=1).tolist() == [0, 1, 2]
    assert fit.curve[-1].train_loss < fit.curve[1].train_loss / 2
    assert not torch.equal(encoder.swin.patch_embed.proj.weight, before)


def test_reading_ahead_changes_no_volume(tmp_path):
    paths = [tmp_path / f"{index}.nii.gz" for index in range(5)]
    for index, path in enumerate(paths):
        data = np.random.default_rng(index).integers(255, size=(224, 224, 2), dtype=np.uint8)
        save(Image(data, np.eye(4)), path, slope=1 / 255)
    subjects = [[case(path.name, "CN", path)] for path in paths]

    def fed(augmentation, loaders):
        torch.manual_seed(0)
        chunks = torch.arange(5).split(2)
        feed = streamed_examples(subjects, augmentation).feed(chunks, CPU, loaders)
        return torch.cat([batch.arguments[0] for batch in feed])

    expected = np.stack([nib.load(path).get_fdata().T[:, ::-1] for path in paths])
    np.testing.assert_allclose(fed(None, 2), expected, atol=1e-6)
    augmented = [fed(Augmentation(True, "axial"), loaders) for loaders in (0, 2)]
    assert torch.equal(*augmented)
    assert not torch.allclose(augmented[0], fed(None, 0))


def test_a_subject_counts_once_however_many_sessions():
    data = Examples(torch.zeros(7), torch.tensor([0, 0, 0, 0, 0, 1, 2]), torch.tensor([4, 1, 1, 1]))
    torch.manual_seed(0)
    draws = [sorted(data.draw_epoch().tolist()) for _ in range(40)]
    assert {tuple(draw) for draw in draws} == {(row, 4, 5, 6) for row in range(4)}
    torch.testing.assert_close(data.weights, torch.tensor([2 / 3] * 5 + [4 / 3] * 2))


def test_smote_balances_by_blending_two_people_of_a_class():
    labels = torch.tensor([0] * 6 + [1] * 3 + [2])
    extra, extra_labels = synthetic_subjects(torch.eye(10)[:, None], labels, seed=0)
    assert extra_labels.tolist() == [1] * 3
    for blend in extra[:, 0]:
        assert (blend > 0).sum() == 2
        assert blend[6:9].sum().item() == pytest.approx(1)


def test_balanced_scores_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    logits, labels = rng.normal(size=(50, 3)), rng.choice(3, 50, p=[0.6, 0.3, 0.1])
    weights = compute_sample_weight("balanced", labels)
    expected = log_loss(labels, np.exp(log_softmax(logits)), sample_weight=weights)
    assert balanced_loss(logits, labels) == pytest.approx(expected)
    assert balanced_accuracy(logits, labels) == pytest.approx(
        balanced_accuracy_score(labels, logits.argmax(1))
    )


def test_calibration_recovers_a_planted_temperature():
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 2, (4000, 3))
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(1)
    assert best_temperature(2.5 * logits, labels) == pytest.approx(2.5, rel=0.1)
