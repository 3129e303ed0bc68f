"""What a fit minimises. Each objective scores one sample, for a batch of parameter sets at once.

A batch is `rates[set, cell, ..., response]` and `varied[name][set, element]`, the rule's fitted settings.
"""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from ebrw.decision import gradient
from ebrw.decision.distribution import Distribution
from ebrw.decision.walk import RandomWalk
from ebrw.evidence.source import Values
from ebrw.fitting.sample import Sample

Array = np.ndarray
# An impossible observation costs this much, so that a search can back away from it. Results are scored without it.
FLOOR = -700.0
_NUDGE = 1e-6
QUANTILES = (0.1, 0.3, 0.5, 0.7, 0.9)


def settings_at(varied: Values, at: int) -> dict[str, Any]:
    return {name: values[at] if values.shape[1] > 1 else float(values[at, 0]) for name, values in varied.items()}


class Objective:
    """`settings` holds the rule's fixed settings and the evidence's extras."""

    name: ClassVar[str]
    #: What the reported loss is called.
    loss_name: ClassVar[str] = "-log likelihood"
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

    def distribution(self, rates: Array, settings: dict[str, Any]) -> Distribution:
        return self.rule.from_rates(rates, **self.settings | settings)

    def _distributions(self, rates: Array, varied: Values) -> Iterator[Distribution]:
        return (self.distribution(rates[at], settings_at(varied, at)) for at in range(len(rates)))

    @property
    def _closed_form_walk(self) -> bool:
        return self.rule is RandomWalk and self.outcomes == 2 and isinstance(self.settings["threshold"], float | tuple)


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


class Quantiles(Multinomial):
    """The likelihood of how many RTs fall between observed quantiles. G-squared is twice its gap to a perfect fit.

    A response seen fewer than 10 times in a cell is split at its median alone, and fewer than 5 times not at all.
    """

    name, loss_name = "quantiles", "G-squared"

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        sample, bins = self.sample, []
        assert sample.rt is not None
        if self.observations < 10 * self.cells:
            raise ValueError(
                "A fit to quantiles needs at least 10 trials per probe on average. Use objective='likelihood'."
            )
        order = np.argsort(key := sample.cell * self.outcomes + sample.response % self.outcomes, kind="stable")
        for at, part in enumerate(
            np.split(order, np.cumsum(np.bincount(key, minlength=self.cells * self.outcomes))[:-1])
        ):
            (cell, outcome), rt, count = divmod(at, self.outcomes), sample.rt[part], sample.count[part]
            missed = outcome == self.outcomes - 1 and self.settings["deadline"] < np.inf
            shares = () if count.sum() < 5 or missed else (0.5,) if count.sum() < 10 else QUANTILES
            edges = np.unique(np.quantile(rt, shares, weights=count, method="inverted_cdf")) if shares else np.empty(0)
            counts = np.bincount(np.searchsorted(edges, rt), count, len(edges) + 1)
            bins += [
                (cell, -1 if missed else outcome, end, n, k == 0)
                for k, (end, n) in enumerate(zip([*edges, np.inf], counts, strict=True))
            ]
        self.term_cell, self.response, self.end, self.counts, self.first = map(np.array, zip(*bins, strict=True))

    @property
    def best_loss(self) -> float:
        """The loss of a perfect fit."""
        shares = self.counts / np.bincount(self.term_cell, self.counts)[self.term_cell]
        return -float(self.counts[shares > 0] @ np.log(shares[shares > 0]))

    def _predict(self, distribution: Any, floor: float = FLOOR) -> Array:
        below = distribution.cdf_at(self.term_cell, self.response, self.end)
        # Differences this small are rounding error, and the search needs a finite cost for them.
        return np.log(np.maximum(np.where(self.first, below, np.diff(below, prepend=0)), 1e-14))


class LeastSquares(Objective):
    """Squared errors of response proportions and of mean RTs in seconds, over groups of observations.

    `groups[set, observation]` numbers each observation's group in each set of groups, or is -1. With two
    responses one proportion is counted, since it implies the other.
    """

    name, loss_name, cheap = "least_squares", "SSE", True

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
        return self._closed_form_walk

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


OBJECTIVES: dict[str, type[Objective]] = {kind.name: kind for kind in (Likelihood, Choices, LeastSquares, Quantiles)}
