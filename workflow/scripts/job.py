"""What every entry script does with its `snakemake` object: log to its file, and keep a record."""

import gc
import logging
import os
import resource
import sys
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

from swintcn.errors import StudyError
from swintcn.outdir.job_records import record_job
from swintcn.planning.console import say

_CONSOLE = os.fdopen(os.dup(2), "w", buffering=1)
# Importing torch makes a million objects and no garbage. `run_job` enables the collector again.
gc.disable()


def notify(message: str, is_essential: bool = True) -> None:
    """Log `message`, and show it too; under `swintcn run`, only if it `is_essential`."""
    print(f"swintcn: {message}", flush=True)
    if is_essential or "SWINTCN_LOGGER" not in os.environ:
        say(message, _CONSOLE)


def get_device(snakemake: Any) -> str:
    """Return the study's `device` if the job was given a GPU, and otherwise "cpu"."""
    return snakemake.config["device"] if snakemake.resources.get("gpu") else "cpu"


@contextmanager
def run_job(snakemake: Any) -> Iterator[SimpleNamespace]:
    """Yield the values that the rule gave to `get_params`, and end the process with the block."""
    start_time, log_path = time.monotonic(), snakemake.log[0]
    gc.freeze()
    gc.enable()
    with open(log_path, "w") as log:
        # By descriptor, because ITK and torch write from C++.
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    logging.getLogger("swintcn").addHandler(logging.StreamHandler())
    logging.getLogger("swintcn").setLevel(logging.INFO)
    files = list(snakemake.input), list(snakemake.output), log_path
    try:
        with record_job(snakemake.rule, dict(snakemake.wildcards.items()), *files):
            yield SimpleNamespace(snakemake.params.arguments)
    except Exception as error:
        if not (is_expected := isinstance(error, StudyError)):
            traceback.print_exc()
        # The logger plugin reads the cause from the log, which also works for a cluster's job.
        notify(str(error) if is_expected else f"{type(error).__name__}: {error}", False)
        sys.exit(1)
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        2**30 if sys.platform == "darwin" else 2**20
    )
    print(f"Took {time.monotonic() - start_time:.2f} s and {peak_gb:.2f} GB.", flush=True)
    os._exit(0)  # every file is closed, and unloading torch would take half a second
