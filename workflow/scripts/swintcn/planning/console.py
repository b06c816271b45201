"""What a run says to its user."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from swintcn import paths
from swintcn.errors import StudyError
from swintcn.evaluation.names import headlines
from swintcn.files import read_tsv
from swintcn.rounding import interval

DEMO_NOTICE = (
    "This is the synthetic demo, not your data: data.scans is demo. Its scores say nothing about "
    "real patients."
)


def say(message: str, console: TextIO | None = None) -> None:
    """Print `message` in place of any progress line."""
    console = console or sys.stderr
    print("\r\x1b[K" * console.isatty() + f"swintcn: {message}", file=console, flush=True)


@contextmanager
def plain_errors() -> Iterator[None]:
    """Stop with the message alone. Snakemake wraps any exception in a traceback."""
    try:
        yield
    except StudyError as error:
        say(str(error))
        # SystemExit would be reported from inside Snakemake's event loop. No job has started yet.
        os._exit(1)


def format_summary(
    outdir: Path, is_demo: bool, classes: Sequence[str], models: Sequence[str]
) -> str:
    """Return the headline results in the working directory, which the user knows as `outdir`."""
    lines = []
    if (summary := Path(paths.SUMMARY)).exists():
        lines.append(summary.read_text("utf-8").rstrip())
    if Path(paths.METRICS).exists():
        rows = {(row["model"], row["metric"]): row for row in read_tsv(paths.METRICS)}
        for metric, headline in headlines(classes).items():
            lines.append(f"{headline.title}, with 95% intervals{' (synthetic)' * is_demo}:")
            lines += [f"  {m}: {interval(rows[m, metric])}" for m in models if (m, metric) in rows]
    has_report = Path(paths.REPORT).exists()
    lines.append(
        f"The report is {outdir / paths.REPORT}." if has_report else f"Results are in {outdir}."
    )
    return "\n".join(lines + [f"swintcn: {DEMO_NOTICE}"] * is_demo)
