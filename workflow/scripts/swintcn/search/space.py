"""The search space. Methods move in a unit cube; this maps its points to settings."""

import math
from collections.abc import Sequence

from swintcn.search.trials import Changes
from swintcn.settings import Axis, Choices

WHOLE_NUMBERS = {"batch_size", "kernel", "dilation"}


def decode(point: Sequence[float], space: Sequence[Axis]) -> Changes:
    return {axis.name: _value(unit, axis) for unit, axis in zip(point, space, strict=True)}


def encode(settings: Changes, space: Sequence[Axis]) -> list[float]:
    """The point nearest to `settings`."""
    return [_unit(settings[axis.name], axis) for axis in space]


def _value(unit: float, axis: Axis) -> float:
    if isinstance(axis, Choices):
        value = axis.choices[min(int(unit * len(axis.choices)), len(axis.choices) - 1)]
    elif axis.log:
        value = axis.low * (axis.high / axis.low) ** unit
    else:
        value = axis.low + (axis.high - axis.low) * unit
    if axis.name in WHOLE_NUMBERS:
        return round(value)
    if isinstance(axis, Choices):
        return float(value)
    # Three digits: a finer difference is not worth a fit.
    return float(min(max(float(f"{value:.3g}"), axis.low), axis.high))


def _unit(value: float, axis: Axis) -> float:
    if isinstance(axis, Choices):
        nearest = min(axis.choices, key=lambda choice: abs(choice - value))
        return (axis.choices.index(nearest) + 0.5) / len(axis.choices)
    low, high = axis.low, axis.high
    value = min(max(value, low), high)
    if axis.log:
        return math.log(value / low) / math.log(high / low)
    return (value - low) / (high - low)
