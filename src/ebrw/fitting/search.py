"""Finding the global optimum: many local searches, then whole thresholds from coarse to fine."""

import itertools
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from operator import itemgetter
from typing import Any

import numpy as np

from ebrw.fitting.descent import Point, descend
from ebrw.fitting.problem import INVALID, Problem
from ebrw.fitting.starts import Starts

Array = np.ndarray
_loss = itemgetter(0)
LADDER = (1, 2, 3, 4, 6, 8, 11, 16, 23, 33, 48, 70, 100, 150, 250, 450, 1000)
_ROUGH, _FINE = 1e-3, 1e-7  # changes in log likelihood at which a local search stops
_SAME = 0.02


@dataclass
class Search:
    """`optima` ends up with the local optima, and `tried` with the best point at each set of whole thresholds."""

    problem: Problem
    rng: np.random.Generator
    report: Callable[[int], Any] = int
    optima: list[Point] = field(default_factory=list)
    tried: dict[tuple[int, ...], Point] = field(default_factory=dict)

    @cached_property
    def _starts(self) -> Starts:
        return Starts(self.problem, self.rng)

    def _descend(self, starts: Array, moving: Array, tolerance: float, rival: float = math.inf) -> list[Point]:
        return descend(self.problem, starts, moving, tolerance, self.report, rival)

    def _polish(self, start: Array, moving: Array) -> Point:
        best = self._descend(start[None], moving, _FINE)[0]
        if best[0] >= INVALID:
            raise ValueError(
                f"No values in the search ranges give every probe a rate. {self.problem.model.evidence.silence}"
            )
        return best

    def _better(self, one: Point, other: Point) -> bool:
        return one[0] < other[0] - _SAME * self.problem.unit(other[0])

    def _from_many_starts(self, moving: Array) -> list[Point]:
        """Local optima, best first: a round of fresh starts, then rounds around the best while that helps."""
        problem, starts = self.problem, self._starts
        count = math.ceil(problem.plan.effort * min(2 + moving.sum(), 10))
        sparse = starts.has_dimensions_to_ignore
        first = count // 2 + 1 if sparse and not problem.thresholds.any() else count
        found = sorted(self._descend(starts.fresh(first), moving, _ROUGH), key=_loss)
        for _ in range(4):
            best = found[0]
            if not sparse and sum(not self._better(best, point) for point in found) >= 0.7 * count:
                break
            around = starts.sparse(best[1], count) if sparse else np.empty((0, len(moving)))
            if not sparse or problem.thresholds.any():
                around = np.vstack([around, starts.fresh(count // 2 + 1), starts.redrawn(best[1], count // 2)])
            found = sorted(found + self._descend(around, moving, _ROUGH, best[0]), key=_loss)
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
        for found in self._descend(np.array(starts), ~chosen, _ROUGH) if starts else ():
            key = self.whole(found[1])
            self.tried[key] = min(found, self.tried.get(key, found), key=_loss)

    @property
    def _best(self) -> Point:
        return min(self.tried.values(), key=_loss)

    def _round(self, point: Array) -> None:
        real = np.exp(point[self.problem.thresholds]).round(9)
        low, high = np.floor(real).astype(int).tolist(), np.ceil(real).astype(int).tolist()
        few = itertools.product(*zip(low, high, strict=True)) if len(real) <= 3 else (tuple(low), tuple(high))
        self._try((thresholds, point) for thresholds in sorted({self.whole(point), *few}))

    def _climb_ladder(self) -> None:
        """For objectives that know only whole thresholds: equal ones of growing size, until they clearly get worse."""
        problem, worse = self.problem, 0
        low, high = np.exp(problem.bounds[:, problem.thresholds][:, 0])
        rungs = sorted({min(max(rung, math.ceil(low - 1e-6)), math.floor(high + 1e-6)) for rung in LADDER})
        for rung in rungs:
            thresholds, before = (rung,) * problem.thresholds.sum(), self._best if self.tried else None
            starts = list(self._starts.fresh(math.ceil(problem.plan.effort * (2 if rung < 5 else 1)), rung))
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

    def _profile_race_share(self, best: Point) -> Point:
        """Try other shares of race time. They trade against the residual's SD along a ridge too bent to follow."""
        shares = [slot for slot in self.problem.slots if slot.scale == "race_share"]
        if not shares:
            return best
        starts, moving = np.repeat(best[1][None], 4, axis=0), ~self.problem.thresholds
        for slot in shares:
            starts[:, slot.columns], moving[slot.columns] = np.linspace(*slot.bounds, 4)[:, None], False
        self.optima = self.optima + (found := self._descend(starts, moving, _ROUGH))
        return min(best, *found, key=_loss)

    def run(self, near: Array | None = None) -> Point:
        """The global optimum or, given a point, the optimum near it."""
        problem = self.problem
        everything = np.ones(len(problem.thresholds), bool)
        relaxed = problem.relaxes or not problem.thresholds.any()
        if not len(everything):
            return self._polish(np.empty(0), everything)
        if relaxed:
            found = (
                self._from_many_starts(everything) if near is None else self._descend(near[None], everything, _ROUGH)
            )
            best, self.optima = self._polish(found[0][1], everything), found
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
        best = self._best if near is not None else self._profile_race_share(self._best)
        best = self._polish(best[1], ~problem.thresholds)
        self.tried[self.whole(best[1])] = best
        return best
