"""Volumes, tissue maps and attribution maps as a BIDS derivative data set."""

import re
import shutil
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from swintcn.anatomy.table import write_label_names
from swintcn.atomic import atomic
from swintcn.cohort.entry import ScanRow
from swintcn.cohort.people import in_use
from swintcn.explain.listing import MapEntry
from swintcn.files import write_json, write_text, write_tsv
from swintcn.keys import digest
from swintcn.scans import Anatomy, Volume

TISSUES = {"grey": "GM", "white": "WM", "csf": "CSF"}


def labels_of(names: Iterable[str], entity: str) -> dict[str, str]:
    """BIDS allows letters and digits alone. IDs that would become alike get a digest."""
    plain = {n: re.sub(r"[^A-Za-z0-9]", "", n.removeprefix(f"{entity}-"))[:60] for n in set(names)}
    counts = Counter(label.casefold() for label in plain.values())
    return {
        name: f"{entity}-{label}{digest(name)[:6] * (counts[label.casefold()] > 1 or not label)}"
        for name, label in plain.items()
    }


class Derivatives:
    def __init__(self, description: Path, scans: Sequence[ScanRow], space: str) -> None:
        self._description, self._space = description, f"space-{space}"
        self._scans, self._stems = in_use(scans), {}
        self._subjects = labels_of((scan.subject for scan in self._scans), "sub")
        sessions = labels_of((scan.session for scan in self._scans if scan.session), "ses")
        for scan in self._scans:
            parts = list(filter(None, [self._subjects[scan.subject], sessions.get(scan.session)]))
            self._stems[scan.name] = description.parent.joinpath(*parts, "anat", "_".join(parts))

    def _copy(self, source: Path, scan: str, ending: str) -> None:
        with atomic(f"{self._stems[scan]}_{ending}.nii.gz") as partial:
            shutil.copyfile(source, partial)

    def add_scans(self, volumes: Mapping[str, Volume], anatomy: Mapping[str, Anatomy]) -> None:
        for name, stem in self._stems.items():
            self._copy(volumes[name].path, name, ending := f"{self._space}_desc-preproc_T1w")
            write_json(f"{stem}_{ending}.json", {"SkullStripped": True})
            own = anatomy[name]
            for tissue, label in TISSUES.items():
                self._copy(getattr(own.tissues, tissue), name, f"label-{label}_probseg")
                if own.modulated:
                    ending = f"space-MNI152NLin2009aSym_label-{label}_desc-modulated_probseg"
                    self._copy(getattr(own.modulated, tissue), name, ending)
            if own.labels:
                self._copy(own.labels, name, "dseg")
        if any(own.labels for own in anatomy.values()):
            write_label_names(self._description.with_name("dseg.tsv"))

    def add_maps(self, maps: Sequence[MapEntry], cam: str) -> None:
        for entry in maps:
            method = cam.replace("+", "p") if entry.method == "gradcam" else entry.method
            self._copy(entry.files.map, entry.scan.name, f"{self._space}_desc-{method}_statmap")
            self._copy(entry.files.native_map, entry.scan.name, f"desc-{method}_statmap")

    def describe(self, version: str) -> None:
        people = sorted(self._subjects.items())
        rows = ({"participant_id": label, "subject": name} for name, label in people)
        write_tsv(
            self._description.with_name("participants.tsv"), rows, ["participant_id", "subject"]
        )
        # BIDS has no suffix for an attribution map.
        write_text(self._description.with_name(".bidsignore"), "*_statmap.nii.gz\n")
        about = {"Name": "swintcn", "BIDSVersion": "1.9.0", "DatasetType": "derivative"}
        write_json(
            self._description, about | {"GeneratedBy": [{"Name": "swintcn", "Version": version}]}
        )
