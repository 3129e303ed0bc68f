"""Counters with a relative threshold: the walk for any number of responses (note 4 of the chapter)."""

import math
import warnings
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ebrw.decision import draws
from ebrw.decision.distribution import check_rates
from ebrw.decision.engines import Process
from ebrw.decision.numerics import LOG_ZERO
from ebrw.decision.numerics.states import TooManyStatesError, step_masses
from ebrw.decision.numerics.steps import StepLaw, StepTable, normal_nodes
from ebrw.decision.retrieval import Retrieval
from ebrw.decision.walk import WalkLaw

Array = np.ndarray
_SIMULATED_TRIALS = 500_000  # per stimulus, shared out when there are over 100
_SLIVER = 1e-4
_MOST_NODES = 20_000


class MonteCarloWarning(UserWarning):
    """A result rests on simulated trials. The message gives its standard error."""


class CounterLaw(StepLaw):
    @cached_property
    def _shares(self) -> Array:
        return (np.asarray(self.rates) / np.sum(self.rates, axis=0)).T

    def _nodes(self) -> tuple[Array, Array]:
        """Drift's gains on the rates [node, response], and their weights: a lattice on the plane of contrasts."""
        responses = len(self.thresholds)
        if self.drift == 0:
            return np.ones((1, responses)), np.ones(1)
        sd, highest = self.drift * math.sqrt(2), self.thresholds.max()
        extent = 6.5 + min(highest * sd, 4)
        line, log_weights = normal_nodes(sd, 2 * highest, extent)
        if len(line) ** (responses - 1) > _MOST_NODES:
            raise TooManyStatesError
        index = np.indices((len(line),) * (responses - 1)).reshape(responses - 1, -1).T
        index = index[np.linalg.norm(line[index], axis=1) <= extent]
        contrasts = np.linalg.svd(np.ones((1, responses)))[2][1:]
        weights = np.exp(log_weights[index].sum(axis=1))
        return np.exp(self.drift * line[index] @ contrasts), weights / weights.sum()

    @cached_property
    def _exact_mass(self) -> Array | None:
        try:
            return step_masses(self._shares, self.thresholds.astype(np.int64), *self._nodes())
        except TooManyStatesError:
            return None

    @property
    def simulated_trials(self) -> int:  # type: ignore[override]
        if self._exact_mass is not None:
            return 0
        return max(_SIMULATED_TRIALS * 100 // max(len(self._shares), 100), 2000)

    def _simulate_mass(self) -> Array:
        n, (cells, responses) = self.simulated_trials, self._shares.shape
        warnings.warn(
            f"These counters have too many states for an exact table, so it is simulated from {n:,} trials per "
            f"stimulus. The standard error of a probability is at most {0.5 / math.sqrt(n):.1g}.",
            MonteCarloWarning,
            stacklevel=2,
        )
        counts = []
        for cell in range(cells):  # one seed, so that a stimulus's table does not depend on the others
            law = CounterLaw(self._shares[cell, :, None], self.thresholds, self.drift, np.ones(1), 0.0)
            steps, response = draws.draw(Process([law], np.ones(1), np.ones(1), 1.0).step_counts(n), n, 0, None)
            outcome = (steps.astype(np.int64) - 1) * responses + response
            counts.append(np.bincount(outcome, minlength=int(steps.max()) * responses).reshape(-1, responses).T)
        longest = max(part.shape[1] for part in counts)
        table = np.stack([np.pad(part, ((0, 0), (0, longest - part.shape[1]))) for part in counts])
        # Sums over steps stop where their terms vanish, so a gap before later trials gets a sliver of one.
        later = np.cumsum(table[:, :, ::-1], axis=2)[:, :, ::-1] > 0
        table = np.maximum(table, _SLIVER * (later & (np.arange(1, longest + 1) >= self.thresholds[:, None])))
        return table / table.sum(axis=(1, 2), keepdims=True)

    @cached_property
    def _log_mass(self) -> Array:
        """[cell, response, steps beyond the threshold]."""
        mass = self._simulate_mass() if self._exact_mass is None else self._exact_mass
        shifted = np.zeros(mass.shape)
        for r, threshold in enumerate(self.thresholds.astype(int)):
            shifted[:, r, : max(mass.shape[2] - threshold + 1, 0)] = mass[:, r, threshold - 1 :]
        with np.errstate(divide="ignore"):
            logs, straight = np.log(shifted), np.maximum(np.log(self._shares), LOG_ZERO) * self.thresholds
        # A response too rare to appear still has its shortest path, which is also its limit.
        logs[:, :, 0] = np.where(shifted[:, :, 0] > 0, logs[:, :, 0], straight)
        return logs

    @cached_property
    def moments(self) -> Array:
        top = self._log_mass.max(axis=2)
        shares = np.exp(self._log_mass - top[:, :, None])
        total, beyond = shares.sum(axis=2), np.arange(shares.shape[2])
        mean = shares @ beyond / total
        variance = (shares * (beyond - mean[:, :, None]) ** 2).sum(axis=2) / total
        return np.stack([(top + np.log(total)).T, (mean + self.thresholds).T, variance.T])

    def reach(self) -> float:
        return self._log_mass.shape[2] + self.thresholds.max()

    def table_cost(self) -> float:
        responses, highest = len(self.thresholds), self.thresholds.max()
        if highest == 1 and not self.drift:
            return 0.0
        sets = max(len(self.race_rate) * (1000 if self.drift else 1) / 16, 1)
        return sets * 2e4 * highest**4 * 100.0 ** min(responses - 3, 10)

    def table(self, cells: Array | slice, steps: float) -> StepTable:
        logs = np.ascontiguousarray(self._log_mass[cells, :, : int(min(steps, self._log_mass.shape[2]))])
        flat = np.zeros((len(self.thresholds), len(logs))), np.zeros(len(logs))
        return StepTable(logs, self.thresholds.astype(np.int64), 1, -math.inf, *flat)


class Counters(Retrieval):
    """A counter per response; the first to lead all others by its `threshold` wins. With two it is the walk.

    `rates` has the responses on its last axis. Predictions are exact, to a truncated mass of 1e-12, where the
    counters have few enough states; elsewhere they are simulated, and say so.
    """

    rates: ArrayLike

    def __post_init__(self) -> None:
        self._set("rates", check_rates(self.rates))
        super().__post_init__()

    @property
    def law(self) -> type[StepLaw]:  # type: ignore[override]
        if self.response_count == 2:
            return WalkLaw
        self._need_whole_thresholds()
        return CounterLaw

    @property
    def shape(self) -> tuple[int, ...]:
        return np.shape(self.rates)[:-1]

    @property
    def response_count(self) -> int:
        return np.shape(self.rates)[-1]

    @property
    def simulated_trials(self) -> int:
        return max(law.simulated_trials for law in self._laws)

    @cached_property
    def _rates(self) -> Array:
        return np.ascontiguousarray(np.reshape(self.rates, (-1, self.response_count)).T)
