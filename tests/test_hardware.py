"""Choosing a device, with stand-ins for the GPU."""

import os
import warnings

import pytest
import torch

from swintcn.cli import main
from swintcn.errors import StudyError
from swintcn.planning.hardware import find_hardware
from swintcn.training import devices

new_job = devices.claim_device.__wrapped__


@pytest.fixture
def two_gpus(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    monkeypatch.setattr(devices.tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(torch, "ones", lambda size, device: torch.zeros(size))
    stand_ins = {
        "is_available": lambda: True,
        "device_count": lambda: 2,
        "set_device": id,
        "get_device_name": lambda device: "Tesla V100",
        "get_device_capability": lambda device: (7, 0),
    }
    for name, stand_in in stand_ins.items():
        monkeypatch.setattr(torch.cuda, name, stand_in)


def test_jobs_take_different_gpus_among_the_visible_ones(two_gpus, monkeypatch):
    assert [new_job("auto").index for _ in range(3)] == [0, 1, 0]
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5,7")
    assert new_job("auto").index == 1


def test_asking_for_cuda_without_it_is_an_error(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(StudyError, match="no CUDA device"):
        new_job("cuda")


def test_an_old_driver_is_named(monkeypatch):
    def too_old():
        warnings.warn("The NVIDIA driver is too old (found 12020). Please update.", stacklevel=1)
        return False

    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch.cuda, "is_available", too_old)
    with pytest.raises(StudyError, match=r"for CUDA 13\.0.*driver is too old"):
        new_job("cuda")


def test_a_card_without_kernels_is_not_used_but_a_full_one_fails_the_job(two_gpus, monkeypatch):
    def fail_with(message):
        def launch(*args, **options):
            raise RuntimeError(f"CUDA error: {message}")

        monkeypatch.setattr(torch, "ones", launch)

    fail_with("no kernel image is available for execution on the device")
    assert new_job("auto").type == "cpu"
    with pytest.raises(StudyError, match=r"no code for the Tesla V100 \(sm_70\)"):
        new_job("cuda")
    fail_with("out of memory")
    with pytest.raises(RuntimeError, match="out of memory"):
        new_job("auto")


def test_a_gpu_that_torch_cannot_use_is_not_planned_for(here, monkeypatch, capsys, request):
    (here / "nvidia-smi").write_text("#!/bin/sh\necho 'GPU 0: Tesla V100'\n")
    (here / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", f"{here}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "99")  # so that torch finds none on any machine
    find_hardware.cache_clear()
    request.addfinalizer(find_hardware.cache_clear)
    assert main(["check"]) == 0
    shown = capsys.readouterr().out
    assert "Training runs on the CPU: there is a GPU, but torch" in shown
    assert "Older GPUs" in shown
