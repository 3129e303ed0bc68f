"""The unbounded scales on which participants are normally distributed."""

import math
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
from scipy.special import expit, logit, softmax

from ebrw.bayes.density import UNBOUNDED
from ebrw.fitting.coordinates import Slot
from ebrw.fitting.problem import Problem

Array = np.ndarray
Link = Literal["log", "logit", "identity", "log ratio"]
# The quantities that stand in for three parameters, as they do in a search; see `fitting.coordinates.Timing`.
_STAND_INS = {"decision_time": "decision_time", "race_share": "race_share", "spread": "residual_spread"}
_EDGE = 1e-3


@dataclass(frozen=True)
class Linked(Slot):
    """A search's slot, with coordinates on the scale of `link`.

    A logit is of the place between `ends`, which are logs for a slot whose scale is.
    A log ratio is of each element to the first.
    """

    link: Link = "identity"
    ends: tuple[float, float] = UNBOUNDED

    @classmethod
    def of(cls, slot: Slot, problem: Problem, start: int) -> Self:
        """The same slot with its first coordinate at `start`."""
        domain = problem.model.declared()[slot.name].domain
        logged = slot.scale in ("log", "decision_time")
        link: Link = "logit"
        if slot.scale == "simplex":
            link = "log ratio"
        elif problem.plan.free.get(slot.name) is None and domain.high == math.inf:
            link = "log" if logged else "identity" if domain.low == -math.inf else "logit"
        ends = slot.bounds[0] * slot.unit, slot.bounds[1] * slot.unit
        columns = slice(start, start + slot.degrees_of_freedom)
        return replace(cls(**vars(slot)), columns=columns, bounds=UNBOUNDED, link=link, ends=ends)

    @property
    def quantity(self) -> str:
        return _STAND_INS.get(self.scale, self.name)

    @property
    def logged(self) -> bool:
        return self.scale in ("log", "decision_time")

    def decode(self, points: Array) -> Array:
        x = points[:, self.columns]
        if self.link == "log ratio":
            return softmax(np.hstack([np.zeros((len(x), 1)), x]), axis=1)
        if self.link == "logit":
            x = self.ends[0] + (self.ends[1] - self.ends[0]) * expit(x)
        x = np.exp(x) if self.logged else x
        return x if self.pinned is None else np.hstack([np.full((len(x), 1), self.pinned), x])

    def encode(self, values: Array) -> Array:
        """The coordinates of the elements that have them. A value at an end of its range is moved just inside."""
        if self.link == "log ratio":
            return np.log((values[1:] + _EDGE) / (values[0] + _EDGE))
        x = np.log(values) if self.logged else values
        if self.link == "logit":
            x = logit(np.clip((x - self.ends[0]) / (self.ends[1] - self.ends[0]), _EDGE, 1 - _EDGE))
        return x[len(x) - self.size :]


def link_slots(problem: Problem) -> list[Linked]:
    """The problem's slots, apart from whole thresholds."""
    slots: list[Linked] = []
    for slot in problem.slots:
        if not slot.whole:
            slots.append(Linked.of(slot, problem, slots[-1].columns.stop if slots else 0))
    return slots
