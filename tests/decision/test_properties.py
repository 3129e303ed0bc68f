"""What must hold anywhere in the parameter domain. A RuntimeWarning fails a test."""

import numpy as np
import pytest
from decision.slow_reference import integrate
from numpy.testing import assert_allclose

from ebrw import Counters, VaryingThreshold


def random_rule(seed, extreme):
    """Three cells, with each kind of variability on or off. `extreme` spans many more orders of magnitude."""
    generator = np.random.default_rng([seed, extreme])

    def spread(low, high, chance=1.0):
        return np.exp(generator.uniform(np.log(low), np.log(high))) * (generator.random() < chance)

    responses = 2 + (generator.random() < 0.25)
    drift = spread(1e-3, 5 if extreme and responses == 2 else 0.3, 0.3)
    highest = (2 if drift else 4) if responses == 3 else 40 if extreme and not drift else 7
    rates = 10 ** (generator.uniform(-1, 1, (3, responses)) * generator.choice([1e-9, 0.5, 12 if extreme else 1]))
    rates[0, 0] *= generator.random() < 0.8
    options = generator.integers(1, highest + 1, (2, responses))
    residual, shape = spread(0.01, 3, 0.8), generator.choice(["lognormal", "uniform"])
    return Counters(
        rates,
        threshold=VaryingThreshold(options) if generator.random() < 0.25 else options[0],
        step_time=spread(1e-3, 1e3 if extreme else 0.3, 0.7),
        time_scale=spread(1e-8, 100) if extreme else spread(0.01, 1),
        drift_sd=drift,
        residual=residual,
        residual_sd=residual * spread(1e-4 if extreme else 0.05, 0.57 if shape == "uniform" else 2, 0.6),
        residual_shape=str(shape),
        contaminant=spread(1e-4, 0.5, 0.25),
        deadline=spread(0.05, 20, 0.25) or np.inf,
    )


@pytest.mark.parametrize("seed", range(40))
def test_results_are_numbers_in_order(seed):
    rule = random_rule(seed, extreme=True)
    responses = np.arange(rule.response_count)[:, None]
    chances = rule.probability(np.array(rule.outcomes)[:, None])
    assert_allclose(chances.sum(axis=0), 1, rtol=1e-6)
    assert (rule.var_rt(responses) >= 0).all()
    draws = rule.sample(4, seed=seed)
    assert np.isfinite(rule.logpdf(draws.rt, draws.response)).all()
    fixed = np.array([-1, 0, 1e-300, 1e-6, 0.3, 1e3, 1e12, np.inf])[:, None] * np.ones(3)
    rt = np.sort(np.vstack([draws.rt, fixed, rule.mean_rt(responses)]), axis=0)[:, None]
    assert (rule.logpdf(rt, responses) < np.inf).all()
    cdf = rule.cdf(rt, responses)
    assert (np.diff(cdf, axis=0) >= -1e-7 * cdf[1:]).all()
    assert_allclose(rule.cdf(1e40, responses), chances[: rule.response_count], rtol=1e-6, atol=1e-300)
    quantiles = rule.quantile(np.array([0, 0.01, 0.6, 1])[:, None], 0)
    assert (np.diff(quantiles, axis=0) >= -2e-13 * quantiles[:-1]).all()  # each is found to 1e-13


@pytest.mark.parametrize("seed", range(20))
def test_densities_integrate_and_batches_equal_single_calls(seed):
    batch = random_rule(seed, extreme=False).replace(contaminant=0)
    single = batch.replace(rates=batch.rates[1])
    edges = single.quantile(np.linspace(0.02, 0.98, 97), 1)
    # Corners in the density limit the accuracy of this integral.
    mass = integrate(lambda rt: single.pdf(rt, 1), edges)[0]
    assert_allclose(mass, 0.96 * single.probability(1), rtol=1e-3)
    rt = edges[::16]
    assert_allclose(batch.pdf(rt[:, None], 1)[:, 1], single.pdf(rt, 1), rtol=1e-6)
    assert_allclose([batch.mean_rt()[1], batch.var_rt(0)[1]], [single.mean_rt(), single.var_rt(0)], rtol=1e-6)
