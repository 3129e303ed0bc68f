"""Turning simulated steps into response times, and counting up simulated trials.

Here and in every sampling kernel, `rt` and `response` are the block of trials that begins at `start`, and
trial i belongs to cell i // n.
"""

import numpy as np

from ebrw.kernels.simd.compile import kernel
from ebrw.kernels.simd.lanes import WIDTH, anywhere, where
from ebrw.kernels.simd.maths import exp, log
from ebrw.kernels.simd.memory import load, store
from ebrw.kernels.simd.random import gamma, normal, per_trial, start_stream, uniform

Array = np.ndarray


@kernel
def time_steps(key: Array, start: int, n: int, race_time: Array, step_time: float, rt: Array) -> None:
    """Replace the step counts in `rt` by their durations: `race_time` is each cell's mean winning time."""
    state = start_stream(key, start, 13)
    for at in range(0, len(rt), WIDTH):
        steps = load(rt, at)
        if anywhere(steps > 1.0):
            races, state = gamma(state, where(steps > 0.0, steps, 1.0))
        else:
            races, state = uniform(state)
            races = -log(races)
        store(rt, at, steps * step_time + races * per_trial(race_time, start + at, n))


@kernel
def time_moments(steps: Array, total_rate: Array, step_time: float, time_scale: float, out: Array) -> None:
    """`out[:, response, cell]`: the mean and variance of decision time, from those of the steps, `steps[1:]`."""
    for r in range(out.shape[1]):
        for cell in range(out.shape[2]):
            mean, race = steps[1, r, cell], time_scale / total_rate[cell]
            step = step_time * time_scale + race
            out[0, r, cell], out[1, r, cell] = mean * step, mean * race * race + steps[2, r, cell] * step * step


@kernel
def add_residual(key: Array, start: int, lognormal: bool, location: float, scale: float, rt: Array) -> None:
    state = start_stream(key, start, 14)
    for at in range(0, len(rt), WIDTH):
        if lognormal:
            noise, state = normal(state)
            residual = exp(location + scale * noise)
        else:
            noise, state = uniform(state)
            residual = location + scale * noise
        store(rt, at, load(rt, at) + residual)


@kernel
def interrupt(
    key: Array,
    start: int,
    share: float,
    span: float,
    responses: int,
    deadline: float,
    rt: Array,
    response: Array,
) -> None:
    """Replace a share of trials by guesses at uniform times, then cut all off at the deadline."""
    state = start_stream(key, start, 15)
    guesses = np.empty(WIDTH)
    for at in range(0, len(rt) if share > 0 else 0, WIDTH):
        u, state = uniform(state)
        time, state = uniform(state)
        store(rt, at, where(u < share, time * span, load(rt, at)))
        store(guesses, 0, u)
        for i in range(min(WIDTH, len(rt) - at)):
            if guesses[i] < share:
                response[at + i] = min(int(guesses[i] / share * responses), responses - 1)
    for i in range(len(rt) if deadline < np.inf else 0):
        response[i] = -1 if rt[i] > deadline else response[i]
        rt[i] = min(rt[i], deadline)


@kernel
def tally(start: int, n: int, rt: Array, response: Array, top: float, sums: Array, counts: Array) -> None:
    """Add to `sums[cell, response]` (count, RT, squared RT) and `counts[cell, response, bin]`.

    Cells count from the block's first. Bins divide 0 to `top` evenly, and the last holds all later RTs.
    """
    bins = counts.shape[2] - 1
    per_second = bins / top
    for cell in range(len(sums)):
        begin = (start // n + cell) * n - start
        for i in range(max(begin, 0), min(begin + n, len(rt))):
            time, r = rt[i], response[i]
            sums[cell, r, 0] += 1
            sums[cell, r, 1] += time
            sums[cell, r, 2] += time * time
            counts[cell, r, int(min(time * per_second, bins))] += 1
