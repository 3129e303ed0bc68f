"""P(steps, response) for counters with a relative threshold, by dynamic programming.

A state is how far each counter trails the leader, packed into one integer. There are infinitely many, so
states are found as probability reaches them, and dropped when theirs is negligible. Each lane is one set of
step probabilities.
"""

import numpy as np

from ebrw.kernels.simd.compile import inline, kernel
from ebrw.kernels.simd.lanes import WIDTH, anywhere, repeat
from ebrw.kernels.simd.memory import load, store

Array = np.ndarray
FINISHED, PAUSED, FULL = range(3)
UNKNOWN = -(2**30)  # a move not worked out yet; a move that ends in response r is -1 - r


@inline
def _after(code: int, winner: int, thresholds: Array) -> int:
    """The state after a step, -1 - winner if that decides the trial, or UNKNOWN if it cannot be packed."""
    bits = 62 // len(thresholds)
    mask = (1 << bits) - 1
    if (code >> (bits * winner)) & mask:
        return code - (1 << (bits * winner))
    lead, last, moved = mask + 1, 0, code
    for r in range(len(thresholds)):
        if r != winner:
            behind = ((code >> (bits * r)) & mask) + 1
            lead, last, moved = min(lead, behind), max(last, behind), moved + (1 << (bits * r))
    return -1 - winner if lead >= thresholds[winner] else UNKNOWN if last > mask else moved


@inline
def _number(code: int, codes: Array, slots: Array, found: Array) -> int:
    """The state's number, in an open hash table whose empty slots hold -1, or UNKNOWN if there is no room."""
    slot = ((code * 0x2545F4914F6CDD1D) >> 32) & (len(slots) - 1)
    while slots[slot] >= 0 and codes[slots[slot]] != code:
        slot = (slot + 1) & (len(slots) - 1)
    if slots[slot] < 0:
        if found[0] == len(codes):
            return UNKNOWN
        slots[slot], codes[found[0]] = found[0], code
        found[0] += 1
    return slots[slot]


@kernel
def advance(
    thresholds: Array, shares: Array, negligible: Array, graph: tuple, front: tuple, budget: int, out: Array
) -> tuple:
    """Take steps, writing `out[step, response, lane]`, until done, out of budget or rows, or out of states.

    `graph` is (codes, slots, moves, found). `front` is (mass, members, size, listed, lost): the first three
    have a row for this step and one for the next, swapped after each. Returns the status, the steps taken
    and the work done.
    """
    codes, slots, moves, found = graph
    mass, members, size, listed, lost = front
    floor, work = load(negligible, 0), 0
    for step in range(len(out)):
        now = size[2]
        later = 1 - now
        if size[now] == 0 or work > budget:
            return FINISHED if size[now] == 0 else PAUSED, step, work
        here, there, ended = mass[now], mass[later], out[step]
        size[later] = 0
        for member in range(size[now]):
            listed[members[now, member]] = False
        for member in range(size[now]):
            state = members[now, member]
            held = load(here, state * WIDTH)
            if not anywhere(held > floor):
                store(lost, 0, load(lost, 0) + held)
                continue
            for r in range(len(thresholds)):
                move = moves[state, r]
                if move == UNKNOWN:
                    move = _after(codes[state], r, thresholds)
                    move = moves[state, r] = _number(move, codes, slots, found) if move >= 0 else move
                    if move == UNKNOWN:
                        return FULL, step, work
                flow = held * load(shares, r * WIDTH)
                if move < 0:
                    store(ended, r * WIDTH, load(ended, r * WIDTH) + flow)
                    continue
                store(there, move * WIDTH, flow + (load(there, move * WIDTH) if listed[move] else repeat(0.0)))
                if not listed[move]:
                    listed[move], members[later, size[later]] = True, move
                    size[later] += 1
        work += size[now] * len(thresholds)
        size[2] = later
    return PAUSED, len(out), work
