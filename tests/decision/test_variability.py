"""Variability across trials, alone and combined, against a slow reference."""

import numpy as np
import pytest
from decision.slow_reference import integrate, joint, mixed_mass
from numpy.testing import assert_allclose

from ebrw import Counters, RandomWalk, VaryingThreshold
from ebrw.decision.numerics.convolution import Blur

TWO, THREE = (30.0, 20.0), (30.0, 15.0, 8.0)
BASE = {"threshold": 2, "step_time": 0.02, "residual": 0.3}
VARYING = {"threshold": VaryingThreshold([1, 2], [0.3, 0.7])}
EVERYTHING = VARYING | {"drift_sd": 0.3, "contaminant": 0.05, "residual_sd": 0.06}
KINDS = {
    "lognormal": {"residual_sd": 0.06},
    "uniform": {"residual_sd": 0.06, "residual_shape": "uniform"},
    "drift": {"drift_sd": 0.3},
    "threshold": VARYING,
    "contaminant": {"contaminant": 0.05},
    "all, lognormal": EVERYTHING,
    "all, uniform": EVERYTHING | {"residual_shape": "uniform"},
}
# Race times near zero leave a comb with a tooth for each number of steps.
COMB = {"threshold": 6, "time_scale": 1e-5, "step_time": 2e3, "residual": 0.3}
HARD = {
    "comb": COMB | {"residual_sd": 0.004},
    "comb, blurred": COMB | {"residual_sd": 0.05},
    "comb, skewed residual": COMB | {"residual_sd": 0.45},
    "comb, narrow residual": COMB | {"residual_sd": 1e-4},
    "comb, uniform": COMB | {"residual_sd": 0.004, "residual_shape": "uniform"},
    "comb, drift": COMB | {"residual_sd": 0.01, "drift_sd": 0.5},
    "soft comb": COMB | {"time_scale": 0.02, "step_time": 1.0, "residual_sd": 0.002},
    "broad teeth": COMB | {"threshold": 8, "time_scale": 0.005, "step_time": 3.4, "residual_sd": 0.0018},
    "corners": {"threshold": (1, 4), "time_scale": 0.06, "step_time": 0.07, "residual": 0.3, "residual_sd": 0.01},
    "narrow residual": {"threshold": 4, "time_scale": 5, "residual": 0.3, "residual_sd": 1e-3},
    "narrow uniform": {"threshold": 4, "residual": 0.3, "residual_sd": 1e-7, "residual_shape": "uniform"},
    "skewed residual": {"threshold": 1, "residual": 0.2, "residual_sd": 0.4},
    "instant decision": {"threshold": 1, "time_scale": 1e-7, "residual": 0.4, "residual_sd": 0.1},
    "strong drift": {"threshold": (2, 4), "drift_sd": 1.0, "step_time": 0.01},
}


def assert_matches_reference(rates, settings, rt):
    rule = Counters(rates, **settings)
    for response in 0, len(rates) - 1:
        expected, found = joint("pdf", rt, rates, response, **settings), rule.logpdf(rt, response)
        visible = expected > 1e-6 * expected.max()
        assert visible.sum() > 5
        assert_allclose(found[visible], np.log(expected[visible]), rtol=0, atol=1e-5)
        assert np.isfinite(found[rt > rule.quantile(0, response)]).all()
        expected = joint("cdf", rt[::5], rates, response, **settings)
        assert_allclose(rule.cdf(rt[::5], response), expected, rtol=1e-5, atol=1e-12)


@pytest.mark.parametrize("rates", [TWO, THREE])
@pytest.mark.parametrize("kind", KINDS)
def test_density_and_cdf(rates, kind):
    assert_matches_reference(rates, BASE | KINDS[kind], np.append(np.geomspace(0.1, 3, 24), [0.341, 50, 1e4]))


@pytest.mark.parametrize("kind", HARD)
def test_peaked_and_skewed_densities(kind):
    shares = np.geomspace(1e-7, 0.4, 12)
    rt = RandomWalk(*TWO, **HARD[kind]).quantile(np.append(shares, 1 - shares), 0)
    assert_matches_reference(TWO, HARD[kind], np.append(rt, rt[::3] * 1.01))


def test_the_reference_notices_a_small_change():
    settings, rt = BASE | KINDS["drift"], np.linspace(0.4, 1, 5)
    gap = RandomWalk(*TWO, **settings | {"drift_sd": 0.301}).logpdf(rt, 1) - np.log(
        joint("pdf", rt, TWO, 1, **settings)
    )
    assert np.abs(gap).max() > 1e-4


