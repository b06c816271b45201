"""Finding or creating the Python environment that holds antspyx. Light enough for planning."""

import fcntl
import os
import subprocess
import sys
from functools import cache
from pathlib import Path

from swintcn.errors import StudyError
from swintcn.keys import digest
from swintcn.paths import ROOT

OVERRIDE_VARIABLE = "SWINTCN_ANTS_PYTHON"
PYTHON_VERSION = "3.13"
REQUIREMENTS = ROOT / "envs/ants.txt"
_VERSION_QUERY = "from importlib.metadata import version; print(version('antspyx'))"


@cache
def get_ants_version() -> str:
    """Return the version of antspyx that jobs will use, without creating the environment."""
    if not (python := _get_override()):
        return dict(pin.split("==") for pin in _read_pins())["antspyx"]
    try:
        command = [str(python), "-I", "-c", _VERSION_QUERY]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
    except OSError, subprocess.CalledProcessError:
        raise StudyError(
            f"{OVERRIDE_VARIABLE} is {python}, which is not a Python that has antspyx."
        ) from None


def ensure_ants_python() -> Path:
    """Return the user's interpreter, or ours, which is created on first use."""
    if python := _get_override():
        get_ants_version()
        return python
    cache_directory = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "swintcn")
    directory = cache_directory / f"ants-{digest(PYTHON_VERSION, _read_pins())[:8]}"
    python, marker = directory / "bin/python", directory / "complete"
    if not (marker.exists() and python.exists()):
        cache_directory.mkdir(parents=True, exist_ok=True)
        with open(cache_directory / "ants.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (marker.exists() and python.exists()):
                _create_environment(directory)
                marker.touch()
    return python


def _get_override() -> Path | None:
    return Path(value).expanduser() if (value := os.environ.get(OVERRIDE_VARIABLE)) else None


def _read_pins() -> list[str]:
    return [line for line in REQUIREMENTS.read_text("utf-8").splitlines() if "==" in line]


def _create_environment(directory: Path) -> None:
    print(f"swintcn: Installing ANTs in {directory}, once.", file=sys.stderr, flush=True)
    # pyenv's shim for a version fails unless that version is selected.
    environment = os.environ | {"PYENV_VERSION": PYTHON_VERSION}
    for arguments in (
        ["venv", "--clear", "--no-project", "--python", PYTHON_VERSION, directory],
        ["pip", "install", "--compile-bytecode", "--python", directory, "-r", REQUIREMENTS],
    ):
        command = [sys.executable, "-m", "uv", "--quiet", *map(str, arguments)]
        process = subprocess.run(command, capture_output=True, text=True, env=environment)
        if process.returncode:
            raise StudyError(
                f"Cannot install ANTs in {directory}: {process.stderr.strip()}\nWith a network, "
                f"run `swintcn setup`; or set {OVERRIDE_VARIABLE} to a Python that has antspyx."
            )
