"""The state of an unfinished fit. It is not a Snakemake output, which a failed job would lose."""

import copy
import pickle
import time
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from swintcn.atomic import atomic

State = dict[str, Any]  # what torch can store without running code


@dataclass
class SavedState:
    path: Path
    key: str  # of the data, settings and code: any other state is never resumed
    every_seconds: float = 5
    _last: float = field(default_factory=time.monotonic)
    _write: Future[None] | None = None

    def load(self) -> State | None:
        try:
            state: State = torch.load(self.path, map_location="cpu", weights_only=True)
        except (OSError, EOFError, RuntimeError, pickle.UnpicklingError):  # absent or damaged
            return None
        return state if state["key"] == self.key else None

    @property
    def due(self) -> bool:
        return time.monotonic() - self._last >= self.every_seconds

    def save(self, state: State) -> None:
        """Copy `state` on its device, and write the copy while training continues."""
        self.wait_for_write()
        writer = ThreadPoolExecutor(1)
        self._write = writer.submit(self._write_file, copy.deepcopy(state) | {"key": self.key})
        writer.shutdown(wait=False)
        self._last = time.monotonic()

    def wait_for_write(self) -> None:
        """Return once the last state is on disk, or raise the error of writing it."""
        if self._write:
            self._write.result()

    def _write_file(self, state: State) -> None:
        with atomic(self.path) as partial:
            torch.save(state, partial)
