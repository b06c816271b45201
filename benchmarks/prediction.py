"""Time `swintcn predict` on one scan from a cold start and on a batch, and from Python.

python benchmarks/prediction.py BUNDLE SCAN SCAN...
"""

import argparse
import sys
import tempfile
from pathlib import Path

from measure import run_command, timed

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("paths", nargs="+", type=lambda path: Path(path).resolve())
bundle, *scans = parser.parse_args().paths

with tempfile.TemporaryDirectory() as name:
    work = Path(name)
    for group in scans[:1], scans:
        command: list[str | Path] = [
            Path(sys.executable).with_name("swintcn"),
            "predict",
            "--model",
            bundle,
        ]
        cost = run_command([*command, "--out", work / "out", *group], work / "log")
        seconds, peak = cost.seconds, cost.peak_gb
        print(f"command, {len(group)} scans: {seconds / len(group):.1f} s each, {peak:.1f} GB")
    with timed() as library:
        from swintcn.predict import predict

        rows = predict(bundle, scans, work / "out")
    used = sum(row["status"] == "ok" for row in rows)
    print(f"library, {len(scans)} scans, {used} usable: {library() / len(scans):.1f} s each")
