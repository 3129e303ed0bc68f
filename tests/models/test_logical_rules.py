import itertools
import json
import math
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

import ebrw
from ebrw.models import storage
from ebrw.models.logical_rules import ARCHITECTURES
from ebrw.validation import naive

TIMING = {"step_time": 0.5, "time_scale": 0.05, "residual": 0.2}
LEVEL = 1e-4
each_architecture = pytest.mark.parametrize("architecture", ARCHITECTURES)


def misfit(rule, rt, response):
    """The largest gap between simulated and exact joint CDFs, over its bound at LEVEL (Dvoretzky-Kiefer-Wolfowitz)."""
    rt, response = rt.ravel(), response.ravel()
    times = np.quantile(rt, np.linspace(0.02, 1, 20))[:, None]
    gaps = [rule.cdf(times, r)[:, 0] - ((rt <= times) & (response == r)).mean(axis=1) for r in range(2)]
    return np.abs(gaps).max() / math.sqrt(2 * math.log(2 / LEVEL) / len(rt))


def contrast(architecture, low, high, threshold, step_time):
    """The mean interaction contrast of correct RTs, and the lowest accuracy, in the conjunctive category."""
    model = ebrw.LogicalRules([0, 0], architecture=architecture, threshold=threshold, step_time=step_time)
    rule = model.distribution(list(itertools.product((low, high), (low, high + 0.2))))
    return rule.mean_rt(0) @ [1, -1, -1, 1], rule.probability(0).min()


@pytest.mark.parametrize("design", [(1.0, 1.6, 3, 0), (1.2, 2.5, 3, 2), (0.9, 1.3, 6, 0.3)])
@each_architecture
def test_the_interaction_contrast_tells_the_architectures_apart(architecture, design):
    value, accuracy = contrast(architecture, *design)
    assert accuracy > 0.9
    if architecture.startswith("serial"):
        assert value == pytest.approx(0, abs=1e-10)
    else:
        assert value * (1 if architecture == "coactive" else -1) > 0.01


@each_architecture
def test_the_exact_distribution_matches_the_naive_simulator_and_every_engine(architecture):
    criteria, probe = [0, 1, -1], [0.5, 3, -0.7]
    settings = {"architecture": architecture, "perceptual_sd": [1, 2, 0.3], **TIMING}
    settings |= {"order": 0.8} if architecture == "serial-self-terminating" else {}
    model = ebrw.LogicalRules(criteria, threshold={"A": 3, "B": 2}, **settings)
    rule = model.distribution(probe)
    reference = naive.logical_rules(criteria, probe, 50_000, seed=0, threshold=[3, 2], **settings)
    assert misfit(rule, *reference) < 1
    assert misfit(model.replace(time_scale=0.057).distribution(probe), *reference) > 1
    for engine in rule.engines:
        draws = rule.sample(200_000, seed=1, engine=engine)
        assert misfit(rule, draws.rt, draws.response) < 1


@each_architecture
def test_variability_is_in_both_simulation_and_cdf(architecture):
    varying = {"drift_sd": 0.5, "threshold": ebrw.VaryingThreshold([2, 4]), "residual_sd": 0.05, "deadline": 1.5}
    rule = ebrw.LogicalRules([0, 0], architecture=architecture, **varying, **TIMING).distribution([0.3, 0.8])
    draws = rule.sample(200_000, seed=2)
    assert misfit(rule, draws.rt, draws.response) < 1
    assert rule.probability([0, 1, -1]).sum() == pytest.approx(1, abs=1e-6)


@each_architecture
def test_the_density_integrates_to_the_probability_moments_and_quantiles(architecture):
    rule = ebrw.LogicalRules([0, 0], architecture=architecture, threshold=4).distribution([0.3, 0.9])
    time = np.linspace(0, 600, 12_001)
    for response in 0, 1:
        density = rule.pdf(time, response, conditional=True)
        mass, mean, square = (integrate.simpson(time**k * density, x=time) for k in range(3))
        assert [mass, mean, square - mean**2] == pytest.approx([1, rule.mean_rt(response)[0], rule.var_rt(response)[0]])
        assert rule.cdf(rule.quantile([0.1, 0.999], response), response, conditional=True) == pytest.approx(
            [0.1, 0.999]
        )
        assert np.isfinite(rule.logpdf(1e4, response))


