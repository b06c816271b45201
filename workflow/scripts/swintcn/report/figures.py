"""The style of every figure, and saving one."""

from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from swintcn.atomic import PathLike, atomic

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#999999"]
DPI = 200

mpl.rcParams.update(
    {
        "font.size": 9,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.prop_cycle": cycler(color=COLOURS),
        "legend.frameon": False,
        "text.parse_math": False,  # a $ in an ID is text
        "pdf.fonttype": 42,  # journals want text that stays editable
    }
)


def new_figure(width: float, height: float) -> Figure:
    return Figure((width, height), layout="constrained")


def save_figure(figure: Figure, path: PathLike, synthetic: bool) -> None:
    """A PNG for the report, and a PDF beside it for a journal."""
    if synthetic:
        figure.supxlabel("Synthetic data", fontsize=8, color="#B00020")
    for target in Path(path), Path(path).with_suffix(".pdf"):
        with atomic(target) as partial:
            # Without a date, so that the same figure is the same file.
            figure.savefig(partial, dpi=DPI, metadata={"CreationDate": None})
