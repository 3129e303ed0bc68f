"""Laplace transforms of decision time that can be differentiated, for `gradient.SmoothLikelihood`.

`pull` takes the derivative of some total by each point of the spectra, and `derivatives` then gives that total's
derivatives by the log rates and by the settings.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Protocol

import numpy as np

from ebrw.decision.numerics.inversion import Contour
from ebrw.decision.numerics.steps import normal_nodes
from ebrw.decision.residual import Shortcuts
from ebrw.decision.walk import closed_spectra, transform_inputs
from ebrw.kernels import laplace
from ebrw.parameters import Parameter

Array = np.ndarray
Derivatives = tuple[Array, dict[str, Array]]
_NUDGE = 1e-6


class Transform(Shortcuts, Protocol):
    def pull(self, contour: Contour, cells: Array, spectra: Array, adjoint: Array) -> None: ...

    def derivatives(self) -> Derivatives: ...


class WalkTransform:
    """The closed form, with exact derivatives. It is analytic in the thresholds, so they may be any real numbers."""

    def __init__(self, rates: Array, settings: Mapping[str, Any]) -> None:
        self.rates, self.settings, self.total = rates, settings, rates.sum(axis=1)
        (a, b), time_scale = np.broadcast_to(settings["threshold"], 2).tolist(), settings["time_scale"]
        self.walk, sd = (settings["step_time"] * time_scale, a, b), settings["drift_sd"] * math.sqrt(2)
        self.nodes: Array
        self.nodes, log_weights = normal_nodes(sd, (a + b) / 2, 5.5) if sd else (np.zeros(1), np.zeros(1))
        log_odds = np.log(rates[:, 0] / rates[:, 1])
        self.inputs = transform_inputs(log_odds, self.total / time_scale, sd * self.nodes, log_weights)
        self.pulled = np.zeros((len(rates), len(self.nodes), 6))

    def smoothness(self) -> tuple[float, float]:
        return self.total.max() / self.settings["time_scale"], min(self.walk[1:])

    def spectra(self, contour: Contour, cells: Array) -> Array:
        return closed_spectra(contour, self.inputs[cells], self.walk)

    def pull(self, contour: Contour, cells: Array, spectra: Array, adjoint: Array) -> None:
        part = np.empty((len(cells), len(self.nodes), 6))
        laplace.walk_spectra(contour.grid, self.inputs[cells], self.walk, adjoint, adjoint, part)
        self.pulled[cells] += part

    def derivatives(self) -> Derivatives:
        pulled, settings, time_scale = self.pulled, self.settings, self.settings["time_scale"]
        by_odds = pulled[..., 0] * np.exp(self.inputs[..., 2]) - pulled[..., 1] * np.exp(self.inputs[..., 1])
        by_total = pulled[..., 2].sum(axis=1)
        by_rate, by_time, by_a, by_b = pulled[..., 2:].sum(axis=(0, 1))
        by_setting = {
            "threshold": [by_a, by_b] if np.ndim(settings["threshold"]) else [by_a + by_b],
            "step_time": [by_time * time_scale],
            "time_scale": [by_time * settings["step_time"] - by_rate / time_scale],
            "drift_sd": [math.sqrt(2) * (by_odds @ self.nodes).sum()],
        }
        by_rates = by_odds.sum(axis=1)[:, None] * [1, -1] + self.rates * (by_total / self.total)[:, None]
        return by_rates, {name: np.array(value) for name, value in by_setting.items()}


class Nudges:
    """Forward differences by the log rates and by some settings.

    Cells are independent, so one nudge of a response's rate serves them all. `changes[at, cell]` is for the caller
    to fill with how much each of `variants` changes each cell's share of a total.
    """

    def __init__(self, rates: Array, settings: Mapping[str, Any], nudged: list[Parameter]) -> None:
        self.rates, self.settings, self.steps = rates, settings, {}
        for known in nudged:
            value = np.ravel(settings[known.name])
            steps = _NUDGE * np.where(value == 0, 1e-2, np.abs(value))
            self.steps[known.name] = np.where(known.domain.holds(value + steps), steps, -steps)
        self.changes = np.zeros((rates[0].size + sum(map(len, self.steps.values())), len(rates)))

    def variants(self) -> Iterator[tuple[Array, Mapping[str, Any]]]:
        for place in np.ndindex(self.rates.shape[1:]):
            rates = self.rates.copy()
            rates[:, *place] *= math.exp(_NUDGE)
            yield rates, self.settings
        for name, steps in self.steps.items():
            for move in np.diag(steps):
                yield (
                    self.rates,
                    {**self.settings, name: self.settings[name] + move.reshape(np.shape(self.settings[name]))},
                )

    def derivatives(self) -> Derivatives:
        ends = np.cumsum([self.rates[0].size, *map(len, self.steps.values())])
        by_rates, *by_setting = np.split(self.changes, ends[:-1])
        sums = {
            name: rows.sum(axis=1) / steps for (name, steps), rows in zip(self.steps.items(), by_setting, strict=True)
        }
        return by_rates.T.reshape(self.rates.shape) / _NUDGE, sums


class NudgedTransform:
    """Any rule's transform, differenced. `build(rates, settings)` gives it."""

    def __init__(self, build: Callable[[Array, Mapping[str, Any]], Shortcuts], nudges: Nudges) -> None:
        self.build, self.nudges, self.base = build, nudges, build(nudges.rates, nudges.settings)
        self.spectra = self.base.spectra
        self.smoothness = self.base.smoothness
        self.derivatives = nudges.derivatives

    def pull(self, contour: Contour, cells: Array, spectra: Array, adjoint: Array) -> None:
        for changes, variant in zip(self.nudges.changes, self.nudges.variants(), strict=True):
            moved = self.build(*variant).spectra(contour, cells) - spectra
            changes[cells] += np.einsum("crik,crik->ci", moved, adjoint) @ [1, -1]
