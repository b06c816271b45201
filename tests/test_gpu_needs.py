"""`make test-gpu` has to run on a machine with little more than torch."""

import subprocess
import sys

from swintcn.paths import ROOT

ABSENT = ["ants", "captum", "einops", "imblearn", "matplotlib", "monai", "nibabel", "nilearn"]
ABSENT += ["pandas", "pydantic", "pytorch_optimizer", "SimpleITK", "snakemake"]


def test_the_gpu_tests_run_without_the_other_dependencies():
    code = f"import sys, pytest; sys.modules |= dict.fromkeys({ABSENT}); sys.exit(pytest.main())"
    options = ["tests/gpu", "--confcutdir", "tests/gpu", "-k", "not fine_tuning"]  # it takes long
    done = subprocess.run(
        [sys.executable, "-c", code, *options], cwd=ROOT, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout[-4000:]
