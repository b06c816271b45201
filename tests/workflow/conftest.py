from pathlib import Path

import pytest

from runs import SMALL, Run
from swintcn.planning.study_files import merge
from synthetic import CLASSES, ODD_ID, write_atlas, write_cohort, write_table


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Most tests here share a finished study, so one worker runs them and the other the rest."""
    for item in items:
        if item.path.parent == Path(__file__).parent and not item.get_closest_marker("xdist_group"):
            item.add_marker(pytest.mark.xdist_group("workflow"))


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """Twelve aligned synthetic subjects, run through `all` in a path with a space and an accent."""
    folder = tmp_path_factory.mktemp("study") / "mon étude"
    data = write_cohort(folder) | {"folds": "split.tsv"}
    (folder / f"scans/{ODD_ID}.nii.gz").touch()  # not a participant, so only listed
    roles = [["test", "test", "train", "validation"], ["validation", "train", "test", "test"]]
    split = [
        {"fold": fold, "subject": f"{index:03}", "role": roles[fold][index // len(CLASSES)]}
        for fold in range(2)
        for index in range(12)
    ]
    write_table(folder / "split.tsv", split)
    run = Run(folder, merge([SMALL, {"data": data, "explain": write_atlas(folder)}]))
    run.output = run("--resources", "gpu=1")
    return run


@pytest.fixture(scope="session")
def phantoms(tmp_path_factory):
    """Two raw heads of the demo, run through `volumes`."""
    settings = {"demo": {"subjects_per_class": 1}, "classes": [{"name": "CN"}, {"name": "AD"}]}
    run = Run(tmp_path_factory.mktemp("demo"), settings | {"volume": SMALL["volume"]})
    run("volumes")
    return run
