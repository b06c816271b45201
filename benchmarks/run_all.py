"""Every benchmark, one after another: `make bench [ARGS="--study STUDY.yaml --heads FOLDER"]`.

By default the study is the demo, and the raw heads are its phantoms.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from swintcn.planning.study import Study
from swintcn.planning.study_files import read_yaml

OLDER_CPU = {
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}


def run(script: str, *arguments: object, **variables: str) -> None:
    print(f"\n== {script}", *(f"{name}={value}" for name, value in variables.items()), flush=True)
    path = Path(__file__).with_name(f"{script}.py")
    subprocess.run(
        [sys.executable, path, *map(str, arguments)], check=True, env=os.environ | variables
    )


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--study", help="a study file that names its files by absolute paths")
parser.add_argument("--heads", help="a folder of raw heads; needed with --study")
args = parser.parse_args()
if args.study and not args.heads:
    parser.error("--study needs --heads")

with tempfile.TemporaryDirectory() as name:
    study, results = Path(name, "study.yaml"), Path(name, "run/results")
    settings = (read_yaml(args.study) if args.study else {}) | {"outdir": str(results)}
    study.write_text(json.dumps(settings))
    heads, bundle = args.heads or results / "phantoms", results / "models/swin_tcn"
    run("study", study, results.parent)
    volumes = sorted(results.glob("volumes/*.nii.gz"))[:5]
    run("encoding", *volumes)
    run("encoding", *volumes, "--precision", "fp32", "--no-training", **OLDER_CPU)
    run("gpu", "--volumes", results / "volumes")
    run("launches")
    run("search", study)
    run("explanation", bundle, volumes[0])
    if Study(settings).cohort.state == "aligned":
        print("\n== prediction: left out, because the study's bundle takes no raw heads")
    else:
        sources = list(Study({"data": {"scans": str(heads)}}).cohort.sources.values())
        run("prediction", bundle, *(source.paths[0] for source in sources[:5]))
    run("joining")
    run("planning")
    run("scale", study)
    run("growth")
    if shutil.which("antsRegistrationSyNQuick.sh"):
        run("preprocessing", heads, "--heads", 4)
    else:
        print("\n== preprocessing: left out, because the ANTs programs are not on PATH")
