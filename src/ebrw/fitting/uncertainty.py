"""How well the data determine a fit: intervals, and what is wrong with it.

The information matrix is a Gram matrix of derivatives (expected information for counts, the outer product of
scores for RTs), so a direction that changes no prediction has none at all, and is found.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ebrw.fitting.coordinates import Slot
from ebrw.fitting.descent import Point
from ebrw.fitting.problem import Problem
from ebrw.fitting.search import Search

Array = np.ndarray
Z = 1.959964
_PLAUSIBLE = Z**2 / 2  # the fall in log likelihood at the ends of a 95% interval
_UNCONVERGED = 0.1  # log likelihood still to gain


@dataclass(frozen=True)
class Estimate:
    """One element of one parameter, at one level, with its 95% interval."""

    parameter: str
    level: Any
    element: Any
    estimate: float
    low: float
    high: float
    note: str = ""

    @property
    def label(self) -> str:
        within = [str(part) for part in (self.element, self.level) if part is not None]
        return f"{self.parameter}[{', '.join(within)}]" if within else self.parameter


def _values(problem: Problem, points: Array) -> Array:
    """[set, element of any slot]; NaN where a point is not valid and the value depends on the rates."""
    values, _, valid = problem.decode(points)
    for slot, value in zip(problem.slots, values, strict=True):
        if slot.scale in ("race_share", "decision_time"):
            value[~valid] = np.nan
    return np.hstack(values)


class Curvature:
    """The quadratic shape of the loss around an optimum, in the coordinates marked in `moving`."""

    def __init__(self, problem: Problem, best: Point, moving: Array) -> None:
        self.problem, self.point, self.index = problem, best[1], np.flatnonzero(moving)
        unit, simulated = problem.unit(best[0]), problem.is_simulated(best[1])
        self.loss, self.simulated = best[0], simulated
        points, steps = problem.stencil(self.point, self.index, 0.05 if simulated else 1e-6)
        predicted, _ = problem.predict(points)
        roots = np.hstack([o.root_information(p) for o, p in zip(problem.objectives, predicted, strict=True)])
        slopes, values = (roots[1:] - roots[0]) / steps[:, None], _values(problem, points)
        self.information = slopes @ slopes.T * (2 / unit if problem.plan.objective == "least_squares" else 1)
        self.values, self.jacobian = values[0], np.nan_to_num((values[1:] - values[0]) / steps[:, None])
        self.gradient = (
            np.zeros(len(steps)) if simulated or not len(steps) else problem.gradient(self.point, self.index)[1] / unit
        )
        low, high = problem.bounds[:, self.index]
        at = self.point[self.index]
        self.held = ((at - low < 1e-6) & (self.gradient > 0)) | ((high - at < 1e-6) & (self.gradient < 0))
        # A bound that holds against a slope confines its coordinate as curvature would.
        self.information += np.diag(self.held * self.gradient**2 * 2 / _PLAUSIBLE)
        for columns in problem.simplexes:
            member = (self.index >= columns.start) & (self.index < columns.stop)
            self.information += np.outer(member, member) * 1e4
        self.vague = np.diag(1 / (high - low) ** 2)  # all that the search range itself says

    def variances(self, vagueness: float = 1) -> tuple[Array, Array]:
        """Each value's variance, and the direction [coordinate, value] in which it is least determined."""
        directions = np.linalg.solve(self.information + vagueness * self.vague, self.jacobian)
        return np.maximum((directions * self.jacobian).sum(axis=0), 0), directions

    def _plausible(self, moves: Array) -> Array:
        """The points that the moves reach, each move lengthened while the loss there has not risen by enough."""
        problem, todo = self.problem, np.flatnonzero(moves.any(axis=1))
        points = np.repeat(self.point[None], len(moves), axis=0)
        for attempt in range(3):
            points[:, self.index] = np.clip(self.point[self.index] + moves, *problem.bounds[:, self.index])
            if attempt == 2 or self.simulated or not len(todo):
                break
            rise = (problem.losses(points[todo]) - self.loss) / problem.unit(self.loss)
            factor = np.clip(np.sqrt(_PLAUSIBLE / np.maximum(rise, 1e-9)), 1, 2)
            moves[todo] *= factor[:, None]
            todo = todo[factor > 1.05]
        return points

    def intervals(self) -> Array:
        """[2, value]: the values at Z standard errors along each one's direction, or further where the loss is flat."""
        variances, directions = self.variances(0.25)
        moves = (directions * Z / np.sqrt(np.maximum(variances, 1e-300))).T
        ends = _values(self.problem, self._plausible(np.vstack([-moves, moves])))
        ends = ends.reshape(2, len(moves), -1).diagonal(axis1=1, axis2=2)
        linear = self.values * np.exp(
            np.clip(np.outer([-Z, Z], np.sqrt(variances) / (np.abs(self.values) + 1e-300)), -50, 50)
        )
        ends = np.vstack([np.where(np.isnan(ends), linear, ends), self.values])
        return np.array([ends.min(axis=0), ends.max(axis=0)])

    def unidentified(self) -> Array:
        """The values that are loosely determined, and by the search range rather than by the data."""
        variances = self.variances(1)[0]
        return (variances > 1.6 * self.variances(4)[0] + 1e-300) & (variances > (0.15 * self.values) ** 2)

    def shortfall(self) -> float:
        """The log likelihood that a Newton step, kept inside the bounds, would still gain."""
        free = ~self.held
        step = -np.linalg.solve((self.information + 25 * self.vague)[np.ix_(free, free)], self.gradient[free])
        points = np.repeat(self.point[None], 3, axis=0)
        points[:, self.index[free]] += np.outer([0, 0.3, 1], step)
        losses = self.problem.losses(np.clip(points, *self.problem.bounds))
        return float(losses[0] - losses.min()) / self.problem.unit(losses[0])


