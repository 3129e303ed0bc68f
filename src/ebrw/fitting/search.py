"""Finding the global optimum: many local searches, then whole thresholds from coarse to fine."""

import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any

import numpy as np

from ebrw.fitting.descent import Point, descend
from ebrw.fitting.problem import INVALID, Problem

Array = np.ndarray
_loss = itemgetter(0)
LADDER = (1, 2, 3, 4, 6, 8, 11, 16, 23, 33, 48, 70, 100, 150, 250, 450, 1000)
_ROUGH, _FINE = 1e-3, 1e-7  # changes in log likelihood at which a local search stops
_SAME = 0.02


@dataclass
class Search:
    """`tried` ends up with the best point found at each set of whole thresholds."""

    problem: Problem
    rng: np.random.Generator
    tried: dict[tuple[int, ...], Point] = field(default_factory=dict)

    def _polish(self, start: Array, moving: Array) -> Point:
        best = descend(self.problem, start[None], moving, _FINE)[0]
        if best[0] >= INVALID:
            raise ValueError(
                f"No values in the search ranges give every probe a rate. {self.problem.model.evidence.silence}"
            )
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
        size = max(2**20 // (self.problem.size + sum(len(part.sample.cell) for part in self.problem.parts)), 1)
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
        found = sorted(descend(problem, starts, moving, _ROUGH), key=_loss)
        for _ in range(3):
            best = found[0]
            if sum(not self._better(best, point) for point in found) >= 0.7 * count:
                break
            redrawn, chance = self._draw(count), max(0.3, 1 / len(problem.slots))
            for slot in problem.slots:
                redrawn[self.rng.random(count) > chance, slot.columns] = best[1][slot.columns]
            found = sorted(
                found + descend(problem, redrawn[(redrawn != best[1]).any(axis=1)], moving, _ROUGH), key=_loss
            )
            if not self._better(found[0], best):
                break
        return found

    def whole(self, point: Array) -> tuple[int, ...]:
        return tuple(np.exp(point[self.problem.thresholds]).round().astype(int).tolist())

    def _try(self, candidates: Iterable[tuple[Any, Array]], again: bool = False) -> None:
        """Search from each (thresholds, start) whose thresholds are in range and, unless `again`, new."""
        chosen, starts = self.problem.thresholds, []
        low, high = np.exp(self.problem.bounds[:, chosen])
        for thresholds, start in candidates:
            if (
                (thresholds > low - 1e-6).all()
                and (thresholds < high + 1e-6).all()
                and (again or tuple(thresholds) not in self.tried)
            ):
                starts.append(start.copy())
                starts[-1][chosen] = np.log(thresholds)
        for found in descend(self.problem, np.array(starts), ~chosen, _ROUGH) if starts else ():
            key = self.whole(found[1])
            self.tried[key] = min(found, self.tried.get(key, found), key=_loss)

    @property
    def _best(self) -> Point:
        return min(self.tried.values(), key=_loss)

    def _round(self, point: Array) -> None:
        sides = ({math.floor(x + 1e-9), math.ceil(x - 1e-9)} for x in np.exp(point[self.problem.thresholds]))
        self._try((thresholds, point) for thresholds in itertools.product(*sides))

    def _climb_ladder(self) -> None:
        """For objectives that know only whole thresholds: equal ones of growing size, until they clearly get worse."""
        problem, worse = self.problem, 0
        low, high = np.exp(problem.bounds[:, problem.thresholds][:, 0])
        rungs = sorted({min(max(rung, math.ceil(low - 1e-6)), math.floor(high + 1e-6)) for rung in LADDER})
        for rung in rungs:
            thresholds, before = (rung,) * problem.thresholds.sum(), self._best if self.tried else None
            starts = list(self._screened(math.ceil(problem.plan.effort * (2 if rung < 5 else 1)), 12, rung))
            self._try(((thresholds, start) for start in starts + ([] if before is None else [before[1]])), again=True)
            worse = worse + 1 if before is not None and not self._better(self._best, before) else 0
            if worse == 2:
                break

    def _refine_thresholds(self, stride: float) -> None:
        """Move the thresholds, together and one at a time, by ever smaller steps while that helps."""
        count = int(self.problem.thresholds.sum())
        moves = np.unique(np.vstack([np.ones(count), np.eye(count)]).astype(int), axis=0)
        step = max(int(stride * max(self.whole(self._best[1]))), 1)
        while step:
            best = self._best
            now = np.array(self.whole(best[1]))
            around = {tuple(now + step * move) for move in (*moves, *-moves)}
            for scaled in now * (1 + np.array([[-step], [step]]) / now.min()):  # their ratio sets the response bias
                around |= {tuple(rounded(scaled.round(9)).astype(int)) for rounded in (np.floor, np.ceil)}
            self._try((thresholds, best[1]) for thresholds in sorted(around))
            if not self._better(self._best, best):
                step //= 2

    def run(self, near: Array | None = None) -> Point:
        """The global optimum or, given a point, the optimum near it."""
        problem = self.problem
        everything, relaxed = np.ones(len(problem.thresholds), bool), problem.relaxes or not problem.thresholds.any()
        if not len(everything):
            return self._polish(np.empty(0), everything)
        if relaxed:
            found = (
                self._from_many_starts(everything) if near is None else descend(problem, near[None], everything, _ROUGH)
            )
            best = self._polish(found[0][1], everything)
            if not problem.thresholds.any() or problem.plan.fractional:
                return best
            self._round(best[1])
            for other in found[1:]:  # rounding can cost more than the lead over another optimum
                if self.tried and self._better(other, self._best):
                    self._round(other[1])
        elif near is None:
            self._climb_ladder()
        else:
            self._try([(self.whole(near), near)])
        if not self.tried:
            raise ValueError("The range of threshold holds no whole number.")
        self._refine_thresholds(0 if relaxed else 0.2)
        best = self._polish(self._best[1], ~problem.thresholds)
        self.tried[self.whole(best[1])] = best
        return best
