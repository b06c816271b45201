import io
import os
import re
import shutil
from contextlib import contextmanager

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

from swintcn.planning.experiments import EXPERIMENTS
from synthetic import CLASSES, ODD_ID, brain, write_scan, write_table


def write_external(folder, seeds):
    rows = []
    for index, seed in enumerate(seeds):
        write_scan(folder / f"other/{index}.nii.gz", brain(seed, index % 3))
        rows.append({"subject": f"x{index}", "path": f"{index}.nii.gz"})
        rows[-1]["diagnosis"] = CLASSES[index % 3]
    write_table(folder / "other/scans.tsv", rows)
    return {"scans": "other/scans.tsv"}


@pytest.fixture(scope="module")
def extended(finished, tmp_path_factory):
    """The finished study with a network from scratch, a sweep, an external cohort and the audit."""
    folder = tmp_path_factory.mktemp("extended")
    changes = {
        "models": ["swin_tcn", "voxel_linear", "small3d", "swin_tcn_anatomy"],
        "custom_models": [{"name": "small3d", "base": "cnn3d", "settings": {"search": "none"}}],
        "sweeps": [{"setting": "tcn", "values": [False]}],
        "external": write_external(folder, range(100, 106)),
    }
    run = finished.copy(folder, changes)
    run.output = run("all", "audit")
    return run


def test_each_row_stands_with_its_budget_size_and_test(extended):
    main, _, scratch, *_ = extended.table("experiments/models.tsv")
    assert (main["training"], main["candidates"]) == ("frozen", "8")
    assert (scratch["training"], scratch["weights"]) == ("from scratch", "none")
    # Swin-T's first three stages have 12.2 million parameters, and take 7.5 GFLOPs a slice.
    assert 12.2e6 < int(main["parameters"]) < 13e6
    assert float(main["gflops"]) == pytest.approx(2 * 7.5, rel=0.03)
    (swept,) = extended.table("experiments/sweeps.tsv")
    assert (swept["control"], swept["candidates"]) == ("swin_tcn__search_none", "0")
    assert int(swept["parameters"]) < int(main["parameters"])
    assert len(extended.table("comparisons.tsv")) == 5 * 2


def test_no_number_or_blank_is_stored_as_quoted_text(extended):
    assert re.search(r"\t-\d", (extended.out / "experiments/models.tsv").read_text())
    assert [path for path in extended.out.rglob("*.tsv") if "\t'-" in path.read_text()] == []


def test_each_models_regions_come_from_its_own_maps(extended, finished):
    ours = [row for row in extended.table("explanations/regions.tsv") if row["model"] == "swin_tcn"]
    assert ours == finished.table("explanations/regions.tsv")


def test_the_external_cohort_is_predicted_and_changes_no_model(extended, finished):
    rows = extended.table("external/predictions.tsv")
    assert len(rows) == 5 * 6 == 5 * len(extended.table("external/anatomy.tsv"))
    assert sum(row["predicted"] == row["diagnosis"] for row in rows[:12]) >= 9
    assert sum(row["predicted"] == row["diagnosis"] for row in rows[18:]) >= 9
    weights = "training/swin_tcn/fold-0/model.safetensors"
    assert (extended.out / weights).read_bytes() == (finished.out / weights).read_bytes()


def test_an_external_copy_of_a_training_image_is_refused(extended, tmp_path):
    run = extended.copy(tmp_path)
    write_scan(tmp_path / "other/0.nii.gz", 3 * brain(3))
    assert "x0 = 003" in run("external/scans.tsv", succeeds=False)


def test_the_audit_finds_chance_under_shuffled_labels(extended):
    rows = extended.table("audit/audit.tsv")
    assert list(dict.fromkeys(row["check"] for row in rows)) == [
        *(
            "shuffled labels",
            "age and sex alone",
            "permutation test",
            "split by slice",
            "split by subject",
        )
    ]
    assert [row["verdict"] for row in rows[:2]] == ["not above chance"] * 2
    assert not any("shuffled" in row["model"] for row in extended.table("metrics.tsv"))
    assert extended.pending() == {}


def test_deleting_the_audit_ends_it(extended, tmp_path):
    run = extended.copy(tmp_path)
    shutil.rmtree(run.out / "audit")
    assert run.pending() == {"write_report": 1}


def test_every_experiment_plans_on_the_studys_folds(finished, tmp_path):
    pending = finished.copy(tmp_path, {"experiments": list(EXPERIMENTS)}).pending("metrics")
    assert pending["fit_final"] > 2 * 50
    assert not pending.keys() & {"make_folds", "make_volumes"}


@contextmanager
def opened(report, *options):
    options = ["--disable-background-networking", *["--no-sandbox"] * (os.getuid() == 0), *options]
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=options)
        page, events = browser.new_page(offline=True), []
        for kind in "pageerror", "dialog", "requestfailed":
            page.on(kind, lambda event: events.append(event))
        page.goto(f"file://{report}")
        yield page
    assert events == []


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_report_works_alone_in_a_browser_without_webgl(extended, tmp_path):
    with opened(shutil.copy(extended.out / "report.html", tmp_path), "--disable-3d-apis") as page:
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        assert page.locator("#viewer").is_hidden()
        text = page.inner_text("body")
    for phrase in ODD_ID, "External cohort", "INVALID", "Inside to outside", "For research only":
        assert phrase in text


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_viewer_draws_the_map_where_the_lesion_is(finished, tmp_path):
    with opened(shutil.copy(finished.out / "report.html", tmp_path)) as page:
        canvas = page.locator("#viewer canvas")

        def coloured(drawn):
            """Where the axial plane, which comes first, is warm; and its brain."""
            page.wait_for_selector(f'#viewer[data-drawn$="{drawn}"]', timeout=120_000)
            pixels = np.array(Image.open(io.BytesIO(canvas.screenshot())).convert("RGB"), int)
            red, green, blue = np.moveaxis(
                pixels[: len(pixels) * 5 // 6, : pixels.shape[1] // 3], -1, 0
            )
            # The crosshair is pure red.
            return np.argwhere((red > blue + 60) & (green > 60)), np.argwhere(blue > 100)

        warm, brain = coloured("AD: mean of 4: CAM")
        assert len(warm) > 200
        y, x = np.median(warm, axis=0)
        assert x < np.median(brain[:, 1]) - 10
        canvas.click(position={"x": x, "y": y})
        assert page.inner_text("[name=place]").startswith("Lesion; x, y, z = -")
        page.locator("[name=threshold]").fill("0.95")
        assert len(coloured("CAM")[0]) < len(warm) / 2
        page.select_option("[name=scene]", "CN: mean of 4")
        assert len(coloured("CN: mean of 4: CAM")[0]) < len(warm) / 4
        page.select_option("[name=scene]", index=3)
        page.select_option("[name=layer]", "Integrated Gradients")
        assert len(coloured("AD: Integrated Gradients")[0]) > 20
