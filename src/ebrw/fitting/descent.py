"""Local searches by NLopt, several in step, so that one batched evaluation serves them all.

On small designs an evaluation is nearly all overhead. NLopt calls its objective and cannot be paused, so each
search runs in a greenlet, whose objective hands its point to the loop here and waits for the answer.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import nlopt
import numpy as np
from greenlet import getcurrent, greenlet

from ebrw.fitting.problem import Problem

Array = np.ndarray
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
    problem: Problem, starts: Array, moving: Array, tolerance: float, report: Callable[[int], Any] = int
) -> list[Point]:
    """From each start, a local optimum over the coordinates marked in `moving`.

    A search stops at changes below `tolerance`, in log likelihood. However it stops, the best point that it saw
    stands: convergence is judged afterwards.
    """
    index, scale, main = np.flatnonzero(moving), problem.scale, getcurrent()
    points = np.clip(starts, *problem.bounds)
    if not len(index) or not len(points):
        return list(zip(problem.losses(points).tolist(), points, strict=True)) if len(points) else []
    noisy, lowest, where = problem.is_simulated(points[0]), np.full(len(points), np.inf), points.copy()

    def objective(x: Array, gradient: Array) -> float:
        loss, slope = main.switch(x.tolist())  # a copy, since x may lie on the stack that is switched out
        if gradient.size:
            gradient[:] = slope
        return loss

    def search(start: Array) -> None:
        with suppress(nlopt.RoundoffLimited, nlopt.runtime_error):
            _optimiser(problem, index, tolerance, noisy, objective).optimize(start)

    searches = [greenlet(search) for _ in points]
    asked = [(at, searches[at].switch(points[at, index])) for at in range(len(points))]
    while asked := [pair for pair in asked if pair[1] is not None]:
        active = np.array([at for at, _ in asked])
        batch = points[active]
        batch[:, index] = [x for _, x in asked]
        losses, slopes = (problem.losses(batch), batch) if noisy else problem.gradients(batch, index)
        report(len(active))
        better = losses < lowest[active]
        lowest[active[better]], where[active[better]] = losses[better], batch[better]
        # Capped, so that a line search backs off gently from an invalid point.
        answers = (np.minimum(losses, 2 * np.abs(lowest[active]) + 100 * scale) / scale).tolist()
        asked = [
            (at, searches[at].switch(loss, slope))
            for (at, _), loss, slope in zip(asked, answers, slopes / scale, strict=True)
        ]
    return list(zip(lowest.tolist(), where, strict=True))
