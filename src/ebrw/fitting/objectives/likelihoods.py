"""The likelihood of choices, and of choices with their RTs."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from ebrw.decision.gradient import OWN, SmoothLikelihood, applies
from ebrw.decision.transforms import NudgedTransform, Nudges, Transform, WalkTransform
from ebrw.evidence.source import Values
from ebrw.fitting.objectives.base import FLOOR, Objective, settings_at

Array = np.ndarray
_MANY_TRIALS = 10_000


class Multinomial(Objective):
    """Predicts the log probability or density of terms that were each seen `counts` times, in `term_cell`."""

    counts: Array
    term_cell: Array

    def loss(self, predicted: Array) -> Array:
        seen = self.counts > 0
        return -(predicted[:, seen] @ self.counts[seen])

    def root_information(self, predicted: Array) -> Array:
        return 2 * np.sqrt(np.bincount(self.term_cell, self.counts)[self.term_cell]) * np.exp(predicted / 2)

    def gradient(
        self, rates: Array, settings: dict[str, Any], names: list[str]
    ) -> tuple[float, Array, dict[str, Array]]:
        """The loss, and its derivatives by the log rates and by the settings in `names`."""
        nudges = self._nudges(rates, settings, names)
        base = self._predict(self.distribution(rates, settings))
        for changes, variant in zip(nudges.changes, nudges.variants(), strict=True):
            changes[:] = np.bincount(
                self.term_cell, self.counts * (base - self._predict(self.distribution(*variant))), len(rates)
            )
        return -float(base @ self.counts), *nudges.derivatives()

    def _nudges(self, rates: Array, settings: Mapping[str, Any], names: Iterable[str]) -> Nudges:
        return Nudges(rates, settings, [self.rule.declared()[name] for name in names])

    def nearby_losses(self, rates: Array, varied: Values, size: int) -> Array:
        runs = rates.reshape(-1, size, *rates.shape[1:])
        moves = {name: values.reshape(len(runs), size, -1) - values[::size, None] for name, values in varied.items()}
        moving = [name for name, move in moves.items() if move.any()]
        losses = np.empty((len(runs), size))
        changes = np.log(runs / runs[:, :1]).reshape(len(runs), size, -1)
        for at, run in enumerate(runs):
            loss, by_rates, by_setting = self.gradient(run[0], settings_at(varied, at * size), moving)
            losses[at] = (
                changes[at] @ by_rates.ravel() + sum(moves[name][at] @ by_setting[name] for name in moving) + loss
            )
        return losses.ravel()


class Choices(Multinomial):
    """The likelihood of the responses alone."""

    name, uses_rt, cheap = "choices", False, True
    nearby_losses = Objective.nearby_losses

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.counts = self.sample.table(self.cells, self.outcomes).ravel()
        self.term_cell = np.tile(np.arange(self.cells), self.outcomes)

    @property
    def relaxes(self) -> bool:
        return self._is_walk and self.outcomes == 2

    def predict(self, rates: Array, varied: Values) -> Array:
        return np.maximum(self.rule.batch_log_probability(rates, self.settings, varied).reshape(len(rates), -1), FLOOR)

    def _predict(self, distribution: Any, floor: float = FLOOR) -> Array:
        outcome = np.repeat(distribution.outcomes, self.cells)
        return np.maximum(distribution.score(self.term_cell, outcome), floor)


def _merged(cell: Array, response: Array, rt: Array, count: Array) -> tuple[Array, ...]:
    """The distinct trials with their summed counts, in an order of their own, and where each trial went."""
    order, place = np.lexsort([rt, response, cell]), np.empty(len(rt), np.int64)
    columns = cell[order], response[order], rt[order]
    new = np.append(True, np.any([column[1:] != column[:-1] for column in columns], axis=0))
    place[order] = np.cumsum(new) - 1
    return *(column[new] for column in columns), np.bincount(place, count), place


class Likelihood(Multinomial):
    """The likelihood of each trial's response and RT."""

    name = "likelihood"

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        sample = self.sample
        assert sample.rt is not None
        self.term_cell, self.response, self.rt, self.counts, _ = _merged(
            sample.cell, sample.response, sample.rt, sample.count
        )

    @cached_property
    def _searched(self) -> tuple[Array, ...]:
        """What the fast route sees. Very many RTs are rounded, by far less than they can tell, so that they repeat."""
        grid = np.median(self.rt) / 500
        rt = np.maximum(np.round(self.rt / grid), 1) * grid if len(self.rt) > _MANY_TRIALS else self.rt
        return _merged(self.term_cell, self.response, rt, self.counts)

    @cached_property
    def _smooth(self) -> SmoothLikelihood | None:
        """The fast route, for a rule that has a transform."""
        if not self.rule.has_transform or not applies(self.settings, self.rt.max()):  # type: ignore[attr-defined]
            return None
        (cell, response, rt, count, _), deadline = self._searched, self.settings["deadline"]
        return SmoothLikelihood(cell, response, rt, count, self.outcomes - (deadline < np.inf), deadline)

    @cached_property
    def relaxes(self) -> bool:
        return self._smooth is not None and self._is_walk

    def _transform(self, rates: Array, settings: dict[str, Any], names: Iterable[str] = ()) -> Transform:
        if self.relaxes:
            return WalkTransform(rates, self.settings | settings)
        return NudgedTransform(self.distribution, self._nudges(rates, settings, names))  # type: ignore[arg-type]

    def _predict(self, distribution: Any, floor: float = FLOOR) -> Array:
        return np.maximum(distribution.score(self.term_cell, self.response, self.rt), floor)

    def predict(self, rates: Array, varied: Values) -> Array:
        if self._smooth is None:
            return super().predict(rates, varied)
        logs = np.empty((len(rates), len(self._smooth.count)))
        for at, own in enumerate(rates):
            settings = settings_at(varied, at)
            logs[at] = self._smooth.evaluate(self._transform(own, settings), self.settings | settings, gradient=False)[
                0
            ]
        return logs[:, self._searched[-1]]

    def gradient(
        self, rates: Array, settings: dict[str, Any], names: list[str]
    ) -> tuple[float, Array, dict[str, Array]]:
        if self._smooth is None:
            return super().gradient(rates, settings, names)
        decision = self._transform(rates, settings, (name for name in names if name not in OWN))
        logs, own = self._smooth.evaluate(decision, self.settings | settings)
        by_rates, by_setting = decision.derivatives()
        return -float(logs @ self._smooth.count), -by_rates, {name: -(own | by_setting)[name] for name in names}

    def root_information(self, predicted: Array) -> Array:
        return predicted * np.sqrt(self.counts)
