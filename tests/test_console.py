import io

import pytest

from snakemake_logger_plugin_swintcn import Progress
from swintcn.report.derivatives import labels_of
from swintcn.rounding import number, probability


class Terminal(io.StringIO):
    def isatty(self):
        return True


def shown(console):
    seconds = 0
    jobs = {n: ("Encoding" if n < 100 else "Training", 1) for n in range(400)}
    progress = Progress(jobs, console, lambda: seconds)
    for job_id in jobs:
        seconds += 1
        progress.finish_job(job_id)
    return console.getvalue()


def test_progress_is_a_few_plain_lines_in_a_file_and_one_line_on_a_terminal():
    plain = shown(io.StringIO())
    assert "\r" not in plain and 4 < plain.count("\n") < 25
    assert "Encoding done (100 jobs). 25%, 2 min so far, about 5 min left." in plain
    assert shown(Terminal()).count("\n") == 3


@pytest.mark.parametrize(
    ("value", "text"),
    [(0.804, "0.80"), (-0.001, "0.00"), (9.999, "10.0"), (1234.5, "1,234"), ("", "-")],
)
def test_one_rounding_rule(value, text):
    assert number(value) == text


def test_no_probability_is_certain():
    assert list(map(probability, [0.999, 0.5, 1e-5])) == [">0.99", "0.50", "<0.01"]


def test_bids_labels_stay_distinct():
    labels = labels_of(["sub-01", "011_S_0002", "a-1", "A_1", "../"], "sub")
    assert (labels["sub-01"], labels["011_S_0002"]) == ("sub-01", "sub-011S0002")
    assert len({label.casefold() for label in labels.values()}) == 5
    assert all(label[4:].isalnum() for label in labels.values())
