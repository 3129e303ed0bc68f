"""Straightening the curved ridges along which a participant's parameters trade off.

Coordinates are ordered from the least determined to the most, and standardised. Each is followed outward while the
later ones are optimised, and those paths are added back to whatever the sampler proposes. A coordinate moves only
later ones, so volume is kept. As with whitening, this changes how fast chains mix and not what they converge to.
"""

from collections.abc import Callable

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.linalg import lapack
from scipy.optimize import minimize

from ebrw.bayes.whitening import times

Array = np.ndarray
Height = Callable[[Array], tuple[float, Array]]
_KNOTS, _SPACING = 10, 0.5  # on each side, and in SDs; further out a path goes straight on
_DEEPEST = 25.0  # a fall in log density beyond which no chain goes


def _axes(covariance: Array, order: Array) -> Array:
    """A square root that is triangular when its rows are in `order`."""
    return np.linalg.cholesky(covariance[np.ix_(order, order)])[np.argsort(order)]


def _path(height: Height, point: Array, axes: Array, axis: int) -> Array:
    """[knot, axis]: where the ridge is along the later axes, at each knot of this one."""
    path, later, top = np.zeros((2 * _KNOTS + 1, len(point))), axes[:, axis + 1 :], height(point)[0]

    def fall(offset: Array, base: Array) -> tuple[float, Array]:
        value, slope = height(base + later @ offset)
        return min(top - value, 1e9), -slope @ later

    for side in (-1, 1) if later.size else ():
        step, following = np.zeros(later.shape[1]), True
        for knot in range(_KNOTS + side, _KNOTS + side * (_KNOTS + 1), side):
            last = path[knot - side, axis + 1 :]
            if following:
                base = point + (knot - _KNOTS) * _SPACING * axes[:, axis]
                found = minimize(fall, last + step, (base,), "BFGS", jac=True, options={"gtol": 0.1, "maxiter": 20})
                if following := found.fun < _DEEPEST:
                    step = found.x - last
            path[knot, axis + 1 :] = last + step
    return path


class Ridges:
    """Maps each participant's values near their `best` peak to those at each threshold's peak.

    `heights`, `points` and `covariances` are [participant, threshold]. The peaks of different thresholds are thus
    laid over each other, and the sampler has no valley to cross between them.
    """

    def __init__(self, heights: list[list[Height]], points: Array, covariances: Array, best: Array) -> None:
        everyone, size = np.arange(len(points)), points.shape[2]
        self.points, self.origin, self.axes = points, points[everyone, best], np.empty(covariances.shape)
        paths = np.empty((2 * _KNOTS + 1, *covariances.shape))
        for at, option in np.ndindex(points.shape[:2]):
            order = lapack.dpstrf(covariances[at, best[at]], tol=0, lower=True)[1] - 1
            axes = self.axes[at, option] = _axes(covariances[at, option], order)
            for axis in range(size):
                paths[:, at, option, axis] = _path(heights[at][option], points[at, option], axes, axis)
        self.standardise = np.linalg.inv(self.axes[everyone, best])
        #: [participant, threshold]: the log of the map's determinant, which is the same everywhere.
        self.log_volume = np.linalg.slogdet(self.axes @ self.standardise[:, None])[1]
        self.cubics = CubicSpline(np.arange(-_KNOTS, _KNOTS + 1), paths, bc_type="natural").c
        self.index = np.indices(points.shape)

    def apply(self, values: Array) -> tuple[Array, Array]:
        """The values [participant, threshold, coordinate], and their derivatives by `values` on a further axis."""
        scores = times(self.standardise, values - self.origin)[:, None]
        inside = np.clip(scores / _SPACING, -_KNOTS, _KNOTS - 1e-9)
        a, b, c, d = self.cubics[:, np.floor(inside).astype(int) + _KNOTS, *self.index]
        x = (inside % 1)[..., None]
        slopes = (3 * a * x + 2 * b) * x + c
        offsets = ((a * x + b) * x + c) * x + d + slopes * (scores / _SPACING - inside)[..., None]
        jacobian = self.axes @ (np.eye(values.shape[1]) + slopes.swapaxes(2, 3) / _SPACING) @ self.standardise[:, None]
        return self.points + times(self.axes, scores + offsets.sum(axis=2)), jacobian
