"""Numbers that stand for a missing value in a feature column, such as 99 years of education."""

import re
from collections import Counter

from swintcn.cohort.columns import Table
from swintcn.cohort.conventions import Convention
from swintcn.cohort.tables import MISSING_CODE, as_number, strip_zero_fraction
from swintcn.errors import StudyError

# NACC's Uniform Data Set (UDS) codes "unknown" and "not assessed" above each variable's range.
_UDS_CODE = re.compile(r"8+([.,]8+)?|9+([.,]9+)?|9+[5-8]|777+")
_UDS_VARIABLES_BY_MAXIMUM = {
    1: "hispanic naccfam naccmom naccdad tobac30 tobac100",
    2: "naccne4s hyperten hypercho diabetes",
    3: "cdrglob memory orient judgment commun homehobb perscare handed "
    "bills taxes shopping games stove mealprep events payattn remdates travel",
    4: "independ residenc",
    5: "nacclivs packsper",
    6: "naccapoe maristat naccnihr",
    8: "primlang",
    12: "digif digib",
    14: "digforct digbacct",
    15: "naccgds",
    17: "udsbentc udsbentd",
    18: "cdrsum",
    25: "logimem memunits crafturs craftdre",
    30: "naccmmse naccmoca mocatots boston",
    32: "minttots",
    36: "educ ineduc",
    44: "craftvrs craftdvr",
    50: "race racesec raceter hispor",
    77: "animals veg",
    87: "smokyrs",
    88: "height",
    93: "wais",
    100: "naccbmi",
    150: "traila",
    230: "bpsys bpdias hrate",
    300: "trailb",
    400: "weight",
}
_UDS_MAXIMA = {
    name: maximum for maximum, names in _UDS_VARIABLES_BY_MAXIMUM.items() for name in names.split()
}
_CODE = re.compile(rf"-(1|4|4[.,]4|[789]+)|{_UDS_CODE.pattern}")
# Codes that are suspect even in a single cell. Any other must be repeated.
_DISTINCTIVE_CODE = re.compile(r"-\d+|88+|99+")
# A code is at least this multiple of the largest magnitude among the column's other values.
MIN_CODE_RATIO, MIN_SINGLE_CODE_RATIO = 2, 3
MIN_REFERENCE_COUNT = 5  # of other values, below which a column's range is unknown


def is_uds_missing_code(convention: Convention, header: str, cell: str) -> bool:
    """Return whether `cell` is a code above the range of the UDS variable `header` (folded)."""
    if header not in _UDS_MAXIMA or not (convention.uses_uds_codes or header.startswith("nacc")):
        return False
    is_code = bool(_UDS_CODE.fullmatch(strip_zero_fraction(cell)))
    return is_code and (as_number(cell) or 0) > _UDS_MAXIMA[header]


def find_missing_codes(table: Table, role: str) -> set[str]:
    """Return the cells of the column `role` that stand for a missing value.

    A cell is suspect if it has the form of a code and lies far outside the column's other values.
    In NACC's tables it is then missing, and so are -1 and -4 anywhere. Raises StudyError for any
    other suspect cell, which could also be an outlier.
    """
    header, counts = table.header.get_folded(role), Counter(table.columns[role])
    candidates = [cell for cell in counts if _CODE.fullmatch(strip_zero_fraction(cell))]
    codes = {cell for cell in candidates if is_uds_missing_code(table.convention, header, cell)}
    is_nacc = table.convention.name == "NACC"
    if not candidates or (is_nacc and header in _UDS_MAXIMA):
        return codes
    others = {
        cell: number
        for cell in counts.keys() - candidates
        if (number := as_number(cell)) is not None
    }
    if sum(counts[cell] for cell in others) < MIN_REFERENCE_COUNT:
        return codes
    minimum, maximum = min(others.values()), max(others.values())
    for cell in (cell for cell in candidates if cell not in codes):
        is_single = counts[cell] == 1 and not is_nacc
        if is_single and not _DISTINCTIVE_CODE.fullmatch(strip_zero_fraction(cell)):
            continue
        if not _is_out_of_range(as_number(cell) or 0, minimum, maximum, is_single):
            continue
        if not (is_nacc or MISSING_CODE.fullmatch(cell)):
            row = table.get_row(table.columns[role].index(cell))
            raise StudyError(
                f"{row.place}: '{cell}' in the column '{table.header.get_cell(role)}' looks like a "
                f"missing-value code, since the other values are {minimum:g} to {maximum:g}. If it "
                f"is one, leave those cells empty; if it is a measurement, write it as {cell}e0."
            )
        codes.add(cell)
    if any(map(MISSING_CODE.fullmatch, codes)):
        codes.update(filter(MISSING_CODE.fullmatch, candidates))
    return codes


def _is_out_of_range(code: float, minimum: float, maximum: float, is_single: bool) -> bool:
    """Compare `code` with the `minimum` and `maximum` of a column's other values."""
    if code == -1:  # a value in contrast coding, and in differences
        return minimum > 1
    ratio = MIN_SINGLE_CODE_RATIO if is_single else MIN_CODE_RATIO
    return code < 0 <= minimum or abs(code) >= ratio * max(-minimum, maximum)
