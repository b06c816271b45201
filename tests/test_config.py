import pytest

from swintcn.errors import StudyError
from swintcn.paths import ROOT
from swintcn.planning.config import load_config
from swintcn.planning.study import Study
from swintcn.planning.study_files import read_yaml
from swintcn.settings import Slicing

REAL = {"data": {"scans": "scans"}}


def test_the_demo_budget_stays_out_of_a_real_study():
    demo, real = load_config({}), load_config(REAL)
    assert (str(demo.outdir), demo.folds) == ("results/demo", 3)
    assert (str(real.outdir), real.folds, real.volume.slices) == ("results", 5, 64)


def test_the_users_settings_lie_over_the_demo():
    config = load_config({"folds": 5, "volume": {"axis": "coronal"}})
    assert config.folds == 5
    assert config.volume == Slicing("coronal", 12)


def test_the_paper_budget_is_7650_fits():
    config = load_config(read_yaml(ROOT / "config/paper.yaml") | REAL)
    search = config.search
    assert config.folds * search.population * (search.generations + 1) == 7650


def test_numbers_given_as_text_are_numbers():
    train = load_config({"train": {"learning_rate": "1e-4", "epochs": "3", "smote": "False"}}).train
    assert (train.learning_rate, train.epochs, train.smote) == (1e-4, 3, False)


def test_every_setting_is_documented():
    manual = (ROOT / "config/README.md").read_text()
    for section, value in read_yaml(ROOT / "config/config.yaml").items():
        for key in [f"{section}.{key}" for key in value] if isinstance(value, dict) else [section]:
            assert f"`{key}`" in manual


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"serach": {}}, "'serach'. Did you mean 'search'"),
        ({"search": {"populaton": 4}}, "'search.populaton'. Did you mean 'population'"),
        ({"folds": 1}, "'folds'"),
        ({"data": "scans"}, "'data'"),
        ({"data": {"scans": "x", "orientation": "LRS"}}, "such as LAS"),
        ({"data": {"participants": "p.tsv"}}, "still demo"),
        ({"models": ["swin_tnc"]}, "Did you mean 'swin_tcn'"),
        ({"folds": "sites"}, "or site"),
        ({"folds": "site", "repeats": 2}, "the same every time"),
        ({"experiments": ["tabel6"]}, "Did you mean 'table6'"),
        ({"sweeps": [{"setting": "dropuot", "values": [0]}]}, "Did you mean 'dropout'"),
        ({"sweeps": [{"setting": "dropout", "values": [2]}]}, "sweeps.dropout"),
        ({"sweeps": [{"setting": "mlp_ratio", "values": [2]}]}, "swin_tiny has no mlp_ratio"),
        ({"custom_models": [{"name": "swin_tcn"}]}, "already a model"),
        ({"custom_models": [{"name": "x", "head": "gru"}], "models": ["x"]}, "mean 'bigru'"),
        ({"task": "conversion", "conversion": {"from": "AD", "to": "MCI"}}, "milder first"),
        ({"explain": {"atlas": "my.nii"}}, "go together"),
        ({"qc": {"exclude": [7]}}, "in quotes"),
        ({"search": {"population": 3}}, "at least 4"),
        ({"search": {"encoder": "finetune"}}, "train.encoder"),
        ({"search": {"space": [{"name": "dropout", "low": 0.1, "high": 2}]}}, "space.dropout"),
        ({"search": {"space": [{"name": "dropout", "low": 0.1}]}}, "either low and high"),
        ({"search": {"space": [{"name": "dropout", "low": 0, "high": 0.5, "log": True}]}}, "log"),
        ({"registration": {"template": "nowhere.nii"}}, "nowhere.nii"),
    ],
)
def test_wrong_settings_are_named(settings, message):
    with pytest.raises(StudyError, match=message):
        Study(settings)


def test_the_conda_environment_has_the_pinned_requirements():
    pins = [
        line for line in (ROOT / "envs/requirements.txt").read_text().split("\n") if "==" in line
    ]
    assert read_yaml(ROOT / "envs/swintcn.yaml")["dependencies"][-1] == {"pip": pins}
