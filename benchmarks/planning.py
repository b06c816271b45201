"""Time a dry run of config/paper.yaml for 200 and 2,000 scans.

python benchmarks/planning.py
"""

import re
import tempfile
from pathlib import Path

from measure import run_snakemake
from swintcn.files import write_tsv
from swintcn.paths import ROOT
from swintcn.planning.study_files import read_yaml

for count in 200, 2000:
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        rows = [{"subject": f"s{n}", "path": f"{n}.nii", "cdr": n % 3 / 2} for n in range(count)]
        for row in rows:
            (work / str(row["path"])).touch()  # planning opens no scan
        write_tsv(work / "scans.tsv", rows, list(rows[0]))
        settings = read_yaml(ROOT / "config/paper.yaml") | {"data": {"scans": "scans.tsv"}}
        for label, options in ("listing every job", []), ("summary only", ["--quiet", "rules"]):
            seconds = run_snakemake("all", settings, 2, work, "--dry-run", *options).seconds
            jobs = re.findall(r"fit_candidates +(\d+)", (work / "snakemake.log").read_text())[0]
            print(f"{count} scans, {jobs} training jobs, {label}: {seconds:.1f} s", flush=True)