@pytest.mark.parametrize("rates", [TWO, THREE])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("deadline", [np.inf, 0.6])
def test_mass_and_moments_are_those_of_the_density(rates, kind, deadline):
    rule = Counters(rates, **BASE | KINDS[kind], deadline=deadline)
    # The density has corners at whole step times after either end of the residual's range.
    corners = 0.3 + 0.02 * np.arange(40) + 0.06 * 3**0.5 * np.array([[-1], [0], [1]])
    edges = np.unique(np.minimum(np.append(corners, np.arange(0, 7, 0.125)), deadline))
    sums = np.array([integrate(lambda rt, r=r: rule.pdf(rt, r), edges, 8) for r in range(len(rates))])
    if deadline < np.inf:
        sums = np.vstack([sums, rule.pdf(deadline, -1) * deadline ** np.arange(3)])
    mass, first, second = sums.T
    assert_allclose(mass.sum(), 1, rtol=1e-7)
    assert_allclose(rule.probability(rule.outcomes), mass, rtol=1e-6)
    assert_allclose(rule.mean_rt(rule.outcomes), first / mass, rtol=1e-6)
    assert_allclose(rule.var_rt(rule.outcomes), second / mass - (first / mass) ** 2, rtol=1e-5, atol=1e-14)
    assert_allclose([rule.mean_rt(), rule.var_rt()], [first.sum(), second.sum() - first.sum() ** 2], rtol=1e-5)
    assert_allclose(rule.cdf(rule.quantile([0.01, 0.5, 0.99], 1), 1, conditional=True), [0.01, 0.5, 0.99], rtol=1e-7)


@pytest.mark.parametrize("rates", [TWO, THREE])
@pytest.mark.parametrize("kind", KINDS)
def test_a_missed_deadline_is_scored_by_survival(rates, kind):
    settings = BASE | KINDS[kind]
    for deadline in 0.45, 1.5:
        rule = Counters(rates, **settings, deadline=deadline)
        made = [joint("cdf", [deadline], rates, r, **settings)[0] for r in range(len(rates))]
        assert_allclose(rule.logpdf(deadline, -1), np.log(1 - sum(made)), rtol=0, atol=1e-5)
        assert (rule.logpdf([deadline + 0.01, deadline - 0.01], [0, -1]) == -np.inf).all()
        assert_allclose(rule.logpdf(0.4, 0), Counters(rates, **settings).logpdf(0.4, 0), rtol=1e-12)


def test_moments_of_a_comb_that_a_deadline_cuts():
    """The deadline falls between two teeth, so each number of steps is either made or missed."""
    walk, mass = RandomWalk(*TWO, **COMB, deadline=1.31), mixed_mass(TWO, 6)[0, :51]
    steps, step = np.arange(51), 0.02 + 2e-7
    mean = np.average(steps, weights=mass)
    variance = np.average((steps - mean) ** 2, weights=mass) * step**2 + mean * 2e-7**2
    assert_allclose([walk.mean_rt(0), walk.var_rt(0)], [0.3 + mean * step, variance], rtol=1e-7)


def test_a_deadline_that_nothing_meets():
    walk = RandomWalk(*TWO, **BASE, deadline=0.2)
    assert_allclose(walk.probability([0, 1, -1]), [0, 0, 1], rtol=1e-12)
    assert_allclose([walk.mean_rt(), walk.mean_rt(0), walk.quantile(0.5, 0)], 0.2, rtol=1e-12)


@pytest.mark.parametrize(
    ("rates", "threshold", "drift"), [((100, 1), 6, 0.6), ((1, 1), (8, 2), 0.05), ((50, 1, 3), 2, 0.4)]
)
def test_drift_quadrature_holds_for_rare_responses(rates, threshold, drift):
    rule = Counters(rates, threshold=threshold, drift_sd=drift)
    mass = mixed_mass(rates, threshold, drift)
    assert_allclose(rule.probability(rule.outcomes), mass.sum(axis=1), rtol=1e-6)


@pytest.mark.parametrize("threshold", [2, 3, 10])
def test_drift_variability_makes_errors_slow(threshold):
    steady, varying = (RandomWalk([21, 30, 90], 20, threshold=threshold, drift_sd=sd) for sd in (0, 0.3))
    assert_allclose(steady.mean_rt(1), steady.mean_rt(0), rtol=1e-12)
    assert (varying.mean_rt(1) > varying.mean_rt(0) * 1.001).all()


def test_late_teeth_are_skipped_only_where_they_do_not_matter(monkeypatch):
    def tail():
        times = {"step_time": 0.5, "time_scale": 2e-3, "residual": 0.1, "residual_sd": 0.01}
        walk = RandomWalk(3000, 2000, threshold=2, residual_shape="uniform", **times)
        return walk.logpdf([0.11, 0.15, 0.4, 0.9], 1)

    found = tail()
    monkeypatch.setattr(Blur, "favours_shorter", lambda blur, least, most: np.full(len(most), True))
    assert_allclose(found, tail(), rtol=1e-9)
    monkeypatch.setattr(Blur, "favours_shorter", lambda blur, least, most: np.full(len(most), False))
    assert np.abs(found - tail()).max() > 1e-3


@pytest.mark.parametrize("threshold", [(100, 90), (1, 60), 12])
@pytest.mark.parametrize("rate_b", [1.0, 0.9, 0.01])
@pytest.mark.parametrize("step_time", [60, 2])
def test_summing_dense_teeth_agrees_with_cutting_at_each(threshold, rate_b, step_time, monkeypatch):
    settings = {"threshold": threshold, "step_time": step_time, "time_scale": 3e-4 / step_time}
    settings |= {"residual": 0.35, "residual_sd": 0.04}
    rt = np.array([0.17, 0.22, 1.6, 5.0])

    def tails():
        walk = RandomWalk(1, rate_b, **settings)
        return np.concatenate([walk.logpdf(rt, 0), np.log(walk.cdf(rt[:2], 0))])

    summed = tails()
    monkeypatch.setattr("ebrw.decision.residual.DENSE", 0)
    assert summed == pytest.approx(tails(), abs=1e-5, rel=1e-5)
