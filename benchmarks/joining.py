"""Time joining made-up tables of ADNI's layout to its scans, from Python and by `swintcn check`.

python benchmarks/joining.py
"""

import json
import sys
import tempfile
from datetime import date, timedelta
from pathlib import Path

from measure import run_command, timed
from swintcn.planning.study import Study

VISITS, SCANNED, OTHER_COLUMNS = 7, 4, 108


def write_download(folder: Path, people: int) -> None:
    others = ",".join(f"c{n}" for n in range(OTHER_COLUMNS))
    tables = {
        "merged": [f"RID,PTID,VISCODE,EXAMDATE,DX,AGE,PTGENDER,Years_bl,{others}"],
        "diagnoses": ["PHASE,PTID,RID,VISCODE2,EXAMDATE,DIAGNOSIS"],
        "images": ["Image Data ID,Subject,Group,Sex,Age,Visit,Acq Date"],
    }
    for part in "scans", "tables":
        (folder / part).mkdir()
    for rid in range(1, people + 1):
        person, name = f"{rid % 60:03}_S_{rid:04}", ["CN", "MCI", "AD"][rid % 3]
        for year in range(VISITS):
            day, image = date(2006, 1, 1) + timedelta(rid + 365 * year), f"I{rid}{year}"
            code, rest = f"m{12 * year}" if year else "bl", ",1.5" * OTHER_COLUMNS
            tables["merged"].append(f"{rid},{person},{code},{day},{name},70,Male,{year}{rest}")
            tables["diagnoses"].append(f"ADNI1,{person},{rid},{code},{day},{rid % 3 + 1}")
            if year < SCANNED:
                row = f"{image},{person},{name},M,{70 + year},{code},{day:%m/%d/%Y}"
                tables["images"].append(row)
                (folder / f"scans/ADNI_{person}_MR_MPRAGE_br_raw_2015_S1_{image}.nii").touch()
    for table, lines in tables.items():
        (folder / f"tables/{table}.csv").write_text("\n".join(lines))


for people in 240, 2400:
    with tempfile.TemporaryDirectory() as temporary:
        write_download(work := Path(temporary), people)
        settings = {"data": {"scans": str(work / "scans"), "participants": str(work / "tables")}}
        (work / "study.yaml").write_text(json.dumps(settings))
        with timed() as library:
            scans = len(Study(settings).cohort.wanted)
        command = run_command([Path(sys.executable).with_name("swintcn"), "check"], work / "log")
        print(f"{scans} scans: library {library():.1f} s, command {command.seconds:.1f} s")
