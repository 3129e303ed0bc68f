"""The likelihood that fits use, against the public density and its finite differences."""

import numpy as np
import pytest

import ebrw
from ebrw.decision.gradient import SmoothLikelihood
from ebrw.decision.transforms import NudgedTransform, Nudges, WalkTransform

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


def likelihood(settings, rule=ebrw.RandomWalk, rates=RATES):
    draws = rule.from_rates(rates, **settings).sample(300, seed=1)
    cell = np.tile(np.arange(3), 300)
    response = draws.response.ravel().astype(np.int64)
    rt = draws.rt.ravel()
    return SmoothLikelihood(cell, response, rt, np.ones(900), rates.shape[1], settings["deadline"]), draws


@pytest.mark.parametrize("changes", CASES)
def test_it_is_the_public_density(changes):
    settings = USUAL | changes
    fast, draws = likelihood(settings)
    logs = fast.evaluate(WalkTransform(RATES, settings), settings)[0]
    exact = ebrw.RandomWalk.from_rates(RATES, **settings).logpdf(draws.rt, draws.response).ravel()
    # Its absolute error, 1e-7 of a peak near 10, is largest beside the contaminants' density of 5e-4.
    assert logs == pytest.approx(exact, abs=2e-3)
    assert logs.sum() == pytest.approx(exact.sum(), abs=5e-3)


@pytest.mark.parametrize(("rule", "name"), [(ebrw.LBA, "start_range"), (ebrw.Counters, "step_time")])
def test_other_rules_get_the_public_densitys_value_and_slopes(rule, name):
    rates = np.column_stack([RATES, [1, 2, 0.5]])
    settings = rule.keywords() | {name: 0.1, "deadline": 1.5}
    settings |= {
        key: value
        for key, value in USUAL.items()
        if key.startswith(("residual", "contaminant", "time")) and key in settings
    }
    fast, draws = likelihood(settings, rule, rates)

    def exact(rates, settings):
        return rule(rates, **settings).logpdf(draws.rt, draws.response).sum()

    decision = NudgedTransform(lambda r, s: rule(r, **s), Nudges(rates, settings, [rule.declared()[name]]))
    assert fast.evaluate(decision, settings)[0].sum() == pytest.approx(exact(rates, settings), abs=5e-3)
    by_rates, by_setting = decision.derivatives()
    up, down = (exact(rates, settings | {name: 0.1 + step}) for step in (1e-4, -1e-4))
    assert by_setting[name][0] == pytest.approx((up - down) / 2e-4, rel=1e-3)
    up, down = (exact(rates * np.exp(step * np.eye(3, k=1)), settings) for step in (1e-4, -1e-4))
    assert by_rates[0, 1] + by_rates[1, 2] == pytest.approx((up - down) / 2e-4, rel=1e-3)


@pytest.mark.parametrize("changes", CASES)
def test_the_walks_gradient_is_that_of_finite_differences(changes):
    settings = USUAL | changes
    fast, decision = likelihood(settings)[0], WalkTransform(RATES, settings)
    own = fast.evaluate(decision, settings)[1]
    by_rates, by_setting = decision.derivatives()
    by_setting |= own

    def slope(change):
        moved = (change(np.exp(step)) for step in (1e-4, -1e-4))
        up, down = (fast.evaluate(WalkTransform(*pair), pair[1], gradient=False)[0].sum() for pair in moved)
        return pytest.approx((up - down) / 2e-4, rel=1e-4, abs=1e-3)

    for unit in np.eye(6).reshape(6, 3, 2):
        assert (by_rates * unit).sum() == slope(lambda factor, unit=unit: (RATES * factor**unit, settings))
    for name, derivatives in by_setting.items():
        value = np.asarray(settings[name])
        for unit, derivative in zip(np.eye(value.size), derivatives * value, strict=True):
            change = lambda f, n=name, v=value, u=unit: (RATES, settings | {n: (v * f ** u.reshape(v.shape))[()]})  # noqa: E731
            assert derivative == slope(change)
