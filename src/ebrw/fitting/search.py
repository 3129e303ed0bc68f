"""Finding the global optimum: many local searches, then whole thresholds from coarse to fine."""

import itertools
import math
from contextlib import suppress
from dataclasses import dataclass, field

import nlopt
import numpy as np

from ebrw.fitting.problem import INVALID, Problem

Array = np.ndarray
Point = tuple[float, Array]  # a loss, and where
LADDER = (1, 2, 3, 4, 6, 8, 11, 16, 23, 33, 48, 70, 100, 150, 250, 450, 1000)
_ROUGH, _FINE = 1e-3, 1e-7  # changes in log likelihood at which a local search stops
_SAME = 0.02


@dataclass
class Search:
    """`tried` ends up with the best point found at each set of whole thresholds."""

    problem: Problem
    rng: np.random.Generator
    tried: dict[tuple[int, ...], Point] = field(default_factory=dict)

    def descend(self, start: Array, moving: Array, tolerance: float = _ROUGH) -> Point:
        """A local search over the coordinates marked in `moving`."""
        problem, point, index = self.problem, start.copy(), np.flatnonzero(moving)
        best, scale = (math.inf, start), problem.scale

        def objective(x: Array, gradient: Array) -> float:
            nonlocal best
            point[index] = x
            if gradient.size:
                loss, slope = problem.gradient(point, index)
                gradient[:] = slope / scale
            else:
                loss = float(problem.losses(point[None])[0])
            if loss < best[0]:
                best = loss, point.copy()
            return min(loss, 2 * abs(best[0]) + 100 * scale) / scale  # so that a line search backs off gently

        if not len(index):
            return float(problem.losses(point[None])[0]), point
        noisy = problem.is_simulated(start)
        optimiser = nlopt.opt(nlopt.LN_SBPLX if noisy else nlopt.LD_SLSQP, len(index))
        optimiser.set_lower_bounds(problem.bounds[0, index])
        optimiser.set_upper_bounds(problem.bounds[1, index])
        optimiser.set_min_objective(objective)
        optimiser.set_maxeval(25 * len(index) if noisy else 100 + 25 * len(index))
        if problem.plan.objective == "least_squares":
            optimiser.set_ftol_rel(tolerance / problem.observations)
            optimiser.set_ftol_abs(tolerance * 1e-6 / scale)
        else:
            optimiser.set_ftol_abs(tolerance / scale)
        # However the optimiser stops, the best point that it saw stands. Convergence is judged afterwards.
        with suppress(nlopt.RoundoffLimited, nlopt.runtime_error):
            optimiser.optimize(np.clip(start[index], *problem.bounds[:, index]))
        return best

    def _draw(self, count: int, threshold: float | None = None) -> Array:
        problem = self.problem
        points = self.rng.uniform(problem.starts[0], problem.starts[1], size=(count, problem.starts.shape[1]))
        for columns in problem.simplexes:  # optima often attend to few dimensions
            shares = points[:, columns] ** self.rng.choice([1, 4], (count, 1)) + 1e-12
            points[:, columns] = shares / shares.sum(axis=1, keepdims=True)
        if threshold is not None:
            points[:, problem.thresholds] = np.clip(math.log(threshold), *problem.bounds[:, problem.thresholds])
        return points

    def _screened(self, keep: int, among: int, threshold: float | None = None) -> Array:
        points = self._draw(among, threshold)
        size = max(2**20 // sum(len(part.sample.cell) + part.cells for part in self.problem.parts), 1)
        losses = np.concatenate([self.problem.losses(points[at : at + size]) for at in range(0, among, size)])
        return points[np.argsort(losses, kind="stable")[:keep]]

    def _better(self, one: Point, other: Point) -> bool:
        return one[0] < other[0] - _SAME * self.problem.unit(other[0])

    def _from_many_starts(self, moving: Array) -> list[Point]:
        """Local optima, best first: from the best of random points, then from the best with a part redrawn."""
        problem, effort = self.problem, self.problem.plan.effort
        count, cheap = math.ceil(effort * min(2 + moving.sum(), 10)), problem.objectives[0].cheap
        if problem.thresholds.any():
            rungs = itertools.islice(itertools.cycle((3, 8, 2, 20, 5)), count)
            starts = np.vstack([self._screened(1, 32 if cheap else 10, rung) for rung in rungs])
        else:
            starts = self._screened(count, count * (8 if cheap else 10))
        found = [self.descend(start, moving) for start in starts]
        best = min(found, key=lambda point: point[0])
        if sum(not self._better(best, point) for point in found) < 0.7 * count:
            for _ in range(count):
                redrawn, fresh = best[1].copy(), self._draw(1)[0]
                for slot in problem.slots:
                    if self.rng.random() < max(0.3, 1 / len(problem.slots)):
                        redrawn[slot.columns] = fresh[slot.columns]
                found.append(self.descend(redrawn, moving))
                best = min(best, found[-1], key=lambda point: point[0])
        return sorted(found, key=lambda point: point[0])

    def whole(self, point: Array) -> tuple[int, ...]:
        return tuple(np.exp(point[self.problem.thresholds]).round().astype(int).tolist())

    def _at(self, thresholds: tuple[int, ...], start: Array, again: bool = False) -> Point:
        """The optimum with these thresholds, if they are in range."""
        chosen = self.problem.thresholds
        low, high = np.exp(self.problem.bounds[:, chosen])
        if (thresholds < low - 1e-6).any() or (thresholds > high + 1e-6).any():
            return math.inf, start
        if again or thresholds not in self.tried:
            point = start.copy()
            point[chosen] = np.log(thresholds)
            found = self.descend(point, ~chosen)
            self.tried[thresholds] = min(found, self.tried.get(thresholds, found), key=lambda point: point[0])
        return self.tried[thresholds]

    @property
    def _best(self) -> Point:
        return min(self.tried.values(), key=lambda point: point[0])

    def _round(self, point: Array) -> None:
        real = np.exp(point[self.problem.thresholds])
        for thresholds in itertools.product(*({math.floor(x + 1e-9), math.ceil(x - 1e-9)} for x in real)):
            self._at(thresholds, point)

    def _climb_ladder(self) -> None:
        """For objectives that know only whole thresholds: equal ones of growing size, until they clearly get worse."""
        problem, worse = self.problem, 0
        low, high = np.exp(problem.bounds[:, problem.thresholds][:, 0])
        rungs = sorted({min(max(rung, math.ceil(low - 1e-6)), math.floor(high + 1e-6)) for rung in LADDER})
        for rung in rungs:
            thresholds, before = (rung,) * problem.thresholds.sum(), self._best if self.tried else None
            starts = list(self._screened(math.ceil(problem.plan.effort * (2 if rung < 5 else 1)), 12, rung))
            for start in starts + ([] if before is None else [before[1]]):
                found = self._at(thresholds, start, again=True)
            worse = worse + 1 if before is not None and not self._better(found, before) else 0
            if worse == 2:
                break

    def _refine_thresholds(self, stride: float) -> None:
        """Move the thresholds, together and one at a time, by ever smaller steps while that helps."""
        count = int(self.problem.thresholds.sum())
        moves = np.unique(np.vstack([np.ones(count), np.eye(count)]).astype(int), axis=0)
        step = max(int(stride * max(self.whole(self._best[1]))), 1)
        while step:
            best = self._best
            for move in (*moves, *-moves):
                if self._better(self._at(tuple((self.whole(best[1]) + step * move).tolist()), best[1]), best):
                    break
            else:
                step //= 2

    def run(self, near: Array | None = None) -> Point:
        """The global optimum or, given a point, the optimum near it."""
        problem = self.problem
        everything, relaxed = np.ones(len(problem.thresholds), bool), problem.relaxes or not problem.thresholds.any()
        if not len(everything):
            return self.descend(np.empty(0), everything)
        if relaxed:
            found = self._from_many_starts(everything) if near is None else [self.descend(near, everything)]
            best = self._check(self.descend(found[0][1], everything, _FINE))
            if not problem.thresholds.any() or problem.plan.fractional:
                return best
            self._round(best[1])
            for other in found[1:]:  # rounding can cost more than the lead over another optimum
                if self._better(other, self._best):
                    self._round(other[1])
        elif near is None:
            self._climb_ladder()
        else:
            self._at(self.whole(near), near)
        if not self.tried:
            raise ValueError("The range of threshold holds no whole number.")
        self._refine_thresholds(0 if relaxed else 0.2)
        best = self.tried[self.whole(self._best[1])] = self._check(
            self.descend(self._best[1], ~problem.thresholds, _FINE)
        )
        return best

    def _check(self, best: Point) -> Point:
        if best[0] >= INVALID:
            raise ValueError(
                f"No values in the search ranges give every probe a rate. {self.problem.model.evidence.silence}"
            )
        return best
