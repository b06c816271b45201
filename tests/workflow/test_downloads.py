"""Imitations of ADNI and OASIS-3, given as downloaded."""

import pytest

from downloads import CONVERTS, STEADY, write_adni, write_oasis3
from runs import SMALL, Run

pytestmark = pytest.mark.xdist_group("leak")


def test_adni_trains_for_conversion_and_oasis_3_validates(tmp_path):
    data = write_adni(tmp_path, [STEADY[1], CONVERTS] * 5 + STEADY[::2])
    external = write_oasis3(tmp_path, [STEADY[1], CONVERTS] * 2)
    settings = {"data": data, "external": external, "models": ["voxel_linear"]}
    run = Run(tmp_path, SMALL | settings | {"task": "conversion"})
    run("metrics")
    scans = run.table("scans.tsv")
    assert [row["diagnosis"] for row in scans if row["status"] == "ok"].count("converter") == 5
    assert {(row["matched_by"], row["gap_days"]) for row in scans} == {("date", "-25")}
    predictions = run.table("external/predictions.tsv")
    assert [row["predicted"] for row in predictions] == ["stable", "converter"] * 2
