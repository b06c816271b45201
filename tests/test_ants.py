"""ANTs in its own environment and process."""

import ast
import sys

import numpy as np
import pytest

from swintcn.errors import StudyError
from swintcn.imaging import ants_client, ants_environment
from swintcn.imaging.geometry import Image
from swintcn.paths import ROOT

RAMP = np.linspace(80, 120, 24, dtype=np.float32)[:, None, None]
IMAGE = Image(np.ones((24, 24, 24), np.float32) * RAMP, np.diag([6.0, 6, 6, 1]))


def estimate_field():
    options = {"shrink_factor": 2, "convergence": {"iters": [20], "tol": 1e-4}}
    return ants_client.estimate_bias_field(IMAGE, IMAGE.like(IMAGE.data > 0), **options)


def test_one_module_imports_antspyx():
    def imports_ants(path):
        nodes = ast.walk(ast.parse(path.read_text("utf-8")))
        return any(
            "ants" in ast.unparse(n).split()[1:2] for n in nodes if "Import" in type(n).__name__
        )

    importers = filter(imports_ants, (ROOT / "workflow").rglob("*.py"))
    assert [path.name for path in importers] == ["ants_worker.py"]


def test_one_worker_serves_every_request_and_its_death_is_a_fault_of_the_machine():
    field, worker = estimate_field(), ants_client.start_worker()
    assert np.corrcoef(field.ravel(), IMAGE.data.ravel())[0, 1] > 0.95
    assert np.array_equal(estimate_field(), field)
    assert ants_client.start_worker() is worker
    worker.kill()
    with pytest.raises(ChildProcessError, match="status -9"):
        estimate_field()
    assert np.array_equal(estimate_field(), field)


def test_a_users_own_environment_is_used_and_checked(monkeypatch, request, tmp_path):
    python = ants_environment.ensure_ants_python()
    request.addfinalizer(ants_environment.get_ants_version.cache_clear)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("SWINTCN_ANTS_PYTHON", str(python))
    ants_environment.get_ants_version.cache_clear()
    assert ants_environment.ensure_ants_python() == python
    assert list(tmp_path.iterdir()) == []
    monkeypatch.setenv("SWINTCN_ANTS_PYTHON", sys.executable)
    ants_environment.get_ants_version.cache_clear()
    with pytest.raises(StudyError, match="not a Python that has antspyx"):
        ants_environment.ensure_ants_python()
