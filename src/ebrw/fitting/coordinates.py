"""The box that a search moves in, and how its points become parameter values.

Most coordinates are a parameter or its log. The times of a retrieval process get better ones (`Timing`), and
values that sum to 1 are a non-negative coordinate each, divided by their sum, so that any can reach zero.
"""

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from ebrw.evidence.source import Values

Array = np.ndarray
Scale = Literal["linear", "log", "simplex", "race_share", "decision_time", "spread"]
LEAST_RACE_SHARE = 1e-4
MOST_FREE = 300
_ONES = np.ones(MOST_FREE + 1)


def row_sums(table: Array) -> Array:
    """Several times faster than `sum` for short rows."""
    return table @ _ONES[: table.shape[1]]


@dataclass(frozen=True)
class Slot:
    """One value of a free parameter, which may have several elements; a parameter that varies has one per level.

    Its coordinates are `columns` of a point, within `bounds`; starts are drawn from `starts`. A linear coordinate
    is in `unit`s. With `pinned`, that value is the first element, and has no coordinate.
    """

    name: str
    level: Any
    elements: tuple[Any, ...]
    columns: slice
    scale: Scale
    bounds: tuple[float, float]
    starts: tuple[float, float]
    unit: float = 1.0
    whole: bool = False
    pinned: float | None = None

    @property
    def size(self) -> int:
        return self.columns.stop - self.columns.start

    @property
    def degrees_of_freedom(self) -> int:
        return self.size - (self.scale == "simplex")

    def decode(self, points: Array) -> Array:
        """[set, element]. The scales that belong to `Timing` are finished there."""
        x = points[:, self.columns]
        if self.scale == "simplex":
            return x / (row_sums(x) + 1e-300)[:, None]
        values = np.exp(x) if self.scale in ("log", "decision_time") else x * self.unit
        if self.whole:  # exp(log(3)) is not 3
            values = np.where(np.abs(values - values.round()) < 1e-11, values.round(), values)
        return values if self.pinned is None else np.hstack([np.full((len(x), 1), self.pinned), values])


def plain_range(low: float, high: float, log: bool, default: float) -> dict[str, Any]:
    """The scale, bounds and starts for a parameter between `low` and `high`."""
    if log and low > 0:
        bounds = math.log(low), math.log(high)
        margin = 0.2 * (bounds[1] - bounds[0])
        return {"scale": "log", "bounds": bounds, "starts": (bounds[0] + margin, bounds[1] - margin)}
    unit = (high - low) / 4 if high - low < 25 else 1.0
    starts = (low, high) if high - low < 25 else (max(low, min(default, high) - 0.5), min(high, max(default, low) + 1))
    return {
        "scale": "linear",
        "unit": unit,
        "bounds": (low / unit, high / unit),
        "starts": (starts[0] / unit, starts[1] / unit),
    }


class Timing:
    """Coordinates for times that stay sensible whatever the rates and thresholds are.

    `race_share` is the share of a step's duration that its race takes, `decision_time` is the log of roughly
    the mean decision time, and `spread` places the residual's SD between its least and the most that the mean
    allows. The data pin these down separately, whereas the parameters themselves trade off along narrow ridges.
    """

    LEAST_SD = 0.004  # seconds; with less, a comb of peaks can chase RTs that were rounded to milliseconds

    @staticmethod
    def summaries(rates: Array, threshold: Array, weights: Array) -> Array:
        """[4, set]: sums over trials of the race time, a smooth guess at the steps, their product, and 1."""
        race, responses = 1 / np.einsum("scr->sc", rates), rates.shape[2]
        shares = rates * race[:, :, None]
        lean = (responses * np.einsum("scr,scr->sc", shares, shares) - 1) / (responses - 1)
        square = np.exp(2 * np.log(threshold).mean(axis=1, keepdims=True))
        steps = square / np.sqrt(1 + (square - 1) * lean)
        return np.array([race, steps, race * steps, np.ones(race.shape)]) @ weights

    @classmethod
    def finish(cls, slot: Slot, value: Array, parts: list[Values], summaries: list[Array], widest: float) -> Array:
        """The parameter's value, from the decoded coordinate and the parts of the data that the slot serves."""
        if slot.scale == "spread":
            most = widest * np.minimum.reduce(np.broadcast_arrays(*(part["residual"] for part in parts)))
            return cls.LEAST_SD + value * (most - cls.LEAST_SD)
        total = sum(summary[3] for summary in summaries)
        if slot.scale == "race_share":
            return (1 - value) / value * np.reshape(sum(summary[0] for summary in summaries) / total, (-1, 1))
        duration = sum(
            part["step_time"][:, 0] * summary[1] + summary[2] for part, summary in zip(parts, summaries, strict=True)
        )
        return value * np.reshape(total / duration, (-1, 1))
