"""The likelihood that fits use, against the public density and its finite differences."""

import numpy as np
import pytest

import ebrw
from ebrw.decision.gradient import WalkLikelihood

RATES = np.array([[3.0, 2.0], [1.0, 1.0], [0.2, 4.0]])
USUAL = ebrw.RandomWalk.keywords() | {"threshold": (3.0, 5.0), "step_time": 0.2, "time_scale": 0.05, "residual": 0.3}
USUAL |= {"residual_sd": 0.05, "contaminant": 0.01, "contaminant_max": 9.0}
CASES = [
    {},
    {"drift_sd": 0.3},
    {"deadline": 0.8},
    {"threshold": 1.0},
    {"threshold": 60.0, "step_time": 1e3, "time_scale": 2e-7},
]


def likelihood(settings):
    draws = ebrw.RandomWalk.from_rates(RATES, **settings).sample(300, seed=1)
    cell, response, rt = np.tile(np.arange(3), 300), draws.response.ravel().astype(np.int64), draws.rt.ravel()
    return WalkLikelihood(cell, response, rt, np.ones(900), settings["deadline"]), draws


@pytest.mark.parametrize("changes", CASES)
def test_it_is_the_public_density(changes):
    fast, draws = likelihood(USUAL | changes)
    exact = ebrw.RandomWalk.from_rates(RATES, **USUAL | changes).logpdf(draws.rt, draws.response).ravel()
    # Its absolute error, 1e-7 of a peak near 10, is largest beside the contaminants' density of 5e-4.
    assert fast.evaluate(RATES, USUAL | changes)[0] == pytest.approx(exact, abs=2e-3)
    assert fast.evaluate(RATES, USUAL | changes)[0].sum() == pytest.approx(exact.sum(), abs=5e-3)


@pytest.mark.parametrize("changes", CASES)
def test_its_gradient_is_that_of_finite_differences(changes):
    settings = USUAL | changes
    fast, _ = likelihood(settings)
    _, by_rates, by_setting = fast.evaluate(RATES, settings)

    def slope(change):
        up, down = (fast.evaluate(*change(np.exp(step)), gradient=False)[0].sum() for step in (1e-4, -1e-4))
        return pytest.approx((up - down) / 2e-4, rel=1e-4, abs=1e-3)

    for unit in np.eye(6).reshape(6, 3, 2):
        assert (by_rates * unit).sum() == slope(lambda factor, unit=unit: (RATES * factor**unit, settings))
    for name, derivatives in by_setting.items():
        value = np.asarray(settings[name])
        for unit, derivative in zip(np.eye(value.size), derivatives * value, strict=True):
            change = lambda f, n=name, v=value, u=unit: (RATES, settings | {n: (v * f ** u.reshape(v.shape))[()]})  # noqa: E731
            assert derivative == slope(change)
