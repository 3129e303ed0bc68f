"""The generator against NumPy's, and its draws against their distributions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from ebrw.decision.draws import stream_key
from ebrw.kernels import engines
from ebrw.kernels.simd import random
from ebrw.kernels.simd.compile import kernel
from ebrw.kernels.simd.lanes import WIDTH, repeat
from ebrw.kernels.simd.memory import load, store

UNIFORM, NORMAL, GAMMA = range(3)
LEVEL, DRAWS = 1e-4, 2**19


@kernel
def _fill_bits(words, counter, out):
    state = load(words, 0), load(words, WIDTH), load(words, 2 * WIDTH), counter
    for at in range(0, out.size, WIDTH):
        bits, state = random.next_bits(state)
        store(out, at, bits)


@kernel
def _fill(which, key, start, stream, shape, out):
    state = random.start_stream(key, start, stream)
    for at in range(0, len(out), WIDTH):
        if which == UNIFORM:
            x, state = random.uniform(state)
        elif which == NORMAL:
            x, state = random.normal(state)
        else:
            x, state = random.gamma(state, repeat(shape))
        store(out, at, x)


def draw(which, shape=1.0, seed=0, start=0, stream=0, count=DRAWS):
    _fill(which, stream_key(seed), start, stream, float(shape), out := np.empty(count))
    return out


def agreement(x, distribution):
    """The p-value of a chi-squared test whose bins reach far into both tails."""
    shares = np.concatenate([[0, 1e-4, 1e-3], np.linspace(0.01, 0.99, 25), [0.999, 0.9999, 1]])
    return stats.chisquare(np.histogram(x, distribution.ppf(shares))[0], len(x) * np.diff(shares)).pvalue


def test_each_lane_is_numpys_sfc64():
    generators = [np.random.SFC64(seed) for seed in range(WIDTH)]
    words = np.array([g.state["state"]["state"] for g in generators]).T.copy()
    out = np.empty((1000, WIDTH), np.uint64)
    _fill_bits(words, int(words[3, 0]), out)
    assert_array_equal(out.T, [generator.random_raw(1000) for generator in generators])


@pytest.mark.parametrize(
    ("which", "shape", "right", "wrong"),
    [
        (UNIFORM, 1, stats.uniform(), stats.beta(1.02, 1)),
        (NORMAL, 1, stats.norm(), stats.norm(0, 1.01)),
        *((GAMMA, n, stats.gamma(n), stats.gamma(n + 0.02 * n**0.5)) for n in (1, 2, 5, 100, 10**6)),
    ],
)
def test_draws_follow_their_distribution(which, shape, right, wrong):
    x = draw(which, shape)
    assert agreement(x, wrong) < LEVEL < agreement(x, right)


def test_lanes_blocks_streams_and_seeds_are_uncorrelated():
    changes = {}, {"seed": 1}, {"start": 1}, {"start": 2**16}, {"stream": 1}
    series = np.hstack([draw(UNIFORM, count=4096 * WIDTH, **change).reshape(-1, WIDTH) for change in changes])
    correlations = np.corrcoef(series.T)[np.triu_indices(series.shape[1], 1)]
    assert np.abs(correlations).max() * 4096**0.5 < stats.norm.isf(LEVEL / 2 / len(correlations))


def test_alias_tables_hold_and_draw_their_probabilities():
    chances = np.random.default_rng(1).dirichlet(np.ones(60)) * (np.arange(60) % 7 > 0)
    chances /= chances.sum()
    engines.alias_tables(table := chances[None].copy())
    stay, alias = np.modf(table[0])
    assert_allclose((stay + np.bincount(alias.astype(int), 1 - stay, 60)) / 60, chances, rtol=0, atol=1e-14)
    steps, response = np.empty(DRAWS), np.empty(DRAWS, np.int16)
    engines.direct_steps(stream_key(2), 0, DRAWS, table, 5, 3, steps, response)
    counts, possible = np.bincount((steps.astype(int) - 5) * 3 + response, minlength=60), chances > 0
    assert not counts[~possible].any()
    right, wrong = (
        stats.chisquare(counts[possible], p * DRAWS / p.sum()).pvalue
        for p in (chances[possible], chances[possible] ** 1.03)
    )
    assert wrong < LEVEL < right
