"""The walk's log likelihood with a lognormal residual and contaminants, and its exact gradient.

This is the route that fits take. It gives up what they do not need, relative accuracy far below the density of
contaminants, for speed. It also takes real thresholds: the transform is analytic in them, which lets a search
slide from one whole threshold to the next.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ebrw.decision.numerics.inversion import Contour, by_cells
from ebrw.decision.numerics.steps import normal_nodes
from ebrw.decision.residual import Lognormal
from ebrw.decision.thresholds import VaryingThreshold
from ebrw.decision.walk import log_shares
from ebrw.kernels import laplace

Array = np.ndarray
_PERIODS, _DECAY = 1.75, 16.0  # errors near 1e-7 of the peak
# No RT distribution has detail far finer than its own times, so a smooth low-pass filter caps the work. Its
# cut-off, in radians, is per median RT for the bulk of trials, and per horizon for slower ones.
_FINEST_BULK, _FINEST_LATE = 1500.0, 1400.0
_NOTHING = np.empty((0, 0, 0))


def applies(settings: Mapping[str, Any]) -> bool:
    """Whether a walk with these settings has such a likelihood."""
    smooth = settings["residual_shape"] == "lognormal" and settings["residual_sd"] > 0
    return smooth and settings["contaminant"] > 0 and not isinstance(settings["threshold"], VaryingThreshold)


@dataclass(frozen=True)
class _Band:
    """Trials that share a contour. If `missed`, each is both responses' CDF at the deadline instead."""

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


class WalkLikelihood:
    """Trials, each `count` times over, laid out once for many evaluations. Response -1 is a missed deadline."""

    def __init__(self, cell: Array, response: Array, rt: Array, count: Array, deadline: float) -> None:
        self.rt, self.count, self.bands = rt, count, []
        left, missed = np.flatnonzero(response >= 0), np.flatnonzero(response < 0)
        median = max(float(np.median(rt)), 0.01)
        limit, cutoff = 4 * median, _FINEST_BULK / median
        while len(left):
            near, left = left[rt[left] <= limit], left[rt[left] > limit]
            for cells, part, local in by_cells(cell[near], 4096) if len(near) else ():
                trials, horizon = near[part], max(rt[near[part]].max(), 0.01)
                self.bands.append(_Band(trials, cells, 2 * local + response[trials], rt[trials], horizon, cutoff))
            limit, cutoff = 4 * limit, _FINEST_LATE / (4 * limit)
        for cells, part, local in by_cells(cell[missed], 4096) if len(missed) else ():
            rows, cutoff = np.concatenate([2 * local, 2 * local + 1]), _FINEST_BULK / deadline
            self.bands.append(_Band(missed[part], cells, rows, np.full(len(rows), deadline), deadline, cutoff, True))

    def evaluate(
        self, rates: Array, settings: Mapping[str, Any], gradient: bool = True
    ) -> tuple[Array, Array, dict[str, Array]]:
        """Each trial's log likelihood, and the derivatives of their counted sum by log `rates` and by `settings`."""
        a, b = np.broadcast_to(settings["threshold"], 2).tolist()
        time_scale, share, span = settings["time_scale"], settings["contaminant"], settings["contaminant_max"]
        walk, residual = (
            (settings["step_time"] * time_scale, a, b),
            Lognormal(settings["residual"], settings["residual_sd"]),
        )
        total, sd = rates.sum(axis=1), settings["drift_sd"] * math.sqrt(2)
        nodes, log_weights = normal_nodes(sd, (a + b) / 2, 5.5) if sd else (np.zeros(1), np.zeros(1))
        inputs = np.empty((len(rates), len(nodes), 4))
        inputs[..., 0], inputs[..., 3] = np.exp(log_weights), (total / time_scale)[:, None]
        inputs[..., 1], inputs[..., 2] = log_shares(np.log(rates[:, :1] / rates[:, 1:]) + sd * nodes)
        needed = _DECAY * (1 + 1 / _PERIODS) - 4
        frequency = laplace.bandwidth(residual.location, residual.scale, total.max() / time_scale, min(a, b), needed)

        logs, by_input, by_residual, by_share = (
            np.empty(len(self.rt)),
            np.zeros((*inputs.shape[:2], 6)),
            np.zeros(2),
            0.0,
        )
        for band in self.bands:
            contour = band.contour(frequency)
            factors, cells = residual.spectra(contour, gradient) * band.filter[: contour.count], inputs[band.cells]
            if band.missed:
                integrated = (factors[:, 0] + 1j * factors[:, 1]) / contour.points
                factors = np.stack([integrated.real, integrated.imag], axis=1)
            by_cell, value = np.zeros((len(cells), 2, 2, contour.count)), np.empty(len(band.row))
            laplace.walk_spectra(contour.grid, cells, walk, by_cell, by_cell, _NOTHING)
            spectra, work = by_cell.reshape(-1, 2, contour.count), np.empty((2 * len(cells), 2, contour.count))
            laplace.multiply(spectra, factors[0], work)
            laplace.invert(contour.grid, work, band.row, band.time, value)
            if band.missed:
                value, guess = 1 - value.reshape(2, -1).sum(axis=0), max(1 - band.horizon / span, 1e-6)
            else:
                guess = 0.5 / span
            mixed = (1 - share) * np.maximum(value, 0) + share * guess
            logs[band.trials] = np.log(mixed)
            if not gradient:
                continue
            weight = self.count[band.trials] / mixed
            by_share += weight @ (guess - np.maximum(value, 0))
            weight *= (1 - share) * (value > 0)
            laplace.invert_adjoint(
                contour.grid, -np.tile(weight, 2) if band.missed else weight, band.row, band.time, work
            )
            pairs = np.einsum("rik,rjk->ijk", work, spectra)
            by_residual += factors[1:, 0] @ (pairs[0, 0] - pairs[1, 1]) - factors[1:, 1] @ (pairs[0, 1] + pairs[1, 0])
            laplace.multiply(work, factors[0], work)
            adjoint, part = work.reshape(-1, 2, 2, contour.count), np.empty((len(cells), len(nodes), 6))
            laplace.walk_spectra(contour.grid, cells, walk, adjoint, adjoint, part)
            by_input[band.cells] += part
        if not gradient:
            return logs, _NOTHING, {}

        by_odds = by_input[..., 0] * np.exp(inputs[..., 2]) - by_input[..., 1] * np.exp(inputs[..., 1])
        by_total, (by_rate, by_time, by_a, by_b) = by_input[..., 2].sum(axis=1), by_input[..., 2:].sum(axis=(0, 1))
        by_rates = by_odds.sum(axis=1)[:, None] * [1, -1] + rates * (by_total / total)[:, None]
        # Both of the lognormal's own parameters depend on its coefficient of variation.
        by_variation = (by_residual[1] / residual.scale - by_residual[0]) * -math.expm1(-(residual.scale**2))
        by_setting = {
            "threshold": [by_a, by_b] if np.ndim(settings["threshold"]) else [by_a + by_b],
            "step_time": [by_time * time_scale],
            "time_scale": [by_time * settings["step_time"] - by_rate / time_scale],
            "drift_sd": [math.sqrt(2) * (by_odds @ nodes).sum()],
            "residual": [(by_residual[0] - by_variation) / residual.mean],
            "residual_sd": [by_variation / residual.sd],
            "contaminant": [by_share],
        }
        return logs, by_rates, {name: np.array(value) for name, value in by_setting.items()}
