"""Small cohorts of empty scan files, assembled in the working directory."""

from pathlib import Path

from downloads import write_lines
from swintcn.cohort.assemble import assemble_cohort
from swintcn.planning.config import load_config


def touch_files(*paths, directory="scans"):
    for path in paths:
        Path(directory, path).parent.mkdir(parents=True, exist_ok=True)
        Path(directory, path).touch()


def write_csv(path, *lines):
    write_lines(Path(path), *lines)


def build_cohort(data=None, **settings):
    """The defaults are scans.csv or else scans/, and table.csv if it exists."""
    defaults = {"scans": "scans.csv" if Path("scans.csv").exists() else "scans"}
    defaults |= {"participants": "table.csv"} if Path("table.csv").exists() else {}
    return assemble_cohort(load_config({"data": defaults | (data or {}), **settings}))


def get_fields(*names, data=None, **settings):
    """Return the fields `names` of each entry."""
    entries = build_cohort(data, **settings).entries
    return [tuple(getattr(entry, name) for name in names) for entry in entries]