def _at_bound(slot: Slot, x: float, high: float) -> str:
    """What to say of a coordinate, if anything. `high` is the top of its parameter's interval."""
    at_low, at_high = x - slot.bounds[0] < 1e-5, slot.bounds[1] - x < 1e-5
    if slot.scale == "race_share":
        if x * slot.unit < 0.01:
            return "runs to a race time of zero, where only step_time * time_scale is determined"
        return "is at its lower bound" if at_high else ""
    if (
        slot.whole
        and slot.bounds[1] > math.log(50)
        and (x > math.log(50) or (x > math.log(20) and high >= math.exp(slot.bounds[1]) - 1))
    ):
        return "runs to the diffusion limit: ever larger thresholds fit about as well"
    return "is at its lower bound" if at_low else "is at its upper bound" if at_high and slot.scale != "simplex" else ""


def assess(search: Search, best: Point) -> tuple[list[Estimate], bool]:
    """The estimates at the optimum, and whether the search converged."""
    problem, whole = search.problem, search.problem.thresholds & (not search.problem.plan.fractional)
    if not problem.slots:
        return [], True
    curvature, unit = Curvature(problem, best, ~whole), problem.unit(best[0])
    values, ends, unidentified = curvature.values, curvature.intervals(), curvature.unidentified()
    converged = curvature.shortfall() < _UNCONVERGED

    # Other optima and whole thresholds that fit nearly as well widen every interval, as in a profile likelihood.
    rivals = [((loss - best[0]) / unit, point) for loss, point in search.tried.values() if point is not best[1]]
    others = rivals + [
        ((loss - best[0]) / unit, point) for loss, point in search.optima if loss > best[0] + 0.02 * unit
    ]
    if plausible := [(fall, point) for fall, point in others if fall < _PLAUSIBLE]:
        falls, points = map(np.array, zip(*plausible, strict=True))
        room = np.sqrt(1 - np.maximum(falls, 0) / _PLAUSIBLE)[:, None]
        reached = _values(problem, points) + (ends - values)[:, None] * room
        ends = np.array([np.minimum(ends[0], reached[0].min(axis=0)), np.maximum(ends[1], reached[1].max(axis=0))])
    if problem.relaxes and whole.any() and any(fall < _PLAUSIBLE for fall, _ in rivals):
        sliding = Curvature(problem, best, np.ones(len(whole), bool)).intervals()
        ends = np.array([np.minimum(ends[0], sliding[0]), np.maximum(ends[1], sliding[1])])

    estimates: list[Estimate] = []
    known = problem.model.declared()
    for slot in problem.slots:
        domain = known[slot.name].domain
        coordinates = [None] * (slot.pinned is not None) + best[1][slot.columns].tolist()
        for element, x in zip(slot.elements, coordinates, strict=True):
            at = len(estimates)
            low, high = max(ends[0, at], domain.low), min(ends[1, at], domain.high)
            if slot.whole and not problem.plan.fractional:
                low, high = math.ceil(low - 1e-6), math.floor(high + 1e-6)
            note = "is fixed, to set the scale" if x is None else _at_bound(slot, x, high)
            if unidentified[at] and not note.startswith("runs"):
                note = "is not identified by these data"
            estimates.append(Estimate(slot.name, slot.level, element, float(values[at]), float(low), float(high), note))
    return estimates, converged
