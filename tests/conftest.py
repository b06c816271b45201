import os
from pathlib import Path

import pytest
from hypothesis import settings

from swintcn.paths import ROOT

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")

# The Hub's HTTP client overflows epoll, on its second connection, with a timeout above 24 days.
if int(os.environ.get("HF_HUB_ETAG_TIMEOUT", 0)) > (DAY_SECONDS := 86_400):
    os.environ["HF_HUB_ETAG_TIMEOUT"] = str(DAY_SECONDS)

REAL_DATA = ROOT.parent / "shared/data"


def pytest_runtest_setup(item):
    if item.get_closest_marker("realdata") and not REAL_DATA.exists():
        pytest.skip("no real data beside the checkout")


@pytest.fixture(scope="session")
def real_data() -> Path:
    return REAL_DATA


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path
