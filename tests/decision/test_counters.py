"""Counters against a dictionary of states, the walk and their own simulated fall-back."""

import numpy as np
import pytest
from decision.slow_reference import joint, step_mass
from numpy.testing import assert_allclose

from ebrw import Counters, RandomWalk, UnavailableError
from ebrw.decision.counters import MonteCarloWarning
from ebrw.decision.numerics import masses, states


@pytest.mark.parametrize(
    ("rates", "threshold"),
    [
        ((3, 2, 1), (1, 1, 1)),
        ((1, 1, 1), (3, 3, 3)),
        ((3, 2, 4), (1, 4, 2)),
        ((20, 1, 1), (4, 4, 4)),
        ((12, 3, 2, 1), (2, 2, 2, 2)),
    ],
)
def test_against_a_dictionary_of_states(rates, threshold):
    rule, mass = Counters(rates, threshold=threshold, step_time=0.05), step_mass(rates, threshold)
    chance, steps, rt = mass.sum(axis=1), np.arange(mass.shape[1]), np.array([0.25, 0.7, 2.0])
    assert rule.simulated_trials == 0
    assert abs(rule.probability(rule.outcomes).sum() - 1) < 1e-12
    assert_allclose(rule.probability(rule.outcomes), chance, rtol=1e-10)
    assert_allclose(rule.mean_rt(rule.outcomes), mass @ steps / chance * (0.05 + 1 / sum(rates)), rtol=1e-10)
    for kind in "pdf", "cdf":
        expected = joint(kind, rt, rates, 1, threshold=threshold, step_time=0.05)
        assert_allclose(getattr(rule, kind)(rt, 1), expected, rtol=1e-9)


@pytest.mark.parametrize("rates", [(3, 2), (3, 2, 0)])
def test_two_live_counters_are_the_walk(rates):
    """A third counter that never moves takes the route through the states, and must change nothing."""
    rule = Counters(rates, threshold=(3, 5, 2)[: len(rates)], step_time=0.1)
    walk = RandomWalk(3, 2, threshold=(3, 5), step_time=0.1)
    for verb, *first in ("probability",), ("mean_rt",), ("var_rt",), ("pdf", 2.5), ("cdf", 2.5), ("quantile", 0.9):
        assert_allclose(getattr(rule, verb)(*first, [0, 1]), getattr(walk, verb)(*first, [0, 1]), rtol=1e-10)


def test_three_equal_counters_lose_less_than_the_stated_mass():
    rule = Counters([1, 1, 1], threshold=10)
    assert rule.simulated_trials == 0
    assert_allclose(rule.probability([0, 1, 2]), 1 / 3, rtol=0, atol=1e-12 / 3)


def test_the_tail_stays_finite_past_the_table():
    logs = Counters([3, 2, 1], step_time=0.1).logpdf([10, 100, 1e3, 1e6], 0)
    assert np.isfinite(logs).all()
    assert (np.diff(logs) < 0).all()


def test_an_impossible_response_has_its_limits():
    rule, nearly = (Counters([3, 2, rate], threshold=2, step_time=0.1) for rate in (0, 1e-10))
    assert rule.probability(2) == rule.pdf(1, 2) == 0
    assert_allclose([rule.mean_rt(2), rule.var_rt(2)], [nearly.mean_rt(2), nearly.var_rt(2)], rtol=1e-7)


def test_the_simulated_table_states_its_error_and_keeps_to_it(monkeypatch):
    rates = np.array([4.0, 3, 2, 2])
    exact, other = (Counters(r, threshold=2).probability(range(4)) for r in (rates, rates * [1.02, 1, 1, 1]))
    monkeypatch.setattr(states, "_LIMITS", (2**11, 10))
    states._remembered.cache_clear()
    rule = Counters(rates, threshold=2)
    with pytest.warns(MonteCarloWarning, match=r"500,000 trials.*at most 0.0007"):
        found = rule.probability(range(4))
    error = np.sqrt(exact * (1 - exact) / rule.simulated_trials)
    assert np.abs((found - exact) / error).max() < 4.5 < np.abs((found - other) / error).max()
    assert rule.sample(10**5, seed=1).engine == "steps"
    with pytest.raises(UnavailableError, match="exact table"):
        rule.sample(10, engine="direct")


def test_many_counters_fall_back_by_themselves():
    rule = Counters(np.ones(20), threshold=2)
    with pytest.warns(MonteCarloWarning):
        chances = rule.probability(range(20))
    assert_allclose(rule.cdf(1e4, range(20)), chances, rtol=1e-10)  # past every gap in the simulated steps
    assert np.abs(chances - 0.05).max() < 4.5 * np.sqrt(0.05 * 0.95 / 500_000)


@pytest.mark.parametrize(("rates", "threshold"), [((1, 1, 1), 40), ((1, 1, 1), 100), ((1, 1, 0.01), 50)])
def test_counters_past_the_limit_are_known_to_be_without_trying(monkeypatch, rates, threshold):
    monkeypatch.setattr(states._States, "follow", lambda *job: pytest.fail("the states were followed"))
    assert Counters(rates, threshold=threshold).simulated_trials == 500_000


@pytest.mark.parametrize(("rates", "threshold"), [((1, 1, 1), 8), ((1, 1, 0.01), 10), ((2, 1, 1), 20)])
def test_the_estimate_of_the_work_is_within_a_factor_of_two(rates, threshold):
    shares = np.array([rates]) / sum(rates)
    estimate = states._size_of_three(shares, np.full(3, threshold))[1][0]
    solver = states._Solver(np.full(3, threshold), np.ones((1, 3)), np.ones(1))
    solver.budget = 2 * estimate
    assert solver.masses(shares).sum() == pytest.approx(1)
    solver.budget = estimate / 2
    with pytest.raises(states._TooManyStatesError):
        solver.masses(shares)


def test_moments_do_not_need_room_for_every_table(monkeypatch):
    rates = np.random.default_rng(0).uniform(1, 9, (40, 3))
    alone = [Counters(row, threshold=2).var_rt(1) for row in rates]
    monkeypatch.setattr(masses, "MOST_TABLE_ENTRIES", 5000)
    rule = Counters(rates, threshold=2)
    assert_allclose(rule.var_rt(1), alone, rtol=1e-10)
    with pytest.raises(ValueError, match="limit is 5,000"):
        rule.pdf(1, 0)


def test_fractional_thresholds_need_two_responses():
    with pytest.raises(UnavailableError, match="two responses"):
        Counters([1, 2, 3], threshold=2.5).probability(0)
