"""One fit as a function of a point in the search box."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np

from ebrw.decision.distribution import Distribution
from ebrw.evidence.source import Design, Values
from ebrw.fitting.coordinates import Slot, Timing, row_sums
from ebrw.fitting.objectives import OBJECTIVES, Objective, settings_at
from ebrw.fitting.plan import Plan
from ebrw.fitting.sample import Sample
from ebrw.models.model import Model
from ebrw.models.observed import rows_of

Array = np.ndarray
STEP = 1e-7
INVALID = 1e12
_TIMING = ("spread", "race_share", "decision_time")  # in the order in which they depend on each other


@lru_cache(maxsize=64)
def _directions(size: int, moving: bytes) -> Array:
    return np.vstack([np.zeros(size), np.eye(size)[np.frombuffer(moving, np.intp)]])


@dataclass(frozen=True)
class Part:
    """The observations at one combination of `levels`. Their cells are the rows `pick` of `design`, or all."""

    levels: dict[str, Any]
    design: Design
    pick: Array | None
    sample: Sample
    groups: Array | None

    @classmethod
    def of(cls, levels: dict[str, Any], design: Design, sample: Sample, groups: Array | None, sequential: bool) -> Self:
        used, cell = np.unique(sample.cell, return_inverse=True)
        sample = replace(sample, cell=cell)
        return (
            cls(levels, design, used, sample, groups)
            if sequential
            else cls(levels, rows_of(design, used), None, sample, groups)
        )

    @property
    def cells(self) -> int:
        return int(self.sample.cell.max()) + 1

    def picked(self, rows: Array) -> Array:
        return rows if self.pick is None else rows[self.pick]


@dataclass(frozen=True)
class Problem:
    """A model with its fixed values in place, a plan, and one participant's data."""

    model: Model
    plan: Plan
    parts: tuple[Part, ...]

    @cached_property
    def slots(self) -> tuple[Slot, ...]:
        times = [part.sample.rt for part in self.parts if part.sample.rt is not None]
        levels = {
            column: list(dict.fromkeys(part.levels[column] for part in self.parts))
            for column in self.plan.vary.values()
        }
        return self.plan.slots(
            self.model, [part.design for part in self.parts], np.concatenate(times) if times else None, levels
        )

    def _per_coordinate(self, values: list[Any]) -> Array:
        return np.repeat(np.reshape(values, (-1, 2)), np.array([slot.size for slot in self.slots], int), axis=0).T

    @cached_property
    def bounds(self) -> Array:
        """[low or high, coordinate]."""
        return self._per_coordinate([slot.bounds for slot in self.slots])

    @cached_property
    def starts(self) -> Array:
        return self._per_coordinate([slot.starts for slot in self.slots])

    @cached_property
    def thresholds(self) -> Array:
        """Which coordinates are the logs of whole thresholds."""
        return self._per_coordinate([(slot.whole,) * 2 for slot in self.slots])[0].astype(bool)

    @cached_property
    def simplexes(self) -> list[slice]:
        return [slot.columns for slot in self.slots if slot.scale == "simplex"]

    @cached_property
    def serves(self) -> list[list[int]]:
        """The parts that each slot applies to."""
        column = self.plan.vary
        return [
            [
                at
                for at, part in enumerate(self.parts)
                if slot.name not in column or part.levels[column[slot.name]] == slot.level
            ]
            for slot in self.slots
        ]

    @cached_property
    def objectives(self) -> list[Objective]:
        # A fitted residual SD is never zero, and which likelihood applies depends on that.
        fitted = {slot.name: 1e-3 for slot in self.slots if slot.name == "residual_sd"}
        model, objectives = self.model, []
        for part in self.parts:
            extras = {name: part.picked(rows) for name, rows in model.evidence.extras(part.design).items()}
            options: dict[str, Any] = (
                {"groups": part.groups, "rt_weight": self.plan.rt_weight}
                if self.plan.objective == "least_squares"
                else {}
            )
            data = part.sample, part.cells, len(model.responses)
            objectives.append(
                OBJECTIVES[self.plan.objective](model.rule, {**model.settings, **fitted, **extras}, *data, **options)
            )
        return objectives

    @cached_property
    def observations(self) -> float:
        return sum(objective.observations for objective in self.objectives)

    @cached_property
    def size(self) -> int:
        """Roughly how many numbers one parameter set's rates take to work out, to keep batches small."""
        return sum(rows.size for part in self.parts for rows in part.design.values())

    @cached_property
    def relaxes(self) -> bool:
        return all(objective.relaxes for objective in self.objectives)

    @cached_property
    def _fixed(self) -> tuple[Values, Values]:
        """The evidence's values, and those of the rule's that `Timing` reads."""
        settings = self.model.settings
        timing = {name: settings[name] for name in ("threshold", "step_time", "residual") if name in settings}
        if hasattr(threshold := timing.get("threshold"), "probabilities"):
            timing["threshold"] = np.mean([np.mean(option) for option in threshold.values])  # type: ignore[union-attr]
        return self.model.evidence.values(), {name: np.array(value, float, ndmin=2) for name, value in timing.items()}

    @cached_property
    def _timed(self) -> list[int]:
        return [at for scale in _TIMING for at, slot in enumerate(self.slots) if slot.scale == scale]

    @cached_property
    def _weights(self) -> list[Array]:
        return [np.bincount(part.sample.cell, part.sample.count) for part in self.parts]

    def decode(self, points: Array) -> tuple[list[Array], list[tuple[Array, Values]], Array]:
        """Each slot's values [set, element], each part's rates and fitted settings, and which sets are valid."""
        evidence, (own, timing) = self.model.evidence, self._fixed
        values = [slot.decode(points) for slot in self.slots]
        batches, valid = [], np.full(len(points), True)
        for at, part in enumerate(self.parts):
            chosen = {
                slot.name: value
                for slot, value, parts in zip(self.slots, values, self.serves, strict=True)
                if at in parts
            }
            varied = {name: chosen.pop(name) for name in list(chosen) if name not in own}
            rates = evidence.batch_rates(part.design, own | chosen)
            rates = rates if part.pick is None else rates[:, part.pick]
            if len(rates) < len(points):
                rates = np.broadcast_to(rates, (len(points), *rates.shape[1:]))
            if not rates.min() > 1e-200:  # a criterion can go negative, and a similarity can underflow
                flat = rates.reshape(len(rates), part.cells, -1)
                valid &= (flat >= 0).all(axis=(1, 2)) & (flat.max(axis=2) > 1e-200).all(axis=1)
                rates = np.where(valid.reshape(-1, *[1] * (rates.ndim - 1)), np.maximum(rates, 1e-280), 1.0)
            batches.append((rates, varied))
        if self._timed:
            self._finish_times(values, batches, timing)
        return values, batches, valid

    def _finish_times(self, values: list[Array], batches: list[tuple[Array, Values]], timing: Values) -> None:
        summaries = []
        if any(self.slots[at].scale != "spread" for at in self._timed):
            for (rates, varied), weights in zip(batches, self._weights, strict=True):
                summaries.append(Timing.summaries(rates, varied.get("threshold", timing["threshold"]), weights))
        widest = 0.577 if self.model.settings["residual_shape"] == "uniform" else 1.0
        for at in self._timed:
            slot, parts = self.slots[at], self.serves[at]
            known = [timing | batches[part][1] for part in parts]
            sums = [summaries[part] for part in parts if summaries]
            values[at] = Timing.finish(slot, values[at], known, sums, widest)
            for part in parts:
                batches[part][1][slot.name] = values[at]

    def _penalised(self, points: Array, losses: Any, valid: Array) -> Array:
        for columns in self.simplexes:  # their sum has no effect, so it is held near 1
            losses = losses + np.square(row_sums(points[:, columns]) - 1) * self.scale
        return np.where(valid, np.fmin(losses, INVALID), INVALID)

    @cached_property
    def scale(self) -> float:
        """The size of loss that optimisers see as 1, which sets the length of their first steps."""
        return self.observations * (0.02 if self.plan.objective == "least_squares" else 0.3)

    def unit(self, loss: float) -> float:
        """The change in loss that counts as one of log likelihood: for least squares, twice the error variance."""
        if self.plan.objective != "least_squares":
            return 1.0
        return 2 * max(loss, 1e-12) / max(self.observations - sum(slot.degrees_of_freedom for slot in self.slots), 1)

    def is_simulated(self, point: Array) -> bool:
        """Whether predictions there carry Monte Carlo error, which rules out derivatives."""
        if self.model.rule.simulated_trials is Distribution.simulated_trials:
            return False
        rates, varied = self.decode(point[None])[1][0]
        return self.objectives[0].distribution(rates[0], settings_at(varied, 0)).simulated_trials > 0

    def predict(self, points: Array) -> tuple[list[Array], Array]:
        _, batches, valid = self.decode(points)
        return [objective.predict(*batch) for objective, batch in zip(self.objectives, batches, strict=True)], valid

    def losses(self, points: Array) -> Array:
        predicted, valid = self.predict(points)
        return self._penalised(points, sum(o.loss(p) for o, p in zip(self.objectives, predicted, strict=True)), valid)

    def stencil(self, points: Array, moving: Array, step: float = STEP) -> tuple[Array, Array]:
        """Each point followed by itself with each coordinate in `moving` stepped in turn; and those steps."""
        steps = np.where(points + step > self.bounds[1], -step, step)
        stencil = points[..., None, :] + steps[..., None, :] * _directions(points.shape[-1], moving.tobytes())
        return stencil.reshape(-1, points.shape[-1]), steps.take(moving, axis=-1)

    def gradients(self, points: Array, moving: Array) -> tuple[Array, Array]:
        """The loss at each point, and its derivatives by the coordinates in `moving`.

        Only the cheap map from coordinates to rates and settings is differenced, in one batch. An objective
        that knows its own derivatives uses them.
        """
        size = len(moving) + 1
        if len(points) > 1 and len(points) * size * self.size > 2**21:
            halves = (self.gradients(half, moving) for half in np.array_split(points, 2))
            losses, slopes = map(np.concatenate, zip(*halves, strict=True))
            return losses, slopes
        stencil, steps = self.stencil(points, moving)
        _, batches, valid = self.decode(stencil)
        nearby = sum(
            objective.nearby_losses(*batch, size) for objective, batch in zip(self.objectives, batches, strict=True)
        )
        losses = self._penalised(stencil, nearby, valid).reshape(-1, size)
        if losses.max() >= INVALID:
            losses[losses.max(axis=1) >= INVALID] = INVALID
        return losses[:, 0], (losses[:, 1:] - losses[:, :1]) / steps

    def gradient(self, point: Array, moving: Array) -> tuple[float, Array]:
        losses, slopes = self.gradients(point[None], moving)
        return float(losses[0]), slopes[0]

    def fitted(self, point: Array) -> list[dict[str, Any]]:
        """The fitted parameters of each part, with those that differ by response in index order."""
        values = self.decode(point[None])[0]
        chosen = (
            {
                slot.name: value
                for slot, value, parts in zip(self.slots, values, self.serves, strict=True)
                if at in parts
            }
            for at in range(len(self.parts))
        )
        return [settings_at(part, 0) for part in chosen]

    def exact_loss(self, fitted: list[dict[str, Any]]) -> float:
        """The loss of models with these parameters, through their public distributions."""
        total = 0.0
        for part, objective, values in zip(self.parts, self.objectives, fitted, strict=True):
            model = self.model.with_values(values)
            model.evidence.check(part.design)
            rates = part.picked(model.evidence.rates(part.design))
            total += objective.exact_loss(model.rule.from_rates(rates, **objective.settings | dict(model.settings)))
        return total
