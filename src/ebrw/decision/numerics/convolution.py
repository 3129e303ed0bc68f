"""Adding a residual time to a decision time by quadrature in logs: slow, but accurate however far out in a tail."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ebrw.decision.numerics.from_cdf import LogFunction

Array = np.ndarray
_MOST_TEETH = 2**16
_CORNERS = 7  # the first teeth, however broad, begin with a corner that would slow the trapezoid rule
_POINTS_AT_ONCE = 2**18


@dataclass(frozen=True)
class Blur:
    """A weight on residual times from `low` to `high`, which is greatest at `mode`."""

    log_weight: Callable[[Array], Array]
    low: float
    high: float
    mode: float

    def favours_shorter(self, least: Array, most: Array) -> Array:
        """Whether a residual below `least` may far outweigh those from there to `most`."""
        if self.mode >= self.high:
            return np.zeros(len(least), bool)
        least = np.maximum(least, self.low)
        return (most > self.high) | (self.log_weight(np.minimum(self.mode, least)) > self.log_weight(most) + 15)


@dataclass(frozen=True)
class Comb:
    """Decision time has a tooth for each number of steps, of `step_time` plus a race of mean `race_time[cell]`.

    All but 1e-16 of the mass is within `reach()` steps, and no tooth follows `most_steps`.
    """

    step_time: float
    race_time: Array
    reach: Callable[[], float]
    most_steps: float
    #: If decision time is nothing but such a comb, `teeth.log_sum` over it.
    log_sum: Callable[..., Array] | None = None

    def teeth(self, cell: Array, longest: Array) -> Array:
        """How many teeth before `longest` are so narrow that a grid could pass between them."""
        race = self.race_time[cell]
        sharpness = np.minimum(self.step_time / race, _MOST_TEETH)
        count = np.minimum(4 * (1 + sharpness) ** 2, longest / (self.step_time + race) * 1.5 + 2)
        count = np.minimum(count, min(self.most_steps, _MOST_TEETH))
        return np.where(sharpness > 4, count, _CORNERS * (self.step_time > 0)).astype(np.int64)


def log_convolution(
    log_density: LogFunction, blur: Blur, comb: Comb | None, rt: Array, onset: Array, cell: Array, response: Array
) -> Array:
    """The log of the integral over decision times t, from `onset` on, of their density times blur(rt - t)."""
    teeth = np.zeros(len(rt), np.int64) if comb is None else comb.teeth(cell, rt - blur.low)
    if comb is not None and teeth.max(initial=0) > 64:
        # Later teeth hold so little that only the blur can make them matter.
        reach = math.ceil(comb.reach())
        late = blur.favours_shorter(rt - reach * (comb.step_time + comb.race_time[cell]), rt - onset)
        teeth = np.where(late, teeth, np.minimum(teeth, reach))
    logs, size = np.full(len(rt), -np.inf), max(_POINTS_AT_ONCE // (teeth.max(initial=0) + 1), 1)
    for at in range(0, len(rt), size):
        trial = np.arange(at, min(at + size, len(rt)))
        # A piece is a range of decision times from `start` on, and of residuals from `least` on, of one `width`.
        room = rt[trial] - onset[trial]
        start, least = onset[trial] + np.maximum(room - blur.high, 0), np.full(len(trial), blur.low)
        width = np.minimum(room, blur.high) - blur.low
        if comb is not None and teeth[trial].any():
            whole, start, least, width = _cut(
                log_density, blur, comb, teeth[trial], start, width, cell[trial], response[trial]
            )
            trial = trial[whole]

        def log_integrand(piece: Array, v: Array, columns: tuple[Array, ...] = (trial, start, least, width)) -> Array:
            of, first, shortest, span = (column[piece, None] for column in columns)
            left, right = 1 / (1 + np.exp(v)), 1 / (1 + np.exp(-v))
            values = _on_grid(log_density, first + span * right, cell[of], response[of])
            return values + blur.log_weight(shortest + span * left) + np.log(span) + np.log(left * right)

        for pieces in np.array_split(np.arange(len(trial)), len(trial) // 1024 + 1):
            np.logaddexp.at(logs, trial[pieces], _log_integral(log_integrand, pieces))
    return logs


def _on_grid(log_density: LogFunction, time: Array, cell: Array, response: Array) -> Array:
    return log_density(time.ravel(), np.repeat(cell, time.shape[1]), np.repeat(response, time.shape[1])).reshape(
        time.shape
    )


def _cut(
    log_density: LogFunction,
    blur: Blur,
    comb: Comb,
    teeth: Array,
    start: Array,
    width: Array,
    cell: Array,
    response: Array,
) -> tuple[Array, Array, Array, Array]:
    """Cut each range just before every tooth, and keep the pieces that matter, each with its range's number."""
    steps, race = np.minimum(np.arange(teeth.max() + 1.0), teeth[:, None]), comb.race_time[cell, None]
    cuts = steps * comb.step_time + race * np.maximum(steps - 7 * np.sqrt(steps), 0)
    begin = np.clip(cuts - start[:, None], 0, width[:, None])
    end = np.column_stack([begin[:, 1:], width])
    whole, piece = np.nonzero(end > begin)
    begin, end, steps, width = begin[whole, piece], end[whole, piece], steps[whole, piece], width[whole]
    centre = np.clip(steps * (comb.step_time + race[whole, 0]) - start[whole], begin, end)
    places = np.column_stack([centre, end, begin])
    heights = _on_grid(log_density, start[whole, None] + places, cell[whole], response[whole])
    residuals = blur.low + (width[:, None] - places)
    least, most = residuals[:, 1], residuals[:, 2]
    # The density at a piece's tooth or ends, times the most that the blur reaches over it, roughly bounds it.
    bound = heights.max(axis=1) + blur.log_weight(np.clip(blur.mode, least, most))
    reached = np.full(len(cell), -np.inf)
    np.maximum.at(reached, whole, (heights + blur.log_weight(residuals)).max(axis=1))
    keep = (bound > reached[whole] - 25) | (steps == teeth[whole]) | (begin == 0)
    return whole[keep], (start[whole] + begin)[keep], least[keep], (end - begin)[keep]


