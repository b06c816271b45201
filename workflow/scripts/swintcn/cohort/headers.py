"""Mapping a table's header cells to roles, such as `subject` or `age`."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from swintcn.cohort.entry import EXTRA

# A role's accepted headers, best first, as `fold_text` writes them.
Aliases = Mapping[str, Sequence[str]]

# Brackets that hold a unit, a range or a date format, and so do not change a column's meaning.
_UNIT = re.compile(r"\((years?|yrs?|days?|months?|m/f|f/m|[ymd/. -]+|0 ?- ?\d+)\)", re.IGNORECASE)
# Roles for which tables hold several valid columns, so that the order of the aliases decides.
_IDENTIFIER_ROLES = {"subject", "session"}


@dataclass(frozen=True)
class Header:
    cells: list[str]
    # By role, the indices of the cells that fit it equally well. More than one is an ambiguity.
    candidates: dict[str, list[int]]

    def get_cell(self, role: str) -> str:
        """Return the header cell that is read as `role`, or "" if there is none."""
        return self.cells[self.candidates[role][0]] if role in self.candidates else ""

    def get_folded(self, role: str) -> str:
        """Return `fold_header` of the cell that is read as `role`."""
        return self._folded_cells.get(role, "")

    @cached_property
    def _folded_cells(self) -> dict[str, str]:
        return {role: fold_header(self.get_cell(role)) for role in self.candidates}


def fold_text(text: str) -> str:
    """Drop case, spaces and punctuation: 'Subject ID' and 'subject_id' are one header."""
    return re.sub(r"[\W_]+", "", text.casefold())


def fold_header(cell: str) -> str:
    """A unit in brackets, as in "Age (years)", is not part of the name."""
    return fold_text(re.sub(r"\(.*\)", "", cell))


def parse_header(cells: list[str], aliases: Aliases) -> Header:
    """Match `cells` to the first alias of each role that occurs, in full or without brackets."""
    full_matches, stem_matches = defaultdict(list), defaultdict(list)
    role_names = {
        name: role for role in aliases if not role.startswith(EXTRA) for name in aliases[role]
    }
    for index, cell in enumerate(cells):
        full_matches[fold_text(cell)].append(index)
        stem_matches[fold_header(cell)].append(index)

    def find_matches(role: str, name: str) -> list[int]:
        # "DX (bl)" is DX_bl, not DX.
        return full_matches.get(name) or [
            index
            for index in stem_matches.get(name, [])
            if role.startswith(EXTRA) or role_names.get(fold_text(cells[index]), role) == role
        ]

    candidates = {}
    for role, names in aliases.items():
        matches = [(name, indices) for name in names if (indices := find_matches(role, name))]
        if not matches:
            continue
        name, indices = matches[0]
        is_qualified = name not in full_matches and not _UNIT.search(cells[indices[0]])
        if is_qualified and role not in _IDENTIFIER_ROLES:
            # "CDR (memory)" does not take precedence over "CDGLOBAL".
            indices = sorted({index for _, others in matches for index in others})
        candidates[role] = indices
    return Header(cells, candidates)
