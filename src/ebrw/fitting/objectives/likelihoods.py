"""The likelihood of choices, and of choices with their RTs."""

from functools import cached_property
from typing import Any

import numpy as np

from ebrw.decision import gradient
from ebrw.decision.walk import RandomWalk
from ebrw.evidence.source import Values
from ebrw.fitting.objectives.base import FLOOR, Objective, settings_at

Array = np.ndarray
_NUDGE = 1e-6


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
        """The loss, and its derivatives by the log rates and by the settings in `names`.

        Cells are independent, so one nudge of a response's rate serves them all.
        """

        def losses(rates: Array, settings: dict[str, Any]) -> Array:
            return -self.counts * self._predict(self.distribution(rates, settings))

        base, by_rates, by_setting = losses(rates, settings), np.empty(rates.shape), {}
        for place in np.ndindex(rates.shape[1:]):
            nudged = rates.copy()
            nudged[:, *place] *= np.exp(_NUDGE)
            by_rates[:, *place] = np.bincount(self.term_cell, losses(nudged, settings) - base, len(rates)) / _NUDGE
        for name in names:
            value, by_setting[name] = np.ravel(settings[name]), np.zeros(np.size(settings[name]))
            steps = _NUDGE * np.maximum(np.abs(value), 1e-9 if value.all() else 1e-2)
            for at, step in enumerate(np.where(self.rule.declared()[name].domain.holds(value + steps), steps, -steps)):
                moved = settings_at({name: value + step * (np.arange(len(value)) == at)[None]}, 0)
                by_setting[name][at] = (losses(rates, settings | moved) - base).sum() / step
        return float(base.sum()), by_rates, by_setting

    def nearby_losses(self, rates: Array, varied: Values, size: int) -> Array:
        runs = rates.reshape(-1, size, *rates.shape[1:])
        moves = {name: values.reshape(len(runs), size, -1) - values[::size, None] for name, values in varied.items()}
        moving = [name for name, move in moves.items() if move.any()]
        losses, changes = np.empty((len(runs), size)), np.log(runs / runs[:, :1]).reshape(len(runs), size, -1)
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
        return self._closed_form_walk

    def predict(self, rates: Array, varied: Values) -> Array:
        return np.maximum(self.rule.batch_log_probability(rates, self.settings, varied).reshape(len(rates), -1), FLOOR)

    def _predict(self, distribution: Any, floor: float = FLOOR) -> Array:
        outcome = np.repeat(distribution.outcomes, self.cells)
        return np.maximum(distribution.score(self.term_cell, outcome), floor)


class Likelihood(Multinomial):
    """The likelihood of each trial's response and RT."""

    name = "likelihood"

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        sample = self.sample
        assert sample.rt is not None
        # Sorted, so that the order of rows cannot matter, and with repeated trials counted once.
        order = np.lexsort([sample.rt, sample.response, sample.cell])
        columns = sample.cell[order], sample.response[order], sample.rt[order]
        first = np.flatnonzero(np.append(True, np.any([column[1:] != column[:-1] for column in columns], axis=0)))
        self.term_cell, self.response, self.rt = (column[first] for column in columns)
        self.counts = np.add.reduceat(sample.count[order], first)

    @cached_property
    def _walk(self) -> gradient.WalkLikelihood | None:
        if (
            self.rule is RandomWalk
            and gradient.applies(self.settings)
            and self.rt.max() <= self.settings["contaminant_max"]
        ):
            return gradient.WalkLikelihood(
                self.term_cell, self.response, self.rt, self.counts, self.settings["deadline"]
            )
        return None

    @property
    def relaxes(self) -> bool:
        return self._walk is not None

    def _predict(self, distribution: Any, floor: float = FLOOR) -> Array:
        return np.maximum(distribution.score(self.term_cell, self.response, self.rt), floor)

    def predict(self, rates: Array, varied: Values) -> Array:
        if self._walk is None:
            return super().predict(rates, varied)
        return np.stack(
            [
                self._walk.evaluate(rates[at], self.settings | settings_at(varied, at), False)[0]
                for at in range(len(rates))
            ]
        )

    def gradient(
        self, rates: Array, settings: dict[str, Any], names: list[str]
    ) -> tuple[float, Array, dict[str, Array]]:
        if self._walk is None:
            return super().gradient(rates, settings, names)
        logs, by_rates, by_setting = self._walk.evaluate(rates, self.settings | settings)
        return -float(logs @ self.counts), -by_rates, {name: -by_setting[name] for name in names}

    def root_information(self, predicted: Array) -> Array:
        return predicted * np.sqrt(self.counts)
