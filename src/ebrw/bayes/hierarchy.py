"""From a model and a table to a hierarchical posterior."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ebrw import jobs
from ebrw.bayes.anchor import find_anchor
from ebrw.bayes.density import Constant, Density, labels_of, problems_of, refuse_simulated, threshold_slots
from ebrw.bayes.links import Linked, link_slots
from ebrw.bayes.posterior import Posterior
from ebrw.bayes.priors import Prior, Priors
from ebrw.fitting.problem import Problem
from ebrw.fitting.setup import Setup, combinations
from ebrw.fitting.solve import Solution, solve_task
from ebrw.models.model import Model

Array = np.ndarray
# Beyond this a walk is all but a diffusion, its other parameters shrink to match, and people are not comparable.
HIGHEST_THRESHOLD = 10


def _setup(model: Model, trials: Any, probes: Any, thresholds: Any, choices: dict[str, Any]) -> Setup:
    setup = Setup.of(model, trials, probes, **choices)
    plan, model = setup.plan, setup.model
    fitted = "threshold" in plan.free_names(model, setup.uses_rt) and model.declared()["threshold"].form == "threshold"
    span = plan.free.get("threshold") or (1, HIGHEST_THRESHOLD)
    if thresholds is not None:
        values = np.array([slot.value for slot in threshold_slots(model, thresholds)])
        if not fitted or "threshold" in {*plan.free, *plan.vary, *plan.equal}:
            raise ValueError("With `thresholds` to sum over, threshold cannot also be fixed, free, equal or vary.")
        span = values.min(), values.max() + 0.5
        choices = choices | {"equal": plan.equal + ("threshold",) * (values.shape[1] == 1)}
    if not fitted:
        return setup
    return Setup.of(model, setup.trials, probes, **choices | {"free": plan.free | {"threshold": span}})


def _groups(setup: Setup, column: str | None) -> tuple[Array, list[Any]]:
    """Each participant's group, and the groups' labels."""
    if column is None:
        return np.zeros(len(setup.groups), np.int64), []
    code, levels = combinations(setup.trials, (column,))
    labels = [level[column] for level in levels]
    for participant in setup.groups:
        if len(own := np.unique(code[participant.rows])) > 1 or labels[own[0]] is None:
            raise ValueError(
                f"{participant.labels} must have one value of {column!r}, but has {[labels[at] for at in own]}. "
                "For a condition that changes within participants, use `vary`."
            )
    if len(labels) < 2:
        raise ValueError(f"A contrast needs two groups or more, and {column!r} is always {labels[0]!r}.")
    return code[[participant.rows[0] for participant in setup.groups]], labels


def _check(problems: list[Problem], participants: list[Any]) -> None:
    if len(problems) < 2:
        raise ValueError("A hierarchy needs a `participant` column with two people or more. For one, use Likelihood.")
    layouts = [[(slot.name, slot.level) for slot in problem.slots] for problem in problems]
    for label, problem, layout in zip(participants, problems, layouts, strict=True):
        if layout != layouts[0]:
            names = sorted({name for name, _ in {*layout} ^ {*layouts[0]}}) or list(problem.plan.vary)
            raise ValueError(
                f"Participants {participants[0]!r} and {label!r} saw different conditions for {', '.join(names)}. "
                "For a factor between participants, use `group`; otherwise name the parameter in `fixed` or `free`."
            )
        if any((part.sample.count != 1).any() for part in problem.parts):
            raise ValueError("Pointwise log likelihoods need a row per trial, not counts or proportions.")


@dataclass(frozen=True)
class Hierarchy:
    """`groups` has the labels of the groups, or none if there is no contrast."""

    setup: Setup
    participants: list[Any]
    groups: list[Any]
    slots: list[Linked]
    posterior: Posterior

    @classmethod
    def of(
        cls,
        model: Model,
        trials: Any,
        probes: Any,
        choices: dict[str, Any],
        group: str | None,
        priors: Mapping[str, Prior],
        thresholds: Any,
        seed: int,
        workers: int,
    ) -> Self:
        """The arguments are those of `sample`, with those of `ebrw.fit` in `choices`."""
        setup = _setup(model, trials, probes, thresholds, choices)
        problems, participants = problems_of(setup), labels_of(setup)
        _check(problems, participants)
        (member, groups), slots = _groups(setup, group), link_slots(problems[0])
        if not slots or not slots[-1].columns.stop:
            raise ValueError("There is nothing to sample: free at least one parameter besides whole thresholds.")
        beliefs = Priors.of(slots, priors)
        summed = None if thresholds is None else [[slot] for slot in threshold_slots(setup.model, thresholds)]

        fits = jobs.run(solve_task, [(problem, seed) for problem in problems], description="starts", workers=workers)
        densities, starts, doubtful = [], [], []
        for label, problem, fit in zip(participants, problems, fits, strict=True):
            if isinstance(fit, jobs.Failure):
                raise ValueError(f"Participant {label!r} could not be fitted: {fit.cause}")
            solution = Solution.from_data(fit)
            values = [(slot, slot.decode(np.array([solution.point]))[0]) for slot in problem.slots]
            own = [Constant.of(slot.name, slot.level, slot.elements, value) for slot, value in values if slot.whole]
            if own and not summed and any(e.parameter == "threshold" and e.low < e.high for e in solution.estimates):
                doubtful.append(label)
            densities.append([Density.of(problem, [*slots, *option]) for option in summed or [own]])
            rest = (value for slot, value in values if not slot.whole)
            starts.append(np.concatenate([slot.encode(value) for slot, value in zip(slots, rest, strict=True)]))
            for density in densities[-1]:
                refuse_simulated(density, starts[-1])
        if doubtful:
            warnings.warn(
                f"The data leave the thresholds of participants {doubtful} uncertain. Holding them at their best fit "
                "makes other intervals too narrow: sum them out with `thresholds`, or fix one for everyone.",
                stacklevel=3,
            )
        anchor = find_anchor(densities, np.array(starts), member, beliefs)
        return cls(setup, participants, groups, slots, Posterior(densities, beliefs, anchor))
