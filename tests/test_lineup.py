from dataclasses import asdict, replace

from small_models import CONFIG
from swintcn.planning.experiments import EXPERIMENTS
from swintcn.planning.lineup import Lineup
from swintcn.settings import CustomModel

LINEUP = Lineup(replace(CONFIG, experiments=list(EXPERIMENTS)), ["swin_tcn"])


def test_no_setup_trains_under_two_names():
    setups = [repr(LINEUP.networks[name]) for name in LINEUP.scored]
    assert len(set(setups)) == len(setups)


def test_a_row_has_the_budget_of_its_control_and_a_scratch_row_a_scratch_control():
    for arm in (arm for arms in LINEUP.experiments.values() for arm in arms):
        row, control = LINEUP.networks[arm.model], LINEUP.networks[arm.control]
        assert (row.method == "none") == (control.method == "none")
        if arm.model != "swin_tcn_scratch":
            assert row.encoder.pretrained == control.encoder.pretrained


def test_a_fused_model_brings_its_parts_and_the_audit_shuffles_them_too():
    lineup = Lineup(CONFIG, ["swin_tcn_anatomy"])
    assert lineup.named == lineup.bundled == ["swin_tcn_anatomy", "swin_tcn", "anatomy"]
    parts = lineup.network_of(lineup.shuffled), *lineup.linears_of(lineup.shuffled)
    assert all(map(lineup.is_shuffled, parts))
    assert not any(map(lineup.is_shuffled, lineup.scored))


def test_a_sweep_changes_one_factor():
    for arm in LINEUP.experiments["table3"] + LINEUP.experiments["table9"]:
        row, control = LINEUP.networks[arm.model], LINEUP.networks[arm.control]
        ours, theirs = (asdict(one.settings) | one.encoder.options for one in (row, control))
        assert {key for key in ours if ours[key] != theirs[key]} <= {arm.label.split()[0]}


def test_a_custom_model_takes_any_timm_encoder_and_keeps_its_settings_from_the_search():
    own = {"encoder": "timm/resnet18.a1_in1k", "head": "bigru", "settings": {"dropout": 0.2}}
    config = replace(CONFIG, custom_models=[CustomModel("mine", **own)])
    mine = Lineup(config, ["mine"]).networks["mine"]
    assert (mine.encoder.options["timm_name"], mine.settings.dropout) == ("resnet18.a1_in1k", 0.2)
    assert [axis.name for axis in mine.space] == ["learning_rate", "batch_size", "weight_decay"]
