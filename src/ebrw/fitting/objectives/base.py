"""An objective scores one sample, for a batch of parameter sets at once.

A batch is `rates[set, cell, ..., response]` and `varied[name][set, element]`, the rule's fitted settings.
"""

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

import numpy as np

from ebrw.decision.distribution import Distribution
from ebrw.decision.walk import RandomWalk
from ebrw.evidence.source import Values
from ebrw.fitting.sample import Sample

Array = np.ndarray
# An impossible observation costs this much, so that a search can back away from it. Results are scored without it.
FLOOR = -700.0


def settings_at(varied: Values, at: int) -> dict[str, Any]:
    return {name: values[at] if values.shape[1] > 1 else float(values[at, 0]) for name, values in varied.items()}


class Objective:
    """`settings` holds the rule's fixed settings and the evidence's extras."""

    name: ClassVar[str]
    uses_rt: ClassVar[bool] = True
    #: Whether an evaluation is so quick that a search can afford many more starts.
    cheap = False

    def __init__(
        self, rule: type[Distribution], settings: Mapping[str, Any], sample: Sample, cells: int, responses: int
    ) -> None:
        self.rule, self.settings, self.sample, self.cells = rule, dict(settings), sample, cells
        self.outcomes = responses + (settings.get("deadline", np.inf) < np.inf)

    @property
    def relaxes(self) -> bool:
        """Whether it is defined between whole thresholds."""
        return False

    @property
    def observations(self) -> float:
        return float(self.sample.count.sum())

    def predict(self, rates: Array, varied: Values) -> Array:
        """[set, term]: what the loss is computed from."""
        return np.stack([self._predict(distribution) for distribution in self._distributions(rates, varied)])

    def loss(self, predicted: Array) -> Array:
        """[set]."""
        raise NotImplementedError

    def root_information(self, predicted: Array) -> Array:
        """[set, term], such that the Gram matrix of its derivatives is the information in the sample."""
        raise NotImplementedError

    def nearby_losses(self, rates: Array, varied: Values, size: int) -> Array:
        """The losses of runs of `size` sets that are very close to their first; right to first order is enough."""
        return self.loss(self.predict(rates, varied))

    def exact_loss(self, distribution: Distribution) -> float:
        """The loss of a fitted model, through its public distribution and with no floor."""
        return float(self.loss(self._predict(distribution, -np.inf)[None])[0])

    def _predict(self, distribution: Any, floor: float = FLOOR) -> Array:
        raise NotImplementedError

    def distribution(self, rates: Array, settings: Mapping[str, Any]) -> Distribution:
        return self.rule.from_rates(rates, **{**self.settings, **settings})

    def _distributions(self, rates: Array, varied: Values) -> Iterator[Distribution]:
        return (self.distribution(rates[at], settings_at(varied, at)) for at in range(len(rates)))

    @property
    def _is_walk(self) -> bool:
        """With thresholds that do not vary across trials."""
        return self.rule is RandomWalk and isinstance(self.settings["threshold"], float | tuple)
