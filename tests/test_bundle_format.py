"""A bundle of each released format must keep giving the same answer.

The files list a bundle's tensors by shape alone; the values are drawn again here. Never edit them.
"""

import json
import zlib
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

from swintcn.errors import StudyError
from swintcn.files import read_json, write_json
from swintcn.keys import digest, file_digest
from swintcn.predict import predict
from synthetic import CLASSES, brain, write_scan

STORED = Path(__file__).with_name("bundle_format_1.json")


def rebuild(stored, folder):
    folder.mkdir()
    for name, file in stored["files"].items():
        tensors = {}
        for key, shape in file["shapes"].items():
            noise = np.random.RandomState(zlib.crc32(key.encode())).standard_normal(shape)
            scaled = (
                noise / np.sqrt(np.prod(shape) / min(shape)) if shape[1:] else 0.5 + 0.1 * noise
            )
            tensors[key] = np.array(scaled, np.float32)
        save_file(tensors, folder / name, {"facts": json.dumps(file["facts"])})
    digests = {name: file_digest(folder / name) for name in stored["files"]}
    manifest = stored["manifest"] | {"files": digests}
    checksum = {"checksum": digest(manifest)} if manifest["format"] > 1 else {}
    write_json(folder / "bundle.json", manifest | checksum)
    return folder


@pytest.mark.parametrize(("file", "number"), [(1, 1), (1, 2), (3, 3)])
def test_each_format_gives_the_probabilities_that_it_always_gave(here, file, number):
    """Format 2 is format 1 with a checksum."""
    stored = read_json(STORED.with_name(f"bundle_format_{file}.json"))
    stored["manifest"]["format"] = number
    (row,) = predict(rebuild(stored, here / "model"), write_scan(here / "a.nii", brain(0)), "out")
    assert [row[f"p_{name}"] for name in CLASSES] == pytest.approx(stored["expected"], abs=2e-4)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"classes": ["CN", "AD"]}, "does not list the classes"),
        ({"folds": [0, 1]}, r"fold-1\.safetensors is damaged or missing"),
        ({"precision": None}, "precision: Input should be"),
    ],
)
def test_a_format_1_manifest_that_does_not_fit_its_files_is_refused(here, changes, message):
    stored = read_json(STORED)
    stored["manifest"] |= changes
    with pytest.raises(StudyError, match=message):
        predict(rebuild(stored, here / "model"), write_scan(here / "a.nii", brain(0)), "out")


def test_a_bundle_cannot_name_a_place_to_load_from(here):
    stored = read_json(STORED)
    stored["files"]["fold-0.safetensors"]["facts"]["encoder"]["timm_name"] = "local-dir:elsewhere"
    with pytest.raises(StudyError, match="not an encoder that swintcn makes"):
        predict(rebuild(stored, here / "model"), write_scan(here / "a.nii", brain(0)), "out")
