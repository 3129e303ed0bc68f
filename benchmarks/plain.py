"""What a researcher would write without the package: direct NumPy, SciPy and Numba versions of its jobs."""

import numba
import numpy as np
import pandas as pd
from scipy import optimize, special
from scipy.spatial.distance import cdist

RNG = np.random.default_rng(0)
STEP, RESIDUAL = 0.01, 0.3


def summed_similarity(probes, exemplars, category, sensitivity=2.0, metric="euclidean"):
    """[probe, category], in blocks that fit in the cache."""
    member, size = np.eye(category.max() + 1)[category], max(2**19 // len(exemplars), 1)
    scale = sensitivity / exemplars.shape[1] ** (0.5 if metric == "euclidean" else 1)
    blocks = (cdist(probes[at : at + size], exemplars, metric) for at in range(0, len(probes), size))
    return np.vstack([np.exp(-scale * block) @ member for block in blocks])


def summed_by_products(probes, exemplars, category, sensitivity=2.0):
    """The same through a matrix product, which is the quick way in many dimensions."""
    squares = (probes**2).sum(axis=1)[:, None] + (exemplars**2).sum(axis=1) - 2 * probes @ exemplars.T
    return np.exp(-sensitivity * np.sqrt(np.maximum(squares, 0) / probes.shape[1])) @ np.eye(2)[category]


@np.errstate(invalid="ignore")  # near p = 1/2 they give 0/0 or a negative variance
def walk_table(rates, threshold):
    """The printed formulas for equal thresholds, as a table."""
    total = rates.sum(axis=1)
    p, q = rates.T / total
    first = 1 / (1 + (q / p) ** threshold)
    steps = threshold * (2 * first - 1) / (p - q)
    variance = (4 * p * q * steps - 4 * threshold**2 * first * (1 - first)) / (p - q) ** 2
    mean = RESIDUAL + steps * (STEP + 1 / total)
    sd = np.sqrt(variance * (STEP + 1 / total) ** 2 + steps / total**2)
    return pd.DataFrame(
        {
            "probe": np.arange(len(p)).repeat(2),
            "response": np.tile([0, 1], len(p)),
            "probability": np.column_stack([first, 1 - first]).ravel(),
            "mean_rt": mean.repeat(2),
            "sd_rt": sd.repeat(2),
        }
    )


@numba.njit
def count_steps(up, threshold):
    steps, response = np.empty(len(up)), np.empty(len(up), np.int16)
    for trial in range(len(up)):
        position = count = 0
        while abs(position) < threshold:
            position += 1 if np.random.random() < up[trial] else -1  # noqa: NPY002
            count += 1
        steps[trial], response[trial] = count, position < 0
    return steps, response


def walk_trials(up, total, threshold):
    steps, response = count_steps(up, threshold)
    return RESIDUAL + STEP * steps + RNG.standard_gamma(steps) / total, response


@numba.njit
def race_trials(rates, sign, threshold, n):
    rt, response = np.empty(n), np.empty(n, np.int16)
    for trial in range(n):
        position, time = 0, RESIDUAL
        while abs(position) < threshold:
            best, winner = np.inf, 0
            for racer in range(len(rates)):
                finish = np.random.exponential(1 / rates[racer])  # noqa: NPY002
                if finish < best:
                    best, winner = finish, racer
            position += sign[winner]
            time += STEP + best
        rt[trial], response[trial] = time, position < 0
    return rt, response


@numba.njit
def counter_trials(rates, threshold, n):
    rt, response, edges = np.empty(n), np.empty(n, np.int16), np.cumsum(rates) / rates.sum()
    counts = np.empty(len(rates), np.int64)
    for trial in range(n):
        counts[:], steps, lead = 0, 0, 0
        while lead < threshold:
            winner = np.searchsorted(edges, np.random.random())  # noqa: NPY002
            counts[winner] += 1
            steps, rival = steps + 1, 0
            for other in range(len(rates)):
                if other != winner:
                    rival = max(rival, counts[other])
            lead = counts[winner] - rival
        rt[trial] = RESIDUAL + STEP * steps + np.random.gamma(steps, 1 / rates.sum())  # noqa: NPY002
        response[trial] = winner
    return rt, response


def first_passages(p, threshold):
    """The steps on which the upper threshold can be reached, and their probabilities, to a remainder of 1e-10."""
    state, mass = np.eye(2 * threshold - 1)[threshold - 1], []
    while state.sum() > 1e-10:
        mass.append(p * state[-1])
        state = p * np.append(0, state[:-1]) + (1 - p) * np.append(state[1:], 0)
    return np.flatnonzero(mass) + 1, np.compress(mass, mass)


def walk_pdf(rt, a, b, threshold):
    steps, mass = first_passages(a / (a + b), threshold)
    y = np.maximum((a + b) * (rt[:, None] - RESIDUAL - STEP * steps), 1e-300)
    return (a + b) * np.exp((steps - 1) * np.log(y) - y - special.gammaln(steps)) @ mass


def walk_cdf(rt, a, b, threshold, table=None):
    steps, mass = table or first_passages(a / (a + b), threshold)
    return (
        special.gammainc(steps, np.maximum((a + b) * (np.atleast_1d(rt)[:, None] - RESIDUAL - STEP * steps), 0)) @ mass
    )


def walk_quantiles(shares, a, b, threshold):
    table = first_passages(a / (a + b), threshold)
    return [
        optimize.brentq(lambda t, q=q: walk_cdf(t, a, b, threshold, table)[0] - q * table[1].sum(), 0, 1e3)
        for q in shares
    ]


def familiarity(lists, probes):
    """[list, response]: power-law strengths against a criterion."""
    strength = np.arange(1.0, 100) ** -0.8
    sums = [
        sum(m * (1 if item == probe else 0.1) for m, item in zip(strength, items[::-1], strict=False))
        for items, probe in zip(lists, probes, strict=True)
    ]
    return np.column_stack([sums, np.full(len(sums), 0.6)])


def practice(stimuli, category, sequence):
    """[trial, category]: summed similarity to the earlier trials, plus a background."""
    similarity = np.exp(-2 * cdist(stimuli, stimuli) / np.sqrt(stimuli.shape[1]))
    shown = np.eye(len(stimuli))[sequence]
    return ((shown.cumsum(axis=0) - shown) * similarity[sequence]) @ np.eye(2)[category] + 0.1
