"""Following the probability of every state of a set of counters, step by step."""

import functools

import numpy as np

from ebrw.kernels import counters
from ebrw.kernels.simd.lanes import WIDTH

Array = np.ndarray
TRUNCATED_MASS = 1e-12
_SLICE = 5 * 10**7  # state updates per compiled call, so that Ctrl-C is prompt
# The most states, and updates per WIDTH stimuli. Three counters get more, as they are nearly always feasible.
_LIMITS_FOR_THREE, _LIMITS = (2**21, 2 * 10**10), (2**18, 3 * 10**8)


class TooManyStatesError(Exception):
    pass


class _States:
    """The states met so far, which depend on the thresholds alone and so serve every stimulus."""

    def __init__(self, thresholds: Array, capacity: int) -> None:
        self.thresholds, self.capacity = thresholds, capacity
        slots, moves = (
            np.full(2 * capacity, -1, np.int32),
            np.full((capacity, len(thresholds)), counters.UNKNOWN, np.int32),
        )
        slots[0] = 0  # the starting state, whose code and hash are 0
        self.graph = np.zeros(capacity, np.int64), slots, moves, np.ones(1, np.int64)
        self.mass, self.members = np.empty((2, capacity * WIDTH)), np.empty((2, capacity), np.int32)

    def follow(self, shares: Array, negligible: Array, budget: int) -> tuple[Array, int] | None:
        """P[step, response, lane] and the work that it took, or None if the states do not fit."""
        self.mass[0, :WIDTH], self.members[0, 0] = 1, 0
        lost, spent, rows, parts = np.zeros(WIDTH), 0, 256, []
        front = self.mass, self.members, np.array([1, 0, 0]), np.zeros(self.capacity, bool), lost
        status = counters.PAUSED
        while status == counters.PAUSED:
            out = np.zeros((rows, len(self.thresholds), WIDTH))
            status, steps, work = counters.advance(self.thresholds, shares, negligible, self.graph, front, _SLICE, out)
            parts.append(out[:steps])
            spent, rows = spent + work, 2 * steps + 16
            if spent > budget or lost.max() > TRUNCATED_MASS:
                raise TooManyStatesError
        return None if status == counters.FULL else (np.concatenate(parts), spent)


def step_masses(shares: Array, thresholds: Array, gains: Array, weights: Array) -> Array:
    """P[cell, response, steps - 1] for `shares[cell, response]`, mixed over `gains[node, response]` on them.

    Read-only, since recent results are kept: a fit asks for the same ones whenever only a time parameter moves.
    """
    return _remembered(tuple(thresholds.tolist()), shares.tobytes(), gains.tobytes(), weights.tobytes())


@functools.lru_cache(maxsize=8)
def _remembered(thresholds: tuple[int, ...], shares: bytes, gains: bytes, weights: bytes) -> Array:
    tables = [np.frombuffer(table).reshape(-1, len(thresholds)) for table in (shares, gains)]
    result = _step_masses(tables[0], np.array(thresholds, np.int64), tables[1], np.frombuffer(weights))
    result.flags.writeable = False
    return result


def _step_masses(shares: Array, thresholds: Array, gains: Array, weights: Array) -> Array:
    cells, responses = shares.shape
    if thresholds.max() == 1:
        scaled = shares[:, None] * gains
        return (weights @ (scaled / scaled.sum(axis=2, keepdims=True)))[:, :, None]
    most_states, budget = _LIMITS_FOR_THREE if responses == 3 else _LIMITS
    if responses > 62:
        raise TooManyStatesError
    states, result = _States(thresholds, 2**11), np.zeros((cells, responses, 1))
    for start in range(0, cells * len(weights), WIDTH):
        cell, node = np.divmod(np.arange(start, min(start + WIDTH, cells * len(weights))), len(weights))
        lanes = np.resize(shares[cell] * gains[node], (WIDTH, responses))
        lanes /= lanes.sum(axis=1, keepdims=True)
        # Three counters can afford to keep a rare response accurate relative to its own probability.
        rarity = np.maximum((lanes**thresholds).min(axis=1), 1e-12) if responses == 3 else np.ones(WIDTH)
        job = (
            np.ascontiguousarray(lanes.T),
            1e-19 * rarity / thresholds.max() ** 2,
            budget * WIDTH // max(len(weights), WIDTH),
        )
        while (found := states.follow(*job)) is None:
            if states.capacity >= most_states:
                raise TooManyStatesError
            states = _States(thresholds, min(states.capacity * 8, most_states))
        mass = found[0].T[: len(cell)] * weights[node, None, None]
        if mass.shape[2] > result.shape[2]:
            result = np.pad(result, ((0, 0), (0, 0), (0, mass.shape[2] - result.shape[2])))
        np.add.at(result[:, :, : mass.shape[2]], cell, mass)
    return result
