"""Similarity in a weighted Minkowski space (Eqs. 1-3 of the chapter).

`space` is (metric, power), and similarity is exp(-sensitivity * distance^power). Coordinates arrive as
(points, dimensions). A leading axis on the parameters and the output runs over parameter sets.
"""

import numpy as np

from ebrw.kernels.simd.compile import inline, kernel
from ebrw.kernels.simd.lanes import WIDTH, Lanes, positions, repeat, sqrt, total, where
from ebrw.kernels.simd.maths import exp, log
from ebrw.kernels.simd.memory import gather, load, store

Array = np.ndarray


@inline
def _power(x: Lanes, exponent: float) -> Lanes:
    if exponent == 1:
        return x
    if exponent == 2:
        return x * x
    if exponent == 0.5:
        return sqrt(x)
    return where(x > 0.0, exp(exponent * log(x)), 0.0)


@inline
def _sums(metric: float, block: Array, exemplars: Array, first: int, weights: Array) -> tuple:
    """The weighted sums of Eq. 1 from a block of probes to four exemplars, which share its loads."""
    last = len(exemplars) - 1
    a, b, c, d = first, min(first + 1, last), min(first + 2, last), min(first + 3, last)
    to_a = to_b = to_c = to_d = repeat(0.0)
    for k in range(len(weights)):
        x, weight = load(block, k * WIDTH), weights[k]
        to_a += weight * _power(abs(x - exemplars[a, k]), metric)
        to_b += weight * _power(abs(x - exemplars[b, k]), metric)
        to_c += weight * _power(abs(x - exemplars[c, k]), metric)
        to_d += weight * _power(abs(x - exemplars[d, k]), metric)
    return to_a, to_b, to_c, to_d


@kernel
def summed(
    probes: Array,
    exemplars: Array,
    owner: Array,
    space: tuple,
    parameters: tuple,
    out: Array,
    start: int,
    stop: int,
) -> None:
    """Add each exemplar's activation to `out[set, owner[exemplar], start:stop]`, a probe to a lane.

    `parameters` is (sensitivity[set], weights[set, dimension], strength[set, exemplar]).
    """
    metric, power = space
    sensitivity, weights, strength = parameters
    dimensions = probes.shape[1]
    block = np.empty(dimensions * WIDTH)
    for at in range(start, stop, WIDTH):
        rows = probes[at : at + WIDTH]
        for k in range(dimensions):
            store(block, k * WIDTH, gather(rows, positions() * dimensions + k))
        for s in range(len(out)):
            for first in range(0, len(exemplars), 4):
                # Constant metrics compile to loops with no branch inside.
                if metric == 2:
                    sums = _sums(2.0, block, exemplars, first, weights[s])
                elif metric == 1:
                    sums = _sums(1.0, block, exemplars, first, weights[s])
                else:
                    sums = _sums(metric, block, exemplars, first, weights[s])
                for j in range(first, min(first + 4, len(exemplars))):
                    similarity = exp(-sensitivity[s] * _power(sums[j - first], power / metric))
                    row = out[s, owner[j]]
                    store(row, at, load(row, at) + strength[s, j] * similarity)


@kernel
def paired(points: Array, others: Array, pairs: Array, space: tuple, weights: Array, out: Array) -> None:
    """`out[set, i]`: distance^power from `points[pairs[0, i]]` to `others[pairs[1, i]]`, a dimension to a lane."""
    metric, power = space
    for s in range(len(out)):
        row = out[s]
        for i in range(len(row)):
            x, y, sums = points[pairs[0, i]], others[pairs[1, i]], repeat(0.0)
            whole = len(x) - len(x) % WIDTH
            for k in range(0, whole, WIDTH):
                sums += load(weights[s], k) * _power(abs(load(x, k) - load(y, k)), metric)
            row[i] = total(sums) if whole else 0.0
            for k in range(whole, len(x)):
                gap = abs(x[k] - y[k])
                row[i] += weights[s, k] * (gap if metric == 1 else gap * gap if metric == 2 else gap**metric)
        for i in range(0, len(row), WIDTH):
            store(row, i, _power(load(row, i), power / metric))
