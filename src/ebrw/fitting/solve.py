"""Fitting one participant: the unit of work that runs on any core or cluster."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from ebrw.decision.counters import MonteCarloWarning
from ebrw.fitting.objectives import Quantiles
from ebrw.fitting.problem import Problem
from ebrw.fitting.search import Search
from ebrw.fitting.uncertainty import Estimate, assess
from ebrw.models.storage import decode, encode


@dataclass(frozen=True)
class Solution:
    """One participant's fit, or with `failure` why there is none.

    `values` has the parameters of each part of the data, whose `levels` go with them. `loss` is the objective's
    own measure. `point` is where the search ended, which only speeds up refits.
    """

    failure: str = ""
    levels: list[dict[str, Any]] = field(default_factory=list)
    values: list[dict[str, Any]] = field(default_factory=list)
    estimates: tuple[Estimate, ...] = ()
    loss: float | None = None
    log_likelihood: float | None = None
    free_parameters: int = 0
    observations: float = 0.0
    converged: bool = False
    notes: tuple[str, ...] = ()
    point: list[float] = field(default_factory=list)

    def to_data(self) -> dict[str, Any]:
        rows = [list(vars(estimate).values()) for estimate in self.estimates]
        return {name: encode(value) for name, value in (vars(self) | {"estimates": rows}).items()}

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        fields = {name: decode(value) for name, value in data.items()}
        fields["estimates"] = tuple(Estimate(*row) for row in fields["estimates"])
        return cls(**fields)


def solve(
    problem: Problem,
    seed: int,
    near: np.ndarray | None = None,
    intervals: bool = True,
    report: Callable[[int], Any] = int,
) -> Solution:
    """Search globally, or from the point `near`. `report` is told of each batch of evaluations."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", MonteCarloWarning)  # said once, in the notes
        search = Search(problem, np.random.default_rng(seed), report)
        best = search.run(near)
        estimates, converged = assess(search, best) if intervals else ([], True)
        fitted = problem.fitted(best[1])
        loss, simulated = problem.exact_loss(fitted), problem.is_simulated(best[1])

    count = sum(slot.degrees_of_freedom for slot in problem.slots)
    notes = [
        f"{estimate.label} {estimate.note}." for estimate in estimates if estimate.note and "fixed" not in estimate.note
    ]
    if not converged:
        notes.insert(0, "The search did not converge. Try a higher effort, or fewer free parameters.")
    if loss == math.inf:
        notes.insert(0, "Some observations are impossible under the fitted model. Allow contaminants or guessing.")
    if simulated:
        notes.append("The predictions are simulated, so the estimates and the loss carry Monte Carlo error.")
    if problem.observations <= count:
        notes.append(f"There are {count} free parameters for only {problem.observations:g} observations.")
    log_likelihood = None if problem.plan.objective == "least_squares" else -loss
    if problem.plan.objective == "quantiles":
        loss = 2 * (loss - sum(part.best_loss for part in problem.objectives if isinstance(part, Quantiles)))
    # What was assumed of contaminants belongs to the result, since it depends on these trials.
    assumed = {
        name: problem.model.settings[name]
        for name in ("contaminant", "contaminant_max")
        if name in problem.model.settings
    }
    levels, values = [part.levels for part in problem.parts], [assumed | part for part in fitted]
    measures = loss, log_likelihood, count, problem.observations
    return Solution("", levels, values, tuple(estimates), *measures, converged, tuple(notes), best[1].tolist())


def solve_task(task: tuple[Problem, int]) -> dict[str, Any]:
    return solve(*task).to_data()


def solve_showing_progress(task: tuple[Problem, int]) -> dict[str, Any]:
    """For a fit that runs alone, where a count of finished fits would say nothing."""
    from tqdm import tqdm

    with tqdm(desc="searching", unit=" evaluations", delay=2, leave=False, disable=None) as bar:
        return solve(*task, report=bar.update).to_data()
