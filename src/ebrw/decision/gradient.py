"""The log likelihood with a lognormal residual and contaminants, and its gradient.

This is the route that fits take. For speed it gives up what they do not need: relative accuracy far below the
density of contaminants.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ebrw.decision.numerics.inversion import Contour, by_cells
from ebrw.decision.residual import Lognormal
from ebrw.decision.transforms import Transform
from ebrw.kernels import laplace

Array = np.ndarray
_PERIODS, _DECAY = 1.75, 16.0  # errors near 1e-7 of the peak
# No RT distribution has detail far finer than its own times, so a smooth low-pass filter caps the work. Its
# cut-off, in radians, is per median RT for the bulk of trials, and per horizon for slower ones.
_FINEST_BULK, _FINEST_LATE = 1500.0, 1400.0
OWN = ("residual", "residual_sd", "contaminant")


def applies(settings: Mapping[str, Any], longest: float) -> bool:
    """Whether a rule with these settings has such a likelihood, for RTs up to `longest`."""
    smooth = settings["residual_shape"] == "lognormal" and settings["residual_sd"] > 0
    return smooth and settings["contaminant"] > 0 and longest <= settings["contaminant_max"]


@dataclass(frozen=True)
class _Band:
    """Trials that share a contour. If `missed`, each is every response's CDF at the deadline instead."""

    trials: Array
    cells: Array
    row: Array
    time: Array
    horizon: float
    cutoff: float
    missed: bool = False

    def contour(self, frequency: float) -> Contour:
        return Contour.covering(self.horizon, min(frequency, self.cutoff), _PERIODS, _DECAY)

    @cached_property
    def filter(self) -> Array:
        return np.exp(-30 * (self.contour(math.inf).points.imag / self.cutoff) ** 16)


class SmoothLikelihood:
    """Trials, each `count` times over, laid out once for many evaluations. Response -1 is a missed deadline."""

    def __init__(self, cell: Array, response: Array, rt: Array, count: Array, responses: int, deadline: float) -> None:
        self.count, self.responses, self.bands = count, responses, []
        left, missed = np.flatnonzero(response >= 0), np.flatnonzero(response < 0)
        median = max(float(np.median(rt)), 0.01)
        limit, cutoff = 4 * median, _FINEST_BULK / median
        while len(left):
            near, left = left[rt[left] <= limit], left[rt[left] > limit]
            for cells, part, local in by_cells(cell[near], 2048 * responses) if len(near) else ():
                trials, horizon = near[part], max(rt[near[part]].max(), 0.01)
                self.bands.append(
                    _Band(trials, cells, responses * local + response[trials], rt[trials], horizon, cutoff)
                )
            limit, cutoff = 4 * limit, _FINEST_LATE / (4 * limit)
        for cells, part, local in by_cells(cell[missed], 2048 * responses) if len(missed) else ():
            rows = (responses * local + np.arange(responses)[:, None]).ravel()
            cutoff = _FINEST_BULK / deadline
            self.bands.append(_Band(missed[part], cells, rows, np.full(len(rows), deadline), deadline, cutoff, True))

    def evaluate(
        self, decision: Transform, settings: Mapping[str, Any], gradient: bool = True
    ) -> tuple[Array, dict[str, Array]]:
        """Each trial's log likelihood, and the derivatives of their counted sum by the settings in `OWN`.

        Those by the rest are left in `decision`.
        """
        share, span = settings["contaminant"], settings["contaminant_max"]
        residual = Lognormal(settings["residual"], settings["residual_sd"])
        needed = _DECAY * (1 + 1 / _PERIODS) - 4
        frequency = laplace.bandwidth(residual.location, residual.scale, *decision.smoothness(), needed)
        logs, by_residual, by_share = np.empty(len(self.count)), np.zeros(2), 0.0
        for band in self.bands:
            contour = band.contour(frequency)
            factors = residual.spectra(contour, gradient) * band.filter[: contour.count]
            if band.missed:
                factors = contour.integrated(factors)
            by_cell, value = decision.spectra(contour, band.cells), np.empty(len(band.row))
            spectra = by_cell.reshape(-1, 2, contour.count)
            laplace.multiply(spectra, factors[0], work := np.empty(spectra.shape))
            laplace.invert(contour.grid, work, band.row, band.time, value)
            guess = 1 / (self.responses * span)
            if band.missed:
                value = 1 - value.reshape(self.responses, -1).sum(axis=0)
                guess = max(1 - band.horizon / span, 1e-6)
            value = np.fmax(value, 0)
            mixed = (1 - share) * value + share * guess
            logs[band.trials] = np.log(mixed)
            if gradient:
                weight = self.count[band.trials] / mixed
                by_share += weight @ (guess - value)
                weight *= (1 - share) * (value > 0)
                weight = -np.tile(weight, self.responses) if band.missed else weight
                laplace.invert_adjoint(contour.grid, weight, band.row, band.time, work)
                by_factor = laplace.multiply_adjoint(spectra, factors[0], work)
                by_residual += factors[1:].reshape(2, -1) @ by_factor.ravel()
                decision.pull(contour, band.cells, by_cell, work.reshape(by_cell.shape))
        # Both of the lognormal's own parameters depend on its coefficient of variation.
        by_variation = (by_residual[1] / residual.scale - by_residual[0]) * -math.expm1(-(residual.scale**2))
        own = (by_residual[0] - by_variation) / residual.mean, by_variation / residual.sd, by_share
        return logs, dict(zip(OWN, np.array(own)[:, None], strict=True))
