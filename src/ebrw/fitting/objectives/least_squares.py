"""Fitting response proportions and mean RTs."""

from typing import Any

import numpy as np

from ebrw.evidence.source import Values
from ebrw.fitting.objectives.base import FLOOR, Objective

Array = np.ndarray


class LeastSquares(Objective):
    """Squared errors of response proportions and of mean RTs in seconds, over groups of observations.

    `groups[set, observation]` numbers each observation's group in each set of groups, or is -1. With two
    responses one proportion is counted, since it implies the other.
    """

    name, cheap = "least_squares", True

    def __init__(self, *arguments: Any, groups: Array | None = None, rt_weight: float = 1.0) -> None:
        super().__init__(*arguments)
        sample, self.rt_scale = self.sample, np.sqrt(rt_weight)
        self.proportions = (1 if self.outcomes == 2 else self.outcomes) * sample.has_choices
        group, member, self.average = sample.cell, np.arange(len(sample.cell)), None
        if groups is not None:
            from scipy.sparse import csr_array

            which, member = np.nonzero(groups >= 0)
            group = np.unique(groups[which, member] * len(groups) + which, return_inverse=True)[1]
        weight = sample.count[member] / np.bincount(group, sample.count[member])[group]
        if groups is not None:
            self.average = csr_array((weight, (group, sample.cell[member])), (group.max() + 1, self.cells))
        columns = [sample.response % self.outcomes == outcome for outcome in range(self.proportions)]
        columns += [] if sample.rt is None else [sample.rt * self.rt_scale]
        self.observed = np.concatenate([np.bincount(group, weight * column[member]) for column in columns])

    @property
    def relaxes(self) -> bool:
        return self._is_walk and self.outcomes == 2

    @property
    def observations(self) -> float:
        return len(self.observed)

    def _grouped(self, by_cell: Array) -> Array:
        return by_cell if self.average is None else (self.average @ by_cell.reshape(-1, self.cells).T).T

    def predict(self, rates: Array, varied: Values) -> Array:
        if self.sample.rt is not None:
            return super().predict(rates, varied)
        logs = self.rule.batch_log_probability(rates, self.settings, varied)
        return self._grouped(np.exp(logs[:, : self.proportions])).reshape(len(rates), -1)

    def _predict(self, distribution: Any, floor: float = FLOOR) -> Array:
        rows = [distribution.probability(outcome) for outcome in distribution.outcomes[: self.proportions]]
        rows += [] if self.sample.rt is None else [distribution.mean_rt() * self.rt_scale]
        return self._grouped(np.array(rows)).ravel()

    def loss(self, predicted: Array) -> Array:
        errors = predicted - self.observed
        return np.einsum("st,st->s", errors, errors)

    def root_information(self, predicted: Array) -> Array:
        return predicted
