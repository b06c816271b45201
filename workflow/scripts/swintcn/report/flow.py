"""The flow from scans found to subjects scored, as a paper's first figure has it."""

from collections import Counter
from collections.abc import Sequence
from textwrap import fill

from matplotlib.figure import Figure

from swintcn.cohort.accounting import exclusions_by_cause
from swintcn.cohort.entry import ScanRow
from swintcn.cohort.people import first_sessions, in_use, one_scan_each
from swintcn.report.figures import new_figure

Step = tuple[str, list[str]]  # who is left, and who then goes


def flow_steps(scans: Sequence[ScanRow], scored: set[str], groups: Sequence[str]) -> list[Step]:
    def counted(own: Sequence[ScanRow]) -> str:
        return f"{len(own)} scans of {len({scan.subject for scan in own})} subjects"

    def causes(own: Sequence[ScanRow]) -> list[str]:
        return [f"{len(names)} {cause}" for cause, names in exclusions_by_cause(own).items()]

    tried = [scan for scan in scans if scan.failed or scan.volume]
    used, subjects, people = in_use(scans), first_sessions(scans), one_scan_each(scans)
    sizes = Counter(scan.group for scan in people if scan.subject in scored)
    unscored = {
        "later sessions, which only train": len(used) - len(subjects),
        "second IDs of one person": len(subjects) - len(people),
        "never in a test set": len(people) - sizes.total(),
    }
    return [
        (f"{counted(scans)} found", causes([s for s in scans if not (s.failed or s.volume)])),
        (f"{counted(tried)} preprocessed", causes(tried)),
        (f"{counted(used)} used", [f"{count} {who}" for who, count in unscored.items() if count]),
        (f"{sizes.total()} people scored: " + ", ".join(f"{sizes[g]} {g}" for g in groups), []),
    ]


def flow_figure(steps: Sequence[Step]) -> Figure:
    gaps = [max(2, len(gone) + 1) + 2 for _, gone in steps[:-1]]
    figure, top = new_figure(8, 0.19 * sum(gaps) + 0.7), 0.0
    axes = figure.subplots()
    axes.set(xlim=(0, 1), ylim=(sum(gaps) + 1.2, -1))
    axes.set_axis_off()
    box = {"boxstyle": "round,pad=0.5", "facecolor": "white", "edgecolor": "#57606a"}
    arrow = {"arrowstyle": "->", "color": "#57606a"}
    for (left, gone), gap in zip(steps, [*gaps, 0], strict=True):
        axes.text(0.25, top, fill(left, 48), ha="center", va="center", bbox=box)
        if gap:
            axes.annotate("", (0.25, top + gap - 0.9), (0.25, top), arrowprops=arrow, zorder=0)
        if gone:
            axes.annotate("", (0.47, top + gap / 2), (0.25, top + gap / 2), arrowprops=arrow)
            axes.text(0.48, top + gap / 2, "\n".join(gone), va="center", bbox=box, fontsize=8)
        top += gap
    return figure
