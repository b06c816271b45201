"""Telling from its name what a series is, to choose a session's T1."""

import re
from enum import IntEnum


class Kind(IntEnum):
    """Best first."""

    T1 = 0
    UNNAMED = 1
    ENHANCED = 2  # a T1 after a contrast agent
    OTHER = 3


def _words(alternatives: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z])(?:{alternatives})(?![a-z])", re.IGNORECASE)


# `anat1` and `pet1` end in t1 too.
_T1 = re.compile(
    r"(?<![a-z])(?:[msd]|sag|ax|cor|tra|uni)?t1(?!\d)|mp2?[-_ ]?rage|(?<![a-z])mpr(?![a-z])"
    r"|spgr|bravo|tfe|(^|/)orig\.mgz$",
    re.IGNORECASE,
)
_LOCALISER = _words(r"loc(ali[sz]er)?|(aahead)?scout|survey|calibration")
_OTHER_SCAN = _words(
    r"pt|pet|av45|pib|fdg|t2(w|star)?|flair|pdw"
    r"|dwi|dti|bold|p?c?asl|swi|angio|field_?map(ping)?|t1(map|rho)|inv-?[12]|part-(real|imag)"
    r"|phase(?![-_ ](a-p|p-a|\d))|ph"
)
_DERIVED = _words(
    r"(brain)?mask(ed)?|[adf]?seg(mentation)?|probseg|pve|aparc|labels?|derivatives|harp"
    r"|spatially_normalized|freesurfer_(cross|long)[a-z]*"
)
_ENHANCED = re.compile(
    r"(?<!pre[-_ ])(?<!non[-_ ])(?<!no[-_ ])(?<!wo[-_ ])(?<![a-z])"
    r"(?:ce(?!-(?:no|pre))|t1(?:ce?|gd)|gado?|gd|(?:post)?contrast|post(?:gad|gd)?)(?![a-z])"
    r"|\+ ?c(?![a-z])",
    re.IGNORECASE,
)
# FreeSurfer's other volumes are all made from orig.mgz.
_FREESURFER = re.compile(r"(^|/)mri/(?!orig\.mgz$)")
# ADNI's corrections, best first. Clinica takes the N3 image, before its scaling to the phantom.
_CORRECTIONS = [
    _words(pattern)
    for pattern in (r"n3m?(?!.*scaled)", r"scaled(?![-_ ]?2)", "scaled", "b1", "gradwarp")
]
_REPEAT = _words(r"repeat|rpt|mpr-r|nd")


def kind_of(name: str) -> Kind:
    if any(pattern.search(name) for pattern in (_LOCALISER, _OTHER_SCAN, _DERIVED, _FREESURFER)):
        return Kind.OTHER
    if _ENHANCED.search(name):
        return Kind.ENHANCED
    return Kind.T1 if _T1.search(name) else Kind.UNNAMED


def is_named_t1(name: str) -> bool:
    return bool(_T1.search(name)) and kind_of(name) != Kind.OTHER


def is_localiser(name: str) -> bool:
    return bool(_LOCALISER.search(name))


def rank_series(description: str) -> tuple[Kind, int, bool]:
    """Return a sort key for a session's series: by kind, then the most corrected, then repeats."""
    ranks = (rank for rank, pattern in enumerate(_CORRECTIONS) if pattern.search(description))
    return kind_of(description), next(ranks, len(_CORRECTIONS)), bool(_REPEAT.search(description))
