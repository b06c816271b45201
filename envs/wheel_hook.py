"""Puts a copy of the workflow in the wheel, laid out as in a checkout.

The copy has its own library beside its scripts, which jobs in a conda environment import.
"""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class WorkflowHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":  # it runs the checkout itself
            return
        # Staged elsewhere, because hatch ships each source file in one place only.
        self.staging = TemporaryDirectory()
        for name in "config", "envs", "profiles", "workflow":
            shutil.copytree(Path(self.root, name), Path(self.staging.name, name))
        shutil.copy(Path(self.root, "Snakefile"), self.staging.name)
        build_data["force_include"][self.staging.name] = "swintcn/project"
