"""A fit's problems as log densities: in other coordinates, and at given whole thresholds."""

import math
import warnings
from collections import Counter
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ebrw.fitting.coordinates import Slot
from ebrw.fitting.objectives import FLOOR, Multinomial
from ebrw.fitting.problem import INVALID, Problem
from ebrw.fitting.setup import Setup
from ebrw.models.model import Model

Array = np.ndarray
UNBOUNDED = (-math.inf, math.inf)
MOST_THRESHOLDS = 64


@dataclass(frozen=True)
class Constant(Slot):
    """A slot with no coordinates."""

    value: tuple[float, ...] = ()

    @classmethod
    def of(cls, name: str, level: Any, elements: tuple[Any, ...], value: Any) -> Self:
        values = tuple(np.broadcast_to(value, len(elements)).astype(float).tolist())
        return cls(name, level, elements, slice(0, 0), "linear", UNBOUNDED, UNBOUNDED, value=values)

    def decode(self, points: Array) -> Array:
        return np.full((len(points), len(self.value)), self.value)


@dataclass(frozen=True)
class Density(Problem):
    """One participant's log likelihood, in the coordinates of the slots `given`."""

    given: tuple[Slot, ...]

    @classmethod
    def of(cls, problem: Problem, slots: list[Slot]) -> Self:
        return cls(problem.model, problem.plan, problem.parts, tuple(slots))

    @property
    def slots(self) -> tuple[Slot, ...]:
        return self.given

    @property
    def simplexes(self) -> list[slice]:
        return []  # a search's penalty on their sum is no part of the likelihood

    def evaluate(self, point: Array) -> tuple[float, Array]:
        """The log likelihood and its gradient. Where the model or the data are impossible: -inf and zeros."""
        try:
            with np.errstate(all="ignore"):
                loss, slope = self.gradient(point, np.arange(len(point)))
                possible = loss < INVALID and np.isfinite(slope).all() and not self._floored(point)
        except (ValueError, ArithmeticError):  # a sampler's trial step can land anywhere
            possible = False
        return (-loss, -slope) if possible else (-math.inf, np.zeros(len(point)))

    def _floored(self, point: Array) -> bool:
        """Whether an observation has only the finite cost that a search puts on impossible ones."""
        if self.relaxes and self.plan.objective == "likelihood":  # the walk's fast route, which has no floor
            return False
        return any(
            isinstance(objective, Multinomial) and (logs[0, objective.counts > 0] <= FLOOR).any()
            for objective, logs in zip(self.objectives, self.predict(point[None])[0], strict=True)
        )


def mix(logs: Array) -> tuple[Array, Array]:
    """The log of the mean of exp(logs) over the last axis, and each term's share; zeros if all are impossible."""
    total = np.logaddexp.reduce(logs, axis=-1, keepdims=True)
    return total[..., 0] - math.log(logs.shape[-1]), np.exp(logs - np.where(total > -np.inf, total, 0))


def threshold_slots(model: Model, thresholds: Any) -> list[Constant]:
    """A slot for each of the thresholds to sum over, which are whole numbers or `{response: whole number}`."""
    declared = model.declared().get("threshold")
    if declared is None or declared.form != "threshold":
        raise ValueError(f"thresholds lists whole thresholds, and {model.name} has none.")
    if not isinstance(thresholds, list | tuple | range | np.ndarray):
        raise ValueError(f"thresholds must list the values to sum over, as in [2, 3, 4]; not {thresholds!r}")
    options = list(thresholds)
    if not 0 < len(options) <= MOST_THRESHOLDS:
        raise ValueError(f"thresholds must list from 1 to {MOST_THRESHOLDS} values, not {len(options)}.")
    values = [model.replace(threshold=option).settings["threshold"] for option in options]
    if not all(isinstance(value, float | tuple) and not np.any(np.mod(value, 1)) for value in values):
        raise ValueError(f"thresholds must be whole numbers, not {options!r}")
    elements = model.responses if any(map(np.ndim, values)) else (None,)
    slots = [Constant.of("threshold", None, elements, value) for value in values]
    if len({slot.value for slot in slots}) < len(slots):
        raise ValueError(f"thresholds lists a value twice: {options!r}")
    return slots


def problems_of(setup: Setup) -> list[Problem]:
    """Each participant's problem, with a warning about any rows that are left out."""
    if setup.plan.objective not in ("likelihood", "choices"):
        raise ValueError("Bayesian inference needs the likelihood of trials: objective 'likelihood' or 'choices'.")
    for group in setup.groups:
        if group.problem is None:
            raise ValueError(f"No trial of {group.labels} can be used. Remove those rows.")
    if left_out := Counter(reason for reason in setup.reasons if reason):
        counts = ", ".join(f"{count} with {reason}" for reason, count in left_out.items())
        warnings.warn(f"Rows left out: {counts}.", stacklevel=3)
    return [group.problem for group in setup.groups if group.problem is not None]


def labels_of(setup: Setup) -> list[Any]:
    """Each participant's label; a tuple if several columns tell them apart."""
    labels = [tuple(group.labels.values()) for group in setup.groups]
    return [label[0] if len(label) == 1 else label for label in labels]


def refuse_simulated(density: Problem, point: Array) -> None:
    if density.is_simulated(point):
        raise ValueError("This model's likelihood is simulated, so it has no gradient. Use lower thresholds.")
