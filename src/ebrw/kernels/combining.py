"""Combining the simulated times and responses of several processes into those of a trial."""

import numpy as np

from ebrw.kernels.simd.compile import kernel
from ebrw.kernels.simd.lanes import WIDTH, maximum, minimum, repeat, where
from ebrw.kernels.simd.memory import load, store
from ebrw.kernels.simd.random import gamma, per_trial, start_stream, uniform

Array = np.ndarray


@kernel
def race_rule(
    key: Array,
    start: int,
    n: int,
    delay: Array,
    shape: Array,
    rate: Array,
    answers: Array,
    retrieved: Array,
    rt: Array,
    response: Array,
    won: Array,
) -> None:
    """Race memory's times (`rt` plus each cell's `delay`) and `retrieved` responses against a gamma-timed rule.

    `answers[response, cell]` accumulates the probabilities of the rule's responses. `won` may be empty.
    """
    state = start_stream(key, start, 1)
    for at in range(0, len(rt), WIDTH):
        time, state = gamma(state, per_trial(shape, start + at, n))
        time /= per_trial(rate, start + at, n)
        u, state = uniform(state)
        answer = repeat(0.0)
        for r in range(len(answers) - 1):
            answer += where(u > per_trial(answers[r], start + at, n), 1.0, 0.0)
        first = time < load(rt, at) + per_trial(delay, start + at, n)
        store(rt, at, where(first, time, load(rt, at)))
        store(response, at, where(first, answer, load(retrieved, at)))
        if len(won):
            store(won, at, where(first, 1.0, 0.0))


@kernel
def conjoin(
    key: Array,
    start: int,
    serial: bool,
    exhaustive: bool,
    forward: float,
    times: Array,
    failed: Array,
    rt: Array,
    response: Array,
) -> None:
    """Respond 1 if any of `failed[walk, trial]`, else 0. Serial walks run in order with probability `forward`."""
    state = start_stream(key, start, 1)
    for at in range(0, len(rt), WIDTH):
        # The times until all are done; until the first failure in order, in reverse order, and side by side.
        whole = repeat(0.0)
        ahead = repeat(0.0)
        back = repeat(0.0)
        soonest = repeat(np.inf)
        refused = repeat(0.0)
        for walk in range(len(times)):
            time, no = load(times[walk], at), load(failed[walk], at) > 0.0
            whole = whole + time if serial else maximum(whole, time)
            ahead, back = where(refused > 0.0, ahead, whole), where(no, time, back + time)
            soonest, refused = where(no, minimum(soonest, time), soonest), where(no, 1.0, refused)
        if serial and not exhaustive:
            u, state = uniform(state)
            whole = where(u < forward, ahead, back)
        elif not exhaustive:
            whole = minimum(whole, soonest)
        store(rt, at, whole)
        store(response, at, refused)