def _log_integral(log_integrand: Callable[[Array, Array], Array], pieces: Array) -> Array:
    """The trapezoid rule in the logit of the place in each piece: zoomed to where the mass is, then refined."""
    low, high, todo = np.full(len(pieces), -32.0), np.full(len(pieces), 32.0), np.arange(len(pieces))
    for _ in range(8):
        if len(todo):
            logs = log_integrand(pieces[todo], np.linspace(low[todo], high[todo], 49, axis=1))
            matters, step = logs >= logs.max(axis=1, keepdims=True) - 24, (high - low)[todo] / 48
            first, last = matters.argmax(axis=1), matters[:, ::-1].argmax(axis=1)
            low[todo] += (first - 1) * step
            high[todo] -= (last - 1) * step
            todo = todo[first + last >= 36]
    result, todo = np.empty(len(pieces)), np.arange(len(pieces))
    for count in 96, 384, 1536:
        if len(todo):
            logs = log_integrand(pieces[todo], np.linspace(low[todo], high[todo], count + 1, axis=1))
            top = np.maximum(logs.max(axis=1), -1e300)
            terms = np.exp(logs - top[:, None])
            fine, coarse = terms.sum(axis=1), 2 * terms[:, ::2].sum(axis=1)
            with np.errstate(divide="ignore"):
                result[todo] = top + np.log(fine * (high - low)[todo]) - math.log(count)
            # The error falls geometrically, so it is far below the gap between the two sums.
            todo = todo[np.abs(fine - coarse) > np.maximum(1e-5, -1e-9 * top) * fine]
    return result
