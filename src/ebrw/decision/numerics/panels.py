"""Probabilities, moments and distribution functions of densities that have no closed integral."""

from collections.abc import Callable

import numpy as np

from ebrw.decision.numerics import LOG_ZERO

Array = np.ndarray
LogDensities = Callable[[Array, Array], Array]  # of time and cell, giving [component, point]
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(12)
# The two highest Legendre coefficients of weighted values: what a panel has not resolved.
_ROUGHNESS = np.polynomial.legendre.legvander(_NODES, 11)[:, -2:] * 11
_TAIL_NODES, _TAIL_WEIGHTS = np.polynomial.laguerre.laggauss(12)
_MOST_HALVINGS = 40
_MOST_PANELS_PER_CELL = 4000


class Panels:
    """Gauss-Legendre panels between `edges[cell, :]`, halved until each component of a density is resolved.

    A feature narrower than a panel's nodes needs edges of its own. Past the last edge the density must be
    negligible and falling smoothly. Sums are kept in logs, so that a rare component keeps its digits.
    """

    def __init__(self, log_densities: LogDensities, edges: Array) -> None:
        self._log_densities, self._end = log_densities, edges.max(axis=1)
        edges = np.sort(edges, axis=1)
        cell, at = np.nonzero(np.diff(edges, axis=1) > 0)
        cell, low, high, logs = self._refine(cell, edges[cell, at], edges[cell, at + 1])
        order = np.lexsort((low, cell))
        self._cell = cell[order]
        self._low = low[order]
        self._high = high[order]
        self._logs = logs[:, order]
        self._first = np.searchsorted(self._cell, np.arange(len(edges)))
        self._place = np.arange(len(cell)) - self._first[self._cell]
        # [component, cell, place]: an empty place, each panel's mass, empty places, then the tail's.
        mass = np.full((len(logs), len(edges), self._place.max() + 3), -np.inf)
        mass[:, self._cell, self._place + 1] = np.logaddexp.reduce(self._logs, axis=2)
        mass[:, :, -1] = self._tail(self._end, np.arange(len(edges)))
        self._before = np.logaddexp.accumulate(mass, axis=2)
        self._after = np.logaddexp.accumulate(mass[:, :, ::-1], axis=2)[:, :, ::-1]

    def _at(self, time: Array, cell: Array) -> Array:
        """[component, row, node] for `time[row, node]`."""
        return self._log_densities(time.ravel(), cell.repeat(time.shape[1])).reshape(-1, *time.shape)

    @staticmethod
    def _times(low: Array, high: Array) -> Array:
        return low[:, None] + (high - low)[:, None] * (_NODES + 1) / 2

    def _weighted(self, cell: Array, low: Array, high: Array) -> Array:
        with np.errstate(divide="ignore"):
            return self._at(self._times(low, high), cell) + np.log((high - low)[:, None] * _WEIGHTS / 2)

    def _refine(self, cell: Array, low: Array, high: Array) -> tuple[Array, Array, Array, Array]:
        logs, done = self._weighted(cell, low, high), []
        largest = np.full((len(self._end), len(logs)), LOG_ZERO)
        for halvings in range(_MOST_HALVINGS + 1):
            np.maximum.at(largest, cell, logs.max(axis=2).T)
            values = np.exp(logs - largest[cell].T[:, :, None])
            # A smooth panel's error is about the square of its roughness; a kink's is the roughness itself.
            rough = (np.abs(values @ _ROUGHNESS).sum(axis=2) > 1e-6 * values.sum(axis=2) + 1e-11).any(axis=0)
            rough &= halvings < _MOST_HALVINGS
            done.append((cell[~rough], low[~rough], high[~rough], logs[:, ~rough]))
            if not rough.any():
                break
            if np.bincount(cell[rough]).max() > _MOST_PANELS_PER_CELL:
                raise ValueError("The RT density has too many sharp peaks to integrate. Lower step_time or threshold.")
            middle = (low + high)[rough] / 2
            cell = np.tile(cell[rough], 2)
            low = np.append(low[rough], middle)
            high = np.append(middle, high[rough])
            logs = self._weighted(cell, low, high)
        cells, lows, highs, parts = zip(*done, strict=True)
        return np.concatenate(cells), np.concatenate(lows), np.concatenate(highs), np.concatenate(parts, axis=1)

    def _tail(self, time: Array, cell: Array) -> Array:
        """The log mass after `time`, by the Gauss-Laguerre rule at the rate at which the density falls there."""
        ends = np.maximum(self._at(time[:, None] * [1, 1.01], cell).max(axis=0), -1e300)
        scale = (0.01 * time / np.maximum(ends[:, 0] - ends[:, 1], 0.01))[:, None]
        logs = self._at(time[:, None] + scale * _TAIL_NODES, cell) + _TAIL_NODES + np.log(scale * _TAIL_WEIGHTS)
        return np.logaddexp.reduce(logs, axis=2)

    @property
    def log_mass(self) -> Array:
        """[component, cell]."""
        return self._after[:, :, 0]

    def moments(self) -> Array:
        """[2, component, cell]: the mean and variance. A component with no mass gets those of all together."""
        absent = (self.log_mass == -np.inf)[:, self._cell, None]
        logs = np.where(absent, np.logaddexp.reduce(self._logs), self._logs)
        shares = np.exp(logs - np.where(absent, 0, self.log_mass[:, self._cell, None]))
        times = self._times(self._low, self._high)

        def average(values: Array) -> Array:
            return np.add.reduceat((shares * values).sum(axis=2), self._first, axis=1)

        mean = average(times)
        return np.stack([mean, average((times - mean[:, self._cell, None]) ** 2)])

    def log_part(self, after: bool, time: Array, cell: Array) -> Array:
        """[component, point]: the log mass before `time`, or `after` it."""
        inside = np.clip(time, self._low[self._first[cell]], self._end[cell])
        # Complex numbers sort by their real part and then their imaginary part.
        at = np.searchsorted(self._cell + 1j * self._low, cell + 1j * inside, side="right") - 1
        whole = self._after[:, cell, self._place[at] + 2] if after else self._before[:, cell, self._place[at]]
        span = (inside, self._high[at]) if after else (self._low[at], inside)
        logs = np.logaddexp(whole, np.logaddexp.reduce(self._weighted(cell, *span), axis=2))
        if after and (late := time > self._end[cell]).any():
            logs[:, late] = self._tail(time[late], cell[late])
        return logs
