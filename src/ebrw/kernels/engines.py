"""The three ways to simulate a walk or counters: `race`, `steps` and `direct`.

`varying` is (drift, thresholds, mixture), what is drawn anew on each trial. `drift` is the SD of the noise on each
log rate. `thresholds[k]` holds a threshold per response, and applies with the probability accumulated in
`mixture[k]`. The `steps` and `direct` kernels leave step counts in `rt`.
"""

import numpy as np

from ebrw.kernels.simd.compile import inline, kernel
from ebrw.kernels.simd.lanes import WIDTH, Lanes, anywhere, floor, maximum, minimum, positions, repeat, where
from ebrw.kernels.simd.maths import exp, log
from ebrw.kernels.simd.memory import gather, load, store
from ebrw.kernels.simd.random import State, choose, first, normal, per_trial, start_stream, uniform

Array = np.ndarray


@kernel
def walk_steps(key: Array, start: int, n: int, up: Array, varying: tuple, rt: Array, response: Array) -> None:
    """`up` is each cell's probability of a step towards response 0."""
    drift, thresholds, mixture = varying
    state = start_stream(key, start, 0)
    for at in range(0, len(rt), WIDTH):
        p = per_trial(up, start + at, n)
        if drift > 0:
            noise, state = normal(state)
            p = p / (p + (1.0 - p) * exp(noise * (drift * 2**0.5)))
        if len(mixture) > 1:
            which, state = choose(mixture, state)
            upper, lower = gather(thresholds, 2.0 * which), -gather(thresholds, 2.0 * which + 1.0)
        else:
            upper, lower = repeat(thresholds[0, 0]), repeat(-thresholds[0, 1])
        position, steps = repeat(0.0), repeat(0.0)
        going = positions() < len(rt) - at
        while anywhere(going):
            u, state = uniform(state)
            position = where(going, position + where(u < p, 1.0, -1.0), position)
            steps = where(going, steps + 1.0, steps)
            going &= (position < upper) & (position > lower)
        store(rt, at, steps)
        store(response, at, where(position > 0.0, 0.0, 1.0))


@inline
def _cumulative_shares(state: State, shares: Array, trial: int, n: int, drift: float, out: Array) -> State:
    running = repeat(0.0)
    for r in range(len(shares)):
        share = per_trial(shares[r], trial, n)
        if drift > 0:
            noise, state = normal(state)
            share *= exp(drift * noise)
        running += share
        store(out, r * WIDTH, running)
    for r in range(len(shares)):
        store(out, r * WIDTH, load(out, r * WIDTH) / running)
    return state


@kernel
def counter_steps(key: Array, start: int, n: int, shares: Array, varying: tuple, rt: Array, response: Array) -> None:
    """`shares[response, cell]` is the probability that a step adds to that counter."""
    drift, thresholds, mixture = varying
    state = start_stream(key, start, 0)
    responses = len(shares)
    edges = np.empty(responses * WIDTH)
    counts = np.empty(responses * WIDTH)
    equal = np.ptp(thresholds) == 0
    for at in range(0, len(rt), WIDTH):
        state = _cumulative_shares(state, shares, start + at, n, drift, edges)
        which, state = choose(mixture, state)
        for r in range(responses):
            store(counts, r * WIDTH, repeat(0.0))
        steps, leader, top, second = repeat(0.0), repeat(0.0), repeat(0.0), repeat(0.0)
        going = positions() < len(rt) - at
        while anywhere(going):
            u, state = uniform(state)
            winner, count, open_ = repeat(0.0), repeat(0.0), going
            for r in range(responses):
                later = u >= load(edges, r * WIDTH)
                hit, open_, held = open_ & ~later, open_ & later, load(counts, r * WIDTH)
                winner, count = where(hit, r, winner), where(hit, held + 1.0, count)
                store(counts, r * WIDTH, where(hit, count, held))
            threshold = repeat(thresholds[0, 0]) if equal else gather(thresholds, which * responses + winner)
            second = where(winner == leader, second, maximum(second, minimum(count, top)))
            leader, top = where(count > top, winner, leader), maximum(count, top)
            steps = where(going, steps + 1.0, steps)
            going &= count - second < threshold
        store(rt, at, steps)
        store(response, at, leader)


