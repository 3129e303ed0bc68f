"""Fitting RT quantiles."""

from typing import Any

import numpy as np

from ebrw.fitting.objectives.base import FLOOR
from ebrw.fitting.objectives.likelihoods import Multinomial

Array = np.ndarray
QUANTILES = (0.1, 0.3, 0.5, 0.7, 0.9)


class Quantiles(Multinomial):
    """The likelihood of how many RTs fall between observed quantiles. G-squared is twice its gap to a perfect fit.

    A response seen fewer than 10 times in a cell is split at its median alone, and fewer than 5 times not at all.
    """

    name = "quantiles"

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
