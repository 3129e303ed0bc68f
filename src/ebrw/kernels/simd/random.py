"""Random numbers on lanes: an SFC64 generator per lane. Each function returns its draw and the next state."""

from typing import Any

import numpy as np

from ebrw.kernels.simd.compile import inline
from ebrw.kernels.simd.lanes import (
    WIDTH,
    Lanes,
    anywhere,
    as_bits,
    as_floats,
    lane,
    minimum,
    positions,
    repeat,
    sqrt,
    where,
)
from ebrw.kernels.simd.maths import log, sine_of_turns
from ebrw.kernels.simd.memory import gather, load

State = tuple[Lanes, Lanes, Lanes, Any]
Draw = tuple[Lanes, State]
_ONE = int(np.float64(1).view(np.int64))
_SPLITMIX = tuple(np.uint64(x) for x in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB))


@inline
def next_bits(state: State) -> Draw:
    a, b, c, counter = state
    bits = a + b + counter
    return bits, (b ^ (b >> 11), c + (c << 3), ((c << 24) | (c >> 40)) + bits, counter + 1)


@inline
def _mix(x: Lanes) -> Lanes:
    x = (x ^ (x >> 30)) * _SPLITMIX[1]
    x = (x ^ (x >> 27)) * _SPLITMIX[2]
    return x ^ (x >> 31)


@inline
def start_stream(key: np.ndarray, start: int, stream: int) -> State:
    """The generators for the block that begins at trial `start`, from three uint64 words of `key`.

    Kernels that work on the same block take different values of `stream`, below 16.
    """
    name = as_bits(positions() + (start * 16 + stream) * WIDTH) * _SPLITMIX[0]
    state = _mix(_mix(name) + key[0]), _mix(_mix(name) + key[1]), _mix(_mix(name) + key[2]), 1
    for _ in range(12):
        _, state = next_bits(state)
    return state


@inline
def uniform(state: State) -> Draw:
    """Strictly between 0 and 1."""
    bits, state = next_bits(state)
    return as_floats((bits >> 12) | _ONE) - (1 - 2.0**-53), state


@inline
def normal(state: State) -> Draw:
    """By Box and Muller's method."""
    radius, state = uniform(state)
    angle, state = uniform(state)
    return sqrt(-2.0 * log(radius)) * sine_of_turns(0.5 * angle - 0.25), state


@inline
def gamma(state: State, shape: Lanes) -> Draw:
    """By Marsaglia and Tsang's method, for shapes of at least 1."""
    d = shape - 1 / 3
    c = 1.0 / sqrt(9.0 * d)
    result = repeat(-1.0)
    while True:
        x, state = normal(state)
        u, state = uniform(state)
        root = 1.0 + c * x
        cube = root * root * root
        # A Taylor bound on the log acceptance ratio, tight enough that all lanes usually pass without a log.
        accept = x * x * x * x < 108.0 * d * minimum(root, 1.0) * (1.0 - u)
        if anywhere(~accept):
            accept = (root > 0.0) & (log(u) < 0.5 * x * x + d * (1.0 - cube + log(cube)))
        result = where(accept & (result < 0.0), d * cube, result)
        if not anywhere(result < 0.0):
            return result, state


@inline
def per_trial(values: np.ndarray, trial: int, n: int) -> Lanes:
    """Each lane's value, from `trial` on, where every cell of `values` serves `n` trials in a row."""
    if n == 1:
        return load(values, trial)
    cell = np.int64(np.uint64(trial) // np.uint64(n))
    into = trial - cell * n
    if into + WIDTH <= n:
        return repeat(values.flat[cell])
    return gather(values, (positions() + (into + 0.5)) / n + cell)


@inline
def choose(cumulative: np.ndarray, state: State) -> Draw:
    """An index drawn by its cumulative probabilities; a single choice uses no random number."""
    index = repeat(0.0)
    if len(cumulative) > 1:
        u, state = uniform(state)
        for at in range(len(cumulative) - 1):
            index += where(u > cumulative[at], 1.0, 0.0)
    return index, state


@inline
def first(draw: Draw) -> tuple[float, State]:
    """One number of a draw."""
    return lane(draw[0], 0), draw[1]