def test_the_serial_density_is_the_convolution_of_two_walks():
    first, second = (ebrw.RandomWalk(stats.norm.cdf(z), stats.norm.sf(z), step_time=0.3) for z in (0.3, 0.9))
    rule = ebrw.LogicalRules([0, 0], step_time=0.3).distribution([0.3, 0.9])
    for rt in 2.5, 12, 90:
        time = np.linspace(0, rt, 20_001)
        expected = integrate.simpson(first.pdf(time, 0) * second.pdf(rt - time, 0), x=time)
        assert rule.logpdf(rt, 0) == pytest.approx(math.log(expected), abs=1e-6)


def test_self_termination_keeps_both_of_two_distant_peaks():
    rule = ebrw.LogicalRules([0, 0], threshold=40, step_time=1).distribution([4, -4])
    assert rule.cdf([120, 400], 1) == pytest.approx([0.5, 1], abs=1e-4)


def test_named_dimensions_directions_and_labels():
    model = ebrw.LogicalRules({"size": 2, "hue": 5}, ("yes", "no"), above={"hue": False, "size": True})
    table = model.predict(pd.DataFrame({"hue": [4.5], "size": [3]}))
    assert table.response.tolist() == ["yes", "no"]
    assert table.mean_rt.tolist() == pytest.approx(ebrw.LogicalRules([0, 0]).predict([1, 0.5]).mean_rt.tolist())


def test_the_likelihood_picks_the_architecture_that_made_the_trials():
    probes = list(itertools.product((-0.8, 0.8, 1.6), repeat=2))
    models = [ebrw.LogicalRules([0, 0], architecture=name, **TIMING) for name in ARCHITECTURES]
    for at, model in enumerate(models):
        trials = model.simulate(probes, 60, seed=at)
        assert np.argmax([rival.log_likelihood(trials, probes) for rival in models]) == at


@each_architecture
def test_it_survives_pickling_and_saving(architecture):
    model = ebrw.LogicalRules({"x": 0, "y": 1}, architecture=architecture, above=[True, False])
    for copy in pickle.loads(pickle.dumps(model)), storage.decode(json.loads(json.dumps(storage.encode(model)))):
        assert copy.simulate([1, 0], 5, seed=0).equals(model.simulate([1, 0], 5, seed=0))


@pytest.mark.parametrize(
    ("criteria", "settings", "message"),
    [
        ([0, 0], {"architecture": "serial"}, "serial-exhaustive"),
        ([0, 0], {"architecture": "coactive", "order": 1}, "order"),
        ([0, 0], {"perceptual_sd": 0}, "perceptual_sd"),
        ([0, 0], {"perceptual_sd": [1, 1, 1]}, "each of the 2 criteria"),
        ([0, 0], {"above": "no"}, "above"),
        ([0, 0], {"responses": ["A", "A"]}, "two labels"),
        ([0, math.nan], {}, "criteria"),
        ([0] * 7, {}, "1 to 6 dimensions"),
    ],
)
def test_bad_input_is_explained(criteria, settings, message):
    with pytest.raises(ValueError, match=message):
        ebrw.LogicalRules(criteria, **settings)


@each_architecture
def test_a_uniform_residual_averages_the_cdf_even_when_steps_are_nearly_constant(architecture):
    model = ebrw.LogicalRules([0, 0], architecture=architecture, step_time=50, time_scale=1e-3, residual=0.3)
    plain, half = model.distribution([0.3, 0.8]), 0.05 * math.sqrt(3)
    blurred = model.replace(residual_sd=0.05, residual_shape="uniform").distribution([0.3, 0.8])
    rt = np.array([[0.6], [0.83], [1.2]])
    for response in 0, 1:
        expected = (plain.cdf(rt + half, response) - plain.cdf(rt - half, response)) / (2 * half)
        assert blurred.pdf(rt, response) == pytest.approx(expected, rel=1e-5)
        assert blurred.cdf(1e50, response) == pytest.approx(plain.probability(response))
