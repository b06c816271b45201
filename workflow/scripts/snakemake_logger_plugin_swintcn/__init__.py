"""`--logger swintcn`: progress by stage in place of Snakemake's log, which its file still gets.

Snakemake imports every installed plugin before it reads a Snakefile, which may put another copy of
the library first on the path. So this imports nothing of the library.
"""

import logging
import os
import re
import shutil
import sys
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import TextIO

from snakemake_interface_logger_plugins.base import LogHandlerBase
from snakemake_interface_logger_plugins.common import LogEvent

SECONDS_BETWEEN_LINES = 30  # in a file
MIN_FRACTION_TO_ESTIMATE = 0.03


class Progress:
    """`jobs` has the stage and the estimated cost of each job, by its ID."""

    def __init__(
        self,
        jobs: dict[int, tuple[str, float]],
        console: TextIO,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._jobs, self._console, self._clock = jobs, console, clock
        self._planned, self._done = Counter(stage for stage, _ in jobs.values()), Counter[str]()
        self._total_cost, self._done_cost = sum(cost for _, cost in jobs.values()), 0.0
        self._start_time = self._shown_time = clock()
        self.print_line(f"{len(jobs)} jobs to run.")

    def print_line(self, text: str, end: str = "\n") -> None:
        print("\r\x1b[K" * self._console.isatty() + text, end=end, file=self._console, flush=True)

    def finish_job(self, job_id: int) -> None:
        if job_id not in self._jobs:  # a target
            return
        (stage, cost), done, planned = self._jobs[job_id], self._done, self._planned
        done[stage] += 1
        self._done_cost += cost
        fraction, elapsed = self._done_cost / self._total_cost, self._clock() - self._start_time
        status = f"{fraction:.0%}, {_format_duration(elapsed)} so far"
        if MIN_FRACTION_TO_ESTIMATE <= fraction < 1 - 1e-9:
            status += f", about {_format_duration(elapsed * (1 - fraction) / fraction)} left"
        stages = ", ".join(f"{s} {n}/{planned[s]}" for s, n in done.items() if n < planned[s])
        if done[stage] == planned[stage]:
            self.print_line(f"{stage} done ({planned[stage]} jobs). {status}.")
        elif self._console.isatty():
            self.print_line(f"{status}: {stages}"[: shutil.get_terminal_size().columns - 1], end="")
        elif self._clock() - self._shown_time >= max(SECONDS_BETWEEN_LINES, elapsed / 10):
            self.print_line(f"{stages}. {status}.")
        else:
            return
        self._shown_time = self._clock()


def _format_duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


class LogHandler(LogHandlerBase):
    """Holds Snakemake's messages back. They are shown if no job starts, as for a listing, or if the
    run fails and no job is the cause."""

    writes_to_stream, writes_to_file, needs_rulegraph = True, False, False
    has_filter = has_formatter = False

    def __post_init__(self) -> None:
        os.environ["SWINTCN_LOGGER"] = "1"  # so that jobs leave their errors to this handler
        self._held: list[logging.LogRecord] = []
        self._progress: Progress | None = None
        self._outdir, self._has_failed_job = Path(), False

    def emit(self, record: logging.LogRecord) -> None:
        fields, message = vars(record), record.getMessage()
        if "swintcn_jobs" in fields:
            self._progress = Progress(fields["swintcn_jobs"], sys.stderr)
            self._outdir, self._held = fields["swintcn_outdir"], []
        elif "swintcn_summary" in fields and self._progress:
            self._progress.print_line(message)
        elif message.startswith("Nothing to be done"):
            self._held = []
            print("Everything is up to date.", file=sys.stderr)
        elif not self._progress:
            self._held.append(record)
        elif fields.get("event") == LogEvent.JOB_FINISHED:
            self._progress.finish_job(fields["job_id"])
        elif fields.get("event") == LogEvent.JOB_ERROR:
            self._has_failed_job = True
            self._progress.print_line(self._describe_failure(fields["log"][0].split()[0]))
        elif message.startswith(("Terminating processes", "Will exit after")):
            self._progress.print_line("Stopping. The same command goes on from here.")
        elif message.startswith("Complete log") and self._has_failed_job:
            self._progress.print_line(f"The run stopped. {message}")
        elif record.levelno >= logging.ERROR:
            self._held.append(record)

    def _describe_failure(self, log: str) -> str:
        text = Path(log).read_text(errors="replace") if Path(log).exists() else ""
        _, has_cause, cause = text.rpartition("swintcn: ")
        if not has_cause:  # it was killed, or could not start
            held = " ".join(record.getMessage() for record in self._held)
            signal = re.search(r"died with <Signals\.(\w+)|exit status (\d+)", held)
            cause = (
                f"It ended with {signal[1] or f'status {signal[2]}'}."
                if signal
                else "It left no message."
            )
        self._held = []
        return f"swintcn: {cause.strip()}\nA job failed. Its log is {self._outdir / log}"

    def close(self) -> None:
        for record in [] if self._has_failed_job else self._held:
            print(self.format(record), file=sys.stderr)
        self._held = []
        super().close()