@kernel
def alias_tables(mass: Array) -> None:
    """Turn each row of probabilities, in place, into Walker's table: a slot's alias plus its chance to stay."""
    size = mass.shape[1]
    small, large = np.empty(size, np.int64), np.empty(size, np.int64)
    for row in mass:
        scale, smalls, larges = size / row.sum(), 0, 0
        for i in range(size):
            row[i] *= scale
            if row[i] < 1:
                small[smalls], smalls = i, smalls + 1
            else:
                large[larges], larges = i, larges + 1
        while smalls and larges:
            low, high = small[smalls - 1], large[larges - 1]
            row[high] -= 1 - row[low]
            row[low] = min(high + row[low], np.nextafter(high + 1.0, 0.0))
            if row[high] < 1:
                small[smalls - 1], larges = high, larges - 1
            else:
                smalls -= 1
        for i in range(smalls + larges):  # full but for rounding, so each is its own alias
            slot = small[i] if i < smalls else large[i - smalls]
            row[slot] = slot


@kernel
def direct_steps(
    key: Array, start: int, n: int, alias: Array, fewest: int, responses: int, rt: Array, response: Array
) -> None:
    """Slot (steps - fewest) * responses + response of a cell's alias table stands for that outcome."""
    state = start_stream(key, start, 0)
    size = alias.shape[1]
    for cell in range(start // n, (start + len(rt) - 1) // n + 1):
        table = alias[cell]
        for at in range(max(cell * n - start, 0), min((cell + 1) * n - start, len(rt)), WIDTH):
            u, state = uniform(state)
            slot = floor(u * size)
            entry = gather(table, slot)
            other = floor(entry)
            outcome = where(u * size - slot < entry - other, slot, other)
            steps = floor((outcome + 0.5) * (1 / responses))
            store(rt, at, steps + fewest)
            store(response, at, outcome - steps * responses)


@inline
def _run_races(state: State, mean_times: Array) -> tuple[Lanes, Lanes, State]:
    """A race in each lane: every racer draws an exponential time. Returns the winners and their times."""
    best, winner = repeat(-np.inf), repeat(0.0)
    for racer in range(len(mean_times)):
        u, state = uniform(state)
        minus_time = log(u) * mean_times[racer]
        winner, best = where(minus_time > best, racer, winner), maximum(minus_time, best)
    return winner, -best, state


@inline
def _drift_racers(state: State, rates: Array, owner: Array, drift: float, gains: Array, out: Array) -> State:
    for at in range(0, len(gains), WIDTH):
        noise, state = normal(state)
        store(gains, at, exp(drift * noise))
    before = after = 0.0
    for racer in range(len(rates)):
        before += rates[racer]
        after += rates[racer] * gains[owner[racer]]
    for racer in range(len(rates)):
        out[racer] = after / (before * rates[racer] * gains[owner[racer]])
    return state


@kernel
def race(
    key: Array,
    start: int,
    n: int,
    rates: Array,
    owner: Array,
    step_time: float,
    varying: tuple,
    rt: Array,
    response: Array,
    trace: Array,
) -> int:
    """Race `rates[cell, racer]`, each racer counting for response `owner[racer]`; `rt` gets decision times.

    `rates` begins at the block's first cell. Races are independent, so they run a vector at a time and trials use
    them up in turn. As far as it has room, `trace` gets a row per step: trial, winner, time, and every counter.
    Returns the number of steps.
    """
    drift, thresholds, mixture = varying
    state = start_stream(key, start, 0)
    responses = thresholds.shape[1]
    mean_times, gains, counts = np.empty(len(owner)), np.empty(responses), np.empty(responses, np.int64)
    winners, times = np.empty(WIDTH, np.int64), np.empty(WIDTH)
    cell, used, steps = -1, WIDTH, 0
    for trial in range(len(rt)):
        if start + trial >= (cell + 1) * n:
            cell, used = (start + trial) // n, WIDTH
            for racer in range(len(owner)):
                mean_times[racer] = 1 / rates[cell - start // n, racer]
        if drift > 0:
            state, used = (_drift_racers(state, rates[cell - start // n], owner, drift, gains, mean_times), WIDTH)
        which, state = first(choose(mixture, state))
        for r in range(responses):
            counts[r] = 0
        time, leader, top, second = 0.0, 0, 0, 0
        while top - second < thresholds[int(which), leader]:
            if used == WIDTH:
                won, took, state = _run_races(state, mean_times)
                store(winners, 0, won)
                store(times, 0, took + step_time)
                used = 0
            r = owner[winners[used]]
            # With two counters, `top` and `second` are both, and need not wait for memory.
            count = counts[r] = (counts[r] if responses > 2 else top if r == leader else second) + 1
            second = max(second, min(count, top) * (r != leader))
            leader, top = (r if count > top else leader), max(count, top)
            time += times[used]
            if steps < len(trace):
                trace[steps, 0], trace[steps, 1], trace[steps, 2] = start + trial, winners[used], time
                for r in range(responses):
                    trace[steps, 3 + r] = counts[r]
            used, steps = used + 1, steps + 1
        rt[trial], response[trial] = time, leader
    return steps
