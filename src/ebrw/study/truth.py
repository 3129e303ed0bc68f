"""The true value behind each estimate of a fit."""

import math
from dataclasses import dataclass

import numpy as np

from ebrw.fitting.coordinates import Slot
from ebrw.fitting.problem import Problem
from ebrw.fitting.uncertainty import Estimate
from ebrw.models.model import Model

_ROUNDING = 1e-6


@dataclass(frozen=True)
class Truth:
    """`stand_in` is the value that an interval must hold. It differs only for a parameter that is switched off:
    a search on a log scale cannot reach zero, so the bottom of its range stands for that."""

    value: float
    stand_in: float
    note: str

    def is_covered(self, estimate: Estimate) -> bool:
        slack = _ROUNDING * abs(self.stand_in) + 1e-12
        return estimate.low - slack <= self.stand_in <= estimate.high + slack


def _values(model: Model, slot: Slot) -> list[float]:
    """A value for each of the slot's elements."""
    value, count = model.settings.get(slot.name, model.parameters[slot.name]), len(slot.elements)
    if value is None:
        return [1 / count] * count
    values = np.ravel(value)
    if values.dtype == object or (len(values) != count and np.ptp(values)):
        raise ValueError(
            f"The model has several values of {slot.name} where its fit has one, so there is no true value to "
            f"recover. Give it one value, or fix {slot.name}."
        )
    return np.resize(values, count).astype(float).tolist()


def _reach(slot: Slot) -> tuple[float, float]:
    """The least and the most that a search can find. The times of retrieval have no fixed ceiling."""
    if slot.scale in ("log", "linear"):
        low, high = np.exp(slot.bounds) if slot.scale == "log" else np.multiply(slot.bounds, slot.unit)
        return float(low), float(high)
    return 0.0, 1.0 if slot.scale == "simplex" else math.inf


def true_values(model: Model, problem: Problem) -> dict[str, Truth]:
    """By the label of each estimate. A value that is fixed only to set the scale is no estimate."""
    truths = {}
    for slot in problem.slots:
        low, high = _reach(slot)
        for element, value in list(zip(slot.elements, _values(model, slot), strict=True))[slot.pinned is not None :]:
            label, stand_in, note = Estimate(slot.name, slot.level, element, 0, 0, 0).label, value, ""
            if value == 0 < low:
                stand_in = low
                note = f"is switched off, and the search stops at {low:g}. An interval that reaches that covers it."
            elif math.isclose(value, low) or math.isclose(value, high):
                note = "is at an end of its range, so its errors all have one sign and coverage need not be 95%."
            elif not low < value < high:
                note = f"is outside the search range, {low:g} to {high:g}, so it cannot be recovered. See `free`."
            truths[label] = Truth(value, stand_in, note and f"The true {label} {note}")
    return truths
