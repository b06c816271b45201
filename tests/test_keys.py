"""What is in the key of a cached result, and what is not."""

import os

import pytest

from swintcn.cache import cached
from swintcn.planning.versions import STAGES, Versions
from swintcn.scans import ScanFile


@pytest.mark.parametrize("stage", STAGES)
def test_every_library_of_a_stage_is_installed_and_pinned(stage):
    installed, pinned = (Versions(in_conda).get_stage_version(stage) for in_conda in (False, True))
    assert "absent" not in installed
    assert installed.count("==") == pinned.count("==") == 1 + len(STAGES[stage][1])


@pytest.mark.parametrize(
    ("file", "content"), [("a.json", ""), ("a.json", "[]"), ("a.txt", "ma"), ("a.txt", "MADE")]
)
def test_a_damaged_entry_or_file_is_made_again(tmp_path, file, content):
    calls = []

    def make():
        calls.append((tmp_path / "a.txt").write_text("made"))
        return ScanFile("a", tmp_path / "a.txt")

    def get():
        return cached(tmp_path / "a.json", "key", ScanFile, make).result.path.read_text()

    assert (get(), get(), len(calls)) == ("made", "made", 1)
    (tmp_path / file).write_text(content)
    os.utime(tmp_path / file, (1, 1))
    assert (get(), len(calls)) == ("made", 2)
