"""Finding where the posterior is, and the participants' quadratic approximations there."""

from dataclasses import dataclass

import numpy as np

from ebrw.bayes.density import Density
from ebrw.bayes.priors import BETWEEN_LOG_SD, Priors
from ebrw.bayes.ridges import Height, Ridges
from ebrw.bayes.whitening import Quadratic
from ebrw.fitting.uncertainty import Curvature

Array = np.ndarray
_ROUNDS, _STEPS = 20, 15


@dataclass(frozen=True)
class Mode:
    """One participant's most probable values at one threshold, given the population.

    `evidence` is the log of Laplace's approximation to the mass around it, up to a constant.
    """

    height: Height
    point: Array
    information: Array
    linear: Array
    covariance: Array
    evidence: float


def _climb(density: Density, point: Array, mean: Array, sd: Array) -> Mode:
    """Fisher scoring, with the step halved until it helps."""

    def height(x: Array) -> tuple[float, Array]:
        value, slope = density.evaluate(x)
        return value - np.sum(((x - mean) / sd) ** 2) / 2, slope - (x - mean) / sd**2

    best, slope = height(point)
    if best == -np.inf:
        raise ValueError("Some trials are impossible at the start. Allow contaminants or guessing.")
    for remaining in reversed(range(_STEPS)):
        curvature = Curvature(density, (-best, point), np.ones(len(point), bool))
        covariance = np.linalg.inv(curvature.information + np.diag(sd**-2.0))
        step = covariance @ slope
        if step @ slope < 0.02 or not remaining:
            break
        for moved in point + np.outer(0.5 ** np.arange(8), step / max(np.abs(step / sd).max(), 1)):
            if (reached := height(moved))[0] > best:
                point, (best, slope) = moved, reached
                break
        else:
            break
    linear = curvature.information @ point - curvature.gradient
    evidence = best + np.linalg.slogdet(covariance)[1] / 2
    return Mode(height, point, curvature.information, linear, covariance, evidence)


def _population(modes: list[Mode], group: Array, priors: Priors, between: Array) -> tuple[Array, Array]:
    """One step of EM for the group means and the SDs between participants.

    It uses the modes themselves. Longer steps along the quadratics oscillate where a value is pressed to a bound.
    """
    points, members = np.array([mode.point for mode in modes]), np.eye(group.max() + 1)[group].T
    precision = priors.precision(len(members))
    means = np.linalg.solve(
        precision + np.diag(np.outer(members.sum(axis=1), between**-2.0).ravel()),
        precision @ np.tile(priors.centre, len(members)) + (members @ points / between**2).ravel(),
    ).reshape(len(members), -1)
    squares = ((points - means[group]) ** 2).sum(axis=0) + sum(mode.covariance.diagonal() for mode in modes)
    for _ in range(20):
        slope = squares / between**2 - len(modes) - np.log(between / priors.between) / BETWEEN_LOG_SD**2
        between = between * np.exp(np.clip(slope / (2 * squares / between**2 + BETWEEN_LOG_SD**-2), -1, 1))
    return means, between


@dataclass(frozen=True)
class Anchor:
    """`quadratic` describes each participant at their most probable threshold.

    `between` has likely SDs between participants, and `between_error` roughly the posterior SDs of their logs.
    """

    quadratic: Quadratic
    between: Array
    between_error: Array
    ridges: Ridges


def find_anchor(densities: list[list[Density]], starts: Array, group: Array, priors: Priors) -> Anchor:
    """Alternate between the participants and the population, from the participants' own fits."""
    groups = group.max() + 1
    means, between = np.tile(priors.centre, (groups, 1)), priors.sd
    points = [[start] * len(options) for start, options in zip(starts, densities, strict=True)]
    for _ in range(_ROUNDS):
        modes = [
            [_climb(density, point, mean, between) for density, point in zip(options, own, strict=True)]
            for options, own, mean in zip(densities, points, means[group], strict=True)
        ]
        points = [[mode.point for mode in own] for own in modes]
        best = [max(own, key=lambda mode: mode.evidence) for own in modes]
        means, between = _population(best, group, priors, between)
    information = np.array([mode.information for mode in best])
    linear = np.array([mode.linear for mode in best])
    quadratic = Quadratic(information, linear, group, priors.centre, priors.precision(groups))
    known = sum(np.maximum(1 - mode.covariance.diagonal() / between**2, 0) ** 2 for mode in best)
    error = (2 * known + BETWEEN_LOG_SD**-2) ** -0.5
    ridges = Ridges(
        [[mode.height for mode in own] for own in modes],
        np.array(points),
        np.array([[mode.covariance for mode in own] for own in modes]),
        np.argmax([[mode.evidence for mode in own] for own in modes], axis=1),
    )
    return Anchor(quadratic, between, error, ridges)
