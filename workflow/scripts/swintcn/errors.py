"""The two failures that users can mend. Any other exception is a fault of the code or machine."""

import difflib
from collections.abc import Iterable


class StudyError(Exception):
    """The settings or inputs are wrong: the run stops with this message and no traceback."""


class BadScanError(Exception):
    """One scan is unusable: it is excluded with this reason and the rest go on."""


def suggestion(name: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(name.lower(), list(known), n=1)
    return f" Did you mean '{close[0]}'?" if close else f" Known: {', '.join(known)}."


def name_some(names: Iterable[object], most: int = 8) -> str:
    """Join names for a message, cutting a long list short."""
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest
