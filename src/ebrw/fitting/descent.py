"""Local searches by NLopt, several in step, so that one batched evaluation serves them all.

On small designs an evaluation is nearly all overhead. NLopt calls its objective and cannot be paused, so each
search runs in a greenlet, whose objective hands its point to the loop here and waits for the answer.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import nlopt
import numpy as np
from greenlet import getcurrent, greenlet

from ebrw.fitting.problem import Problem

Array = np.ndarray
# A search is abandoned if it trails the best by more than `_PACE` times its gain in the last `_PATIENCE` rounds.
_PATIENCE, _PACE = 8, 5.0
Point = tuple[float, Array]  # a loss, and where


def _optimiser(problem: Problem, index: Array, tolerance: float, noisy: bool, objective: Callable[..., float]) -> Any:
    optimiser = nlopt.opt(nlopt.LN_SBPLX if noisy else nlopt.LD_SLSQP, len(index))
    optimiser.set_lower_bounds(problem.bounds[0, index])
    optimiser.set_upper_bounds(problem.bounds[1, index])
    optimiser.set_min_objective(objective)
    optimiser.set_maxeval(25 * len(index) + (0 if noisy else 100))
    if problem.plan.objective == "least_squares":
        optimiser.set_ftol_rel(tolerance / problem.observations)
        tolerance *= 1e-6
    optimiser.set_ftol_abs(tolerance / problem.scale)
    return optimiser


def descend(
    problem: Problem,
    starts: Array,
    moving: Array,
    tolerance: float,
    report: Callable[[int], Any] = int,
    rival: float = math.inf,
) -> list[Point]:
    """From each start, a local optimum over the coordinates marked in `moving`.

    A search stops at changes below `tolerance`, in log likelihood. However it stops, the best point that it saw
    stands: convergence is judged afterwards. `rival` is the lowest loss found elsewhere.
    """
    index, scale, main = np.flatnonzero(moving), problem.scale, getcurrent()
    points = np.clip(starts, *problem.bounds)
    if not len(index) or not len(points):
        return list(zip(problem.losses(points).tolist(), points, strict=True)) if len(points) else []
    noisy, lowest, where = problem.is_simulated(points[0]), [math.inf] * len(points), list(points)

    running: dict[greenlet, Any] = {}
    # Likelihoods of RTs can crawl along a ridge for a long time and still win, so none of those is abandoned.
    pace = _PACE if problem.objectives[0].cheap and not problem.thresholds.any() and not noisy else math.nan

    def objective(x: Array, gradient: Array) -> float:
        loss, slope = main.switch(x.tolist())  # a copy, since x may lie on the stack that is switched out
        if loss is None:
            running[getcurrent()].force_stop()
            return math.inf
        if gradient.size:
            gradient[:] = slope
        return loss

    def search(start: Array) -> None:
        optimiser = running[getcurrent()] = _optimiser(problem, index, tolerance, noisy, objective)
        with suppress(nlopt.RoundoffLimited, nlopt.ForcedStop, nlopt.runtime_error):
            optimiser.optimize(start)

    searches, history = [greenlet(search) for _ in points], []
    asked = [(at, searches[at].switch(points[at, index])) for at in range(len(points))]
    while asked := [pair for pair in asked if pair[1] is not None]:
        active = np.array([at for at, _ in asked])
        batch = points[active]
        batch[:, index] = [x for _, x in asked]
        losses, slopes = (problem.losses(batch), batch) if noisy else problem.gradients(batch, index)
        report(len(active))
        asked, slopes = [], slopes / scale
        history.append(lowest.copy())
        leader = min(*lowest, rival)
        for at, loss, point, slope in zip(active.tolist(), losses.tolist(), batch, slopes, strict=True):
            if loss < lowest[at]:
                lowest[at], where[at] = loss, point
            if len(history) > _PATIENCE and lowest[at] - leader > pace * (history[-_PATIENCE][at] - lowest[at]):
                searches[at].switch(None, None)
            else:  # the loss is capped, so that a line search backs off gently from an invalid point
                asked.append((at, searches[at].switch(min(loss, 2 * abs(lowest[at]) + 100 * scale) / scale, slope)))
    return list(zip(lowest, where, strict=True))
