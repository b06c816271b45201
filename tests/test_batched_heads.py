from dataclasses import replace
from itertools import count

import numpy as np
import pytest
import torch

from small_models import CPU, SETTINGS, class_examples, small_head
from swintcn.models.dropout import Dropout
from swintcn.models.head import Head
from swintcn.training.batched_heads import (
    MAX_HEAD_COUNT,
    BatchedHeadTrainer,
    HeadJob,
    get_group_key,
    group_candidates,
)
from swintcn.training.resume import SavedState
from swintcn.training.trainer import Trainer

QUICK = replace(SETTINGS, epochs=12, patience=2, batch_size=8, key_slice_share=0.6)
# With the sizes of their training and validation sets.
MIXED = [
    ({"kernel": 3, "dilation": 2, "learning_rate": 0.01}, 30, 12),
    ({"kernel": 5, "dilation": 1, "learning_rate": 0.2, "weight_decay": 0.5}, 21, 9),
    ({"kernel": 2, "dilation": 4, "learning_rate": 0.002}, 30, 15),
]


def jobs(dropouts=(0, 0, 0)):
    made = []
    for (changes, train, validation), dropout in zip(MIXED, dropouts, strict=True):
        settings = replace(QUICK, dropout=dropout, **changes)
        torch.manual_seed(0)
        sets = class_examples(0, train), class_examples(1, validation)
        made.append(HeadJob(Head(6, 3, settings), settings, *sets))
    return made


def losses(fit):
    return [(epoch.train_loss or 0, epoch.validation_loss) for epoch in fit.curve]


def test_each_head_learns_and_stops_as_it_would_in_the_plain_trainer():
    fits = BatchedHeadTrainer(stacked := jobs(), 6, CPU).fit(seed=0)
    assert len({len(fit.curve) for fit in fits}) > 1
    for fit, ours, job in zip(fits, stacked, jobs(), strict=True):
        plain = Trainer(job.head, job.settings, CPU).fit(job.train, job.validation, seed=0)
        np.testing.assert_allclose(losses(fit), losses(plain), atol=2e-3)
        found = ours.head.eval()(job.validation.inputs).detach()
        np.testing.assert_allclose(found, fit.logits, atol=1e-4)
        fit.undo()
        assert not ours.head.corrects


def test_company_changes_no_heads_dropout_and_divergence_is_not_catching():
    together = jobs(rates := (0.1, 0.3, 0.5))
    together[1] = replace(together[1], settings=replace(together[1].settings, learning_rate=1e30))
    first, diverged, last = BatchedHeadTrainer(together, 6, CPU).fit(seed=0)
    assert diverged is None
    for fit, job, plain in zip((first, last), jobs(rates)[::2], jobs()[::2], strict=True):
        (alone,), (without,) = (
            BatchedHeadTrainer([one], 6, CPU).fit(seed=0) for one in (job, plain)
        )
        np.testing.assert_allclose(losses(fit), losses(alone), atol=1e-4)
        assert losses(fit)[1] != losses(without)[1]


def test_an_interrupted_stack_resumes_to_the_same_result(tmp_path, capsys):
    expected, calls = BatchedHeadTrainer(jobs(rates := (0.3,) * 3), 6, CPU).fit(seed=0), count()
    saved = SavedState(tmp_path / "state.pt", "these settings", every_seconds=0)

    def interrupt(module, _):
        if isinstance(module, Head) and next(calls) == 43:
            raise KeyboardInterrupt

    hook = torch.nn.modules.module.register_module_forward_pre_hook(interrupt)
    with hook, pytest.raises(KeyboardInterrupt):
        BatchedHeadTrainer(jobs(rates), 6, CPU).fit(0, saved)
    resumed = BatchedHeadTrainer(jobs(rates), 6, CPU).fit(0, saved)
    assert "Resuming after epoch 8" in capsys.readouterr().out
    assert [fit.curve for fit in resumed] == [fit.curve for fit in expected]


@pytest.mark.parametrize("splits", [1, 5, 40])
def test_every_candidate_is_in_one_stack_with_its_like(splits):
    candidates = [replace(QUICK, batch_size=8 << n % 2, dropout=n / 100) for n in range(40)]
    candidates += [replace(QUICK, optimiser="sgd", dropout=rate) for rate in (0, 0.1)]
    groups = group_candidates(candidates, splits, CPU)
    assert sorted(map(str, (one for group in groups for one in group))) == sorted(
        map(str, candidates)
    )
    for group in groups:
        assert len({get_group_key(settings, CPU) for settings in group}) == 1
        assert len(group) == 1 or (
            get_group_key(group[0], CPU) and (len(group) - 1) * splits < MAX_HEAD_COUNT["cpu"]
        )


def test_dropout_drops_its_share_and_keeps_the_mean():
    torch.manual_seed(0)
    kept = Dropout(0.3)(torch.ones(100_000))
    assert ((kept == 0).float().mean(), kept.mean()) == pytest.approx((0.3, 1), abs=0.01)
    assert Dropout(0.3).eval()(kept) is kept
    assert "rate" not in " ".join(small_head().state_dict())
