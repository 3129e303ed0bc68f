"""A walk or counters whose rates change as the dimensions of the stimulus are encoded.

A stage is the set of dimensions encoded so far, as the bits of a number. The lanes go through their stages
together, so that rates are looked up once per stage. In the last one they are constant, and steps need no timing.
`varying` is as in `engines`.
"""

import numpy as np

from ebrw.kernels.simd.compile import inline, kernel
from ebrw.kernels.simd.lanes import WIDTH, Lanes, anywhere, floor, maximum, minimum, positions, repeat, where
from ebrw.kernels.simd.maths import exp, log
from ebrw.kernels.simd.memory import gather, load, store
from ebrw.kernels.simd.random import State, choose, gamma, normal, start_stream, uniform

Array = np.ndarray
Tally = tuple[Lanes, Lanes, Lanes]  # the leading response, its count, and the runner-up's


@inline
def _enter_stage(rates: Array, row: Lanes, gains: Array, edges: Array) -> Lanes:
    """Fill `edges` with the cumulative shares of the responses, and return the mean time of a race."""
    responses = rates.shape[2]
    plain, running = repeat(0.0), repeat(0.0)
    for r in range(responses):
        rate = gather(rates, row * responses + r)
        plain += rate
        running += rate * load(gains, r * WIDTH)
        store(edges, r * WIDTH, running)
    for r in range(responses - 1):
        store(edges, r * WIDTH, load(edges, r * WIDTH) / running)
    store(edges, (responses - 1) * WIDTH, repeat(1.0))
    return 1.0 / plain


@inline
def _step(u: Lanes, moving: Lanes, tally: Tally, edges: Array, counts: Array, needed: Array) -> tuple[Tally, Lanes]:
    """Count a retrieval in the `moving` lanes. Also returns the lanes that have not reached a threshold."""
    leader, top, second = tally
    if len(edges) == 2 * WIDTH:  # a walk, whose position is kept in `top`
        top = where(moving, top + where(u < load(edges, 0), 1.0, -1.0), top)
        return (where(top > 0.0, 0.0, 1.0), top, second), (top < load(needed, 0)) & (-top < load(needed, WIDTH))
    goal, below = repeat(1.0), repeat(0.0)
    for at in range(0, len(edges), WIDTH):
        edge = load(edges, at)
        count = load(counts, at) + where(moving & (u >= below) & (u < edge), 1.0, 0.0)
        store(counts, at, count)
        if at == 0:
            leader, top, second, goal = repeat(0.0), count, repeat(0.0), load(needed, 0)
        else:
            leader = where(count > top, at // WIDTH, leader)
            goal = where(count > top, load(needed, at), goal)
            top, second = maximum(top, count), maximum(second, minimum(top, count))
        below = edge
    return (leader, top, second), top - second < goal


@inline
def _take_earliest(arrivals: Array) -> tuple[Lanes, Lanes]:
    """Remove the next dimension to be encoded, and return its time and its bit."""
    time, bit = repeat(np.inf), repeat(0.0)
    for at in range(len(arrivals) // WIDTH):
        arrival = load(arrivals, at * WIDTH)
        time, bit = minimum(arrival, time), where(arrival < time, 1 << at, bit)
    for at in range(len(arrivals) // WIDTH):
        store(arrivals, at * WIDTH, where(bit == 1 << at, np.inf, load(arrivals, at * WIDTH)))
    return time, bit


@inline
def _draw_arrivals(state: State, encoding: Array, arrivals: Array) -> State:
    for at in range(len(encoding)):
        u, state = uniform(state)
        store(arrivals, at * WIDTH, log(u) * -encoding[at])
    return state


@kernel
def encode_and_walk(
    key: Array,
    start: int,
    n: int,
    rates: Array,
    encoding: Array,
    step_time: float,
    varying: tuple,
    rt: Array,
    response: Array,
) -> None:
    """`rates[cell, stage, response]` are per second and begin at the block's first cell; times are in seconds."""
    drift, thresholds, mixture = varying
    state = start_stream(key, start, 0)
    _, stages, responses = rates.shape
    size = responses * WIDTH
    edges, counts, needed, gains = np.empty(size), np.empty(size), np.empty(size), np.ones(size)
    arrivals = np.empty(len(encoding) * WIDTH)
    for at in range(0, len(rt), WIDTH):
        row = floor((positions() + (start % n + at + 0.5)) / n) * stages
        which, state = choose(mixture, state)
        for r in range(responses):
            store(counts, r * WIDTH, repeat(0.0))
            if at == 0 or len(mixture) > 1:
                store(needed, r * WIDTH, gather(thresholds, which * responses + r))
            if drift > 0:
                noise, state = normal(state)
                store(gains, r * WIDTH, exp(drift * noise))
        state = _draw_arrivals(state, encoding, arrivals)
        time = repeat(0.0)
        tally = (repeat(0.0), repeat(0.0), repeat(0.0))
        going = positions() < len(rt) - at
        for _ in range(len(encoding)):
            end, bit = _take_earliest(arrivals)
            race_time, racing = _enter_stage(rates, row, gains, edges), going & (time < end)
            while anywhere(racing):
                wait, state = uniform(state)
                u, state = uniform(state)
                finish = time - log(wait) * race_time
                # A race has no memory, so one that outlasts the stage starts afresh at the new rates.
                moving = racing & (finish < end)
                time = where(moving, finish + step_time, where(racing, end, time))
                tally, undecided = _step(u, moving, tally, edges, counts, needed)
                going &= undecided
                racing = going & (time < end)
            row += bit
        race_time, steps = _enter_stage(rates, row, gains, edges), repeat(0.0)
        while anywhere(going):
            u, state = uniform(state)
            steps = where(going, steps + 1.0, steps)
            tally, undecided = _step(u, going, tally, edges, counts, needed)
            going &= undecided
        races, state = gamma(state, maximum(steps, 1.0))
        store(rt, at, where(steps > 0.0, time + steps * step_time + races * race_time, time))
        store(response, at, tally[0])
