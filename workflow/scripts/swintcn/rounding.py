"""Numbers as pages and the console show them."""

import math
from collections.abc import Mapping
from typing import Any


def number(cell: Any, sign: str = "") -> str:
    """The one rounding rule: two decimals below 10, one below 100, and none above."""
    if cell in ("", None) or math.isnan(value := float(cell)):
        return "-"
    return format(value, f"{sign}z,.{(abs(value) < 9.995) + (abs(value) < 99.95)}f")


def probability(cell: Any) -> str:
    """No model is certain, and no p is 0."""
    return {"1.00": ">0.99", "0.00": "<0.01"}.get(text := number(cell), text)


def p_value(cell: Any) -> str:
    return "p " + (
        f"{text[0]} {text[1:]}" if (text := probability(cell))[0] in "<>" else f"= {text}"
    )


def percent(cell: Any) -> str:
    return "-" if number(cell) == "-" else f"{number(100 * float(cell))}%"


def interval(row: Mapping[str, str], value: str = "value", prefix: str = "") -> str:
    if not row[f"{prefix}ci_low"]:
        return number(row[value])
    low, high = (number(row[f"{prefix}ci_{end}"]) for end in ("low", "high"))
    return f"{number(row[value])} ({low} to {high})"
