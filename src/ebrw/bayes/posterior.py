"""The hierarchy's log posterior density, in the coordinates that the sampler moves."""

from dataclasses import dataclass

import numpy as np

from ebrw.bayes.anchor import Anchor
from ebrw.bayes.density import Density, mix
from ebrw.bayes.priors import BETWEEN_LOG_SD, Priors
from ebrw.bayes.whitening import Whitening

Array = np.ndarray
_WIDEST = 12.0  # log SDs this far from the anchor have no mass, and would overflow the whitening


@dataclass(frozen=True)
class State:
    """On the links' scales: `between[coordinate]`, `means[group, ...]` and `values[participant, threshold, ...]`."""

    between: Array
    means: Array
    values: Array
    jacobian: Array
    whitening: Whitening


@dataclass(frozen=True)
class Posterior:
    """A position holds the standardised log SDs, then the residuals of the means, then the participants'."""

    densities: list[list[Density]]
    priors: Priors
    anchor: Anchor

    @property
    def size(self) -> int:
        quadratic = self.anchor.quadratic
        return len(quadratic.centre) + len(quadratic.precision) + quadratic.linear.size

    def _parts(self, position: Array) -> tuple[Array, Array, Array]:
        quadratic = self.anchor.quadratic
        first, last = len(quadratic.centre), len(position) - quadratic.linear.size
        return position[:first], position[first:last], position[last:].reshape(quadratic.linear.shape)

    def state(self, position: Array) -> State:
        anchor, (spread, shared, own) = self.anchor, self._parts(position)
        between = anchor.between * np.exp(anchor.between_error * spread)
        whitening = Whitening(anchor.quadratic, between)
        means, values = whitening.apply(shared, own)
        return State(between, means, *anchor.ridges.apply(values), whitening)

    def by_threshold(self, state: State) -> tuple[Array, Array, Array]:
        """[participant, threshold]: the log density of values and data, its gradient, and the values' z scores."""
        scores = (state.values - state.means[self.anchor.quadratic.group, None]) / state.between
        logs = self.anchor.ridges.log_volume - np.log(state.between).sum()
        logs, slopes = logs - (scores**2).sum(axis=2) / 2, -scores / state.between
        for at, option in np.ndindex(logs.shape):
            value, slope = self.densities[at][option].evaluate(state.values[at, option])
            logs[at, option] += value
            slopes[at, option] += slope
        return logs, slopes, scores

    def __call__(self, positions: Array) -> tuple[Array, Array]:
        """The log density, up to a constant, and its gradient, for one row of `positions`."""
        anchor, quadratic, (spread, shared, own) = self.anchor, self.anchor.quadratic, self._parts(positions[0])
        if not (np.abs(anchor.between_error * spread).max() < _WIDEST and np.isfinite(positions).all()):
            return np.array([-np.inf]), np.zeros(positions.shape)
        state = self.state(positions[0])
        logs, slopes, scores = self.by_threshold(state)
        totals, shares = mix(logs)
        offset = (state.means - quadratic.centre).ravel()
        pull = quadratic.precision @ offset
        unusual = np.log(state.between / self.priors.between) / BETWEEN_LOG_SD
        total = totals.sum() - (offset @ pull + unusual @ unusual) / 2 + state.whitening.log_determinant

        by_values = np.einsum("no,nok,nokj->nj", shares, slopes, state.jacobian)
        by_means = -pull.reshape(state.means.shape)
        np.add.at(by_means, quadratic.group, np.einsum("no,nok->nk", shares, scores) / state.between)
        by_spread, by_shared, by_own = state.whitening.pull_back(shared, own, by_means, by_values)
        by_spread += np.einsum("no,nok->k", shares, scores**2 - 1) - unusual / BETWEEN_LOG_SD
        return np.array([total]), np.concatenate([by_spread * anchor.between_error, by_shared, by_own.ravel()])[None]
