"""Slow references for the walk and the counters. They share no code and no method with the package."""

import functools
import math
from collections import defaultdict

import mpmath
import numpy as np
from scipy import special, stats

mp = mpmath.mp.clone()
mp.dps = 50


def precise_moments(rate, other_rate, near, far):
    """log P(near is reached first), and the mean and variance of the steps given that."""
    p, q = (mp.mpf(x) / (mp.mpf(rate) + other_rate) for x in (rate, other_rate))

    def cumulants(s):
        minors = [0, 1]  # of the tridiagonal system that the generating function solves
        while len(minors) <= near + far:
            minors.append(minors[-1] - p * q * mp.exp(2 * s) * minors[-2])
        return near * (mp.log(p) + s) + mp.log(minors[far] / minors[near + far])

    return [float(value) for value in mp.diffs(cumulants, 0, 2)]


@functools.cache
def path_counts(near, far, most):
    """How many paths first reach +near, before -far, on each step: whole numbers, counted one step at a time."""
    paths, counts = np.zeros(near + far + 1, object), {}
    paths[far] = 1
    for n in range(1, most + 1):
        if paths[-2]:
            counts[n] = paths[-2]
        paths[1:-1] = paths[:-2] + paths[2:]
    return counts


def precise_log(kind, time, rate, other_rate, near, far, step_time, most=4000):
    """The log "pdf", "cdf" or "sf" of decision time, joint with reaching `near`."""
    counts, total = path_counts(near, far, most), mp.mpf(rate) + other_rate
    log_p, log_q = mp.log(rate / total), mp.log(other_rate / total)
    n = np.array([n for n in counts if kind == "sf" or n * step_time < time])
    y = float(total) * (time - n * step_time)
    # Floats only pick out the terms that are worth working out in full.
    rough = stats.gamma.logpdf(np.maximum(y, 1e-300), n)
    if kind != "pdf":
        rough = np.where((y > n) == (kind == "cdf"), 0, rough)
    rough += [math.log(counts[k]) for k in n] + (n + near) / 2 * float(log_p) + (n - near) / 2 * float(log_q)
    chosen, summed = n[rough > rough.max() - 40].tolist(), 0
    assert chosen[-1] < most - 2, "the reference needs more steps"
    for k in chosen:
        x = max(total * (time - k * mp.mpf(step_time)), 0)
        if kind == "pdf":
            timing = total * mp.exp((k - 1) * mp.log(x) - x - mp.loggamma(k))
        elif (timing := (special.gammainc if kind == "cdf" else special.gammaincc)(k, float(x))) < 1e-30:
            timing = mp.gammainc(k, *((0, x) if kind == "cdf" else (x, mp.inf)), regularized=True)
        summed += counts[k] * mp.exp((k + near) // 2 * log_p + (k - near) // 2 * log_q) * timing
    return float(mp.log(summed))


@functools.cache
def step_mass(rates, thresholds, drift=0.0):
    """P[response, steps], from a dictionary of counter states. Drift is integrated by Gauss-Hermite rules."""
    rates, weights = np.array(rates, float)[:, None], np.ones(1)
    if drift:  # only the noise relative to the last counter's matters
        free = len(rates) - 1
        nodes, line = special.roots_hermitenorm(2000 if free == 1 else 36)
        index = np.indices((len(nodes),) * free).reshape(free, -1)
        weights = (line / line.sum())[index].prod(axis=0)
        noise = np.linalg.cholesky(np.eye(free) + 1) @ nodes[index[:, weights > 1e-22]]
        rates = rates * np.exp(drift * np.pad(noise, ((0, 1), (0, 0))))
        weights = weights[weights > 1e-22]
    shares = rates / rates.sum(axis=0)
    states, ended = {(0,) * len(shares): weights}, [np.zeros(len(shares))]
    while states:
        following = defaultdict(float)
        ended.append(np.zeros(len(shares)))
        for state, held in states.items():
            for r, share in enumerate(shares):
                counts = [count + (i == r) for i, count in enumerate(state)]
                if counts[r] - max(counts[:r] + counts[r + 1 :]) >= thresholds[r]:
                    ended[-1][r] += held @ share
                else:
                    following[tuple(count - min(counts) for count in counts)] += held * share
        states = {state: held for state, held in following.items() if held.sum() > 1e-20}
    return np.array(ended).T


def mixed_mass(rates, threshold=3, drift_sd=0.0, **_):
    options = [(threshold, 1.0)]
    if hasattr(threshold, "values"):
        options = zip(threshold.values, threshold.probabilities, strict=True)
    parts = [w * step_mass(tuple(rates), tuple(np.broadcast_to(t, len(rates))), drift_sd) for t, w in options]
    longest = max(part.shape[1] for part in parts)
    return sum(np.pad(part, ((0, 0), (0, longest - part.shape[1]))) for part in parts)


_NODES, _WEIGHTS = special.roots_legendre(400)


def joint(kind, rt, rates, response, **settings):
    """The "pdf" or "cdf" of RT with no deadline. Each step count is convolved with the residual on its own."""
    given = defaultdict(float, {"time_scale": 1.0, "contaminant_max": 2.0} | settings)
    mass = mixed_mass(rates, **settings)[response]
    n = np.flatnonzero(mass)[:, None]
    race, mean, sd = given["time_scale"] / sum(rates), given["residual"], given["residual_sd"]
    if given["residual_shape"] == "uniform":
        residual = stats.uniform(mean - sd * 3**0.5, sd * 12**0.5)
    elif sd:
        residual = stats.lognorm(math.log1p((sd / mean) ** 2) ** 0.5, scale=mean / math.hypot(1, sd / mean))
    races, values = stats.gamma(n, scale=race), []
    if sd:
        shortest = races.ppf(1e-20)
        longest = races.isf(1e-20)
        least = residual.ppf(1e-20)
        most = residual.isf(1e-20)
    for time in rt:
        left = time - n * given["step_time"] * given["time_scale"]
        if sd:
            low = np.maximum(shortest, left - most)
            half = np.maximum(np.minimum(longest, left - least) - low, 0) / 2
            live, timing = half[:, 0] > 0, races.cdf(low) * (kind == "cdf")
            x = low[live] + half[live] * (1 + _NODES)
            product = stats.gamma.pdf(x, n[live], scale=race) * getattr(residual, kind)(left[live] - x)
            timing[live] += half[live] * (product @ _WEIGHTS)[:, None]
        else:
            timing = getattr(races, kind)(left - mean)
        values.append(float(mass[n[:, 0]] @ timing[:, 0]))
    guess = getattr(stats.uniform(0, given["contaminant_max"]), kind)(rt) / len(rates)
    return (1 - given["contaminant"]) * np.array(values) + given["contaminant"] * guess


def integrate(function, edges, order=12):
    """Gauss-Legendre sums of 1, t and t^2 times `function` between `edges`."""
    nodes, weights = special.roots_legendre(order)
    half = np.diff(edges)[:, None] / 2
    time = (np.asarray(edges)[:-1, None] + half * (1 + nodes)).ravel()
    weighted = function(time) * (half * weights).ravel()
    return np.array([weighted @ time**power for power in range(3)])
