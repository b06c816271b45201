"""Contact sheets of every volume and mask, worst first."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from swintcn.atomic import atomic
from swintcn.cohort.accounting import describe
from swintcn.cohort.entry import ScanRow
from swintcn.cohort.people import in_use
from swintcn.cohort.suspicion import worst_first
from swintcn.scans import Preprocessed, Volume
from swintcn.settings import Limits

VOLUMES_A_SHEET, HEADS_A_SHEET, IN_REPORT = 40, 6, 12
WIDTH, HEADING, CAPTION, CAPTION_WIDTH = 1376, 26, 38, 420
LEGEND = "Worst first. Orange: brain mask. Blue: template. The subject's left is on the left."

Cell = tuple[ScanRow, Image.Image]


def draw_sheets(
    scans: Sequence[ScanRow], made: Mapping[str, Preprocessed], limits: Limits, for_report: Path
) -> None:
    """The sheet for the report, and beside it those of every volume and of every mask on its head.
    The report leaves out heads and failed scans, which may have a face, and sessions, which may be
    dates."""
    ranked = worst_first([scan for scan in scans if scan.brain_ml is not None], limits)
    volumes = {name: scan for name, scan in made.items() if isinstance(scan, Volume)}
    brains = {name: scan.brain for name, scan in made.items() if scan.brain}
    tiles = [(scan, volumes[scan.name].tile) for scan in ranked if scan.volume]
    masks = [(scan, mask) for scan in ranked if (mask := brains[scan.name].mask)]
    for kind, shown, size in ("contact", tiles, VOLUMES_A_SHEET), ("mask", masks, HEADS_A_SHEET):
        for page, start in enumerate(range(0, len(shown), size), start=1):
            cells = [(scan, _picture(path)) for scan, path in shown[start : start + size]]
            _save_sheet(cells, for_report.with_name(f"{kind}_sheet_{page:03}.png"))
    used = [replace(scan, session="") for scan in in_use(ranked)[:IN_REPORT]]
    _save_sheet([(scan, tile_without_profile(volumes[scan.name])) for scan in used], for_report)


def _picture(path: Path) -> Image.Image:
    with Image.open(path) as picture:
        return picture.copy()


def tile_without_profile(volume: Volume) -> Image.Image:
    """The axial and coronal sections, which show no face even where a skull remains."""
    tile = _picture(volume.tile)
    return tile.crop((0, 0, 2 * tile.height, tile.height))


def _save_sheet(cells: Sequence[Cell], path: Path) -> None:
    width, height = cells[0][1].size if cells else (WIDTH, 0)
    columns, height = WIDTH // max(width, CAPTION_WIDTH), height + CAPTION
    sheet = Image.new("RGB", (WIDTH, HEADING + -(-len(cells) // columns) * height))
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(12)
    draw.text((6, 5), LEGEND, fill="white", font=font)
    for index, (scan, tile) in enumerate(cells):
        x, y = index % columns * WIDTH // columns, HEADING + index // columns * height
        sheet.paste(tile, (x, y + CAPTION - 4))
        colour = "tomato" if scan.failed else "white"
        draw.text((x + 6, y + 2), _caption(scan), fill=colour, font=font, spacing=2)
    with atomic(path) as partial:
        sheet.save(partial, compress_level=3)


def _caption(scan: ScanRow) -> str:
    title = f"{describe(scan)[:32]}  {scan.diagnosis}  {'FAILED' if scan.failed else ''}"
    match = {"Dice": scan.dice, "r": scan.correlation, "cover": scan.coverage}
    match |= {"motion": scan.motion, "noise": scan.noise}
    scores = [f"{label} {value:.2f}" for label, value in match.items() if value is not None]
    return f"{title}\n" + "  ".join([f"{scan.brain_ml:.0f} ml", *scores])
