import json
import math
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

import ebrw
from ebrw.models import storage
from ebrw.validation import naive

POINTS, NUMEROSITIES = np.array([[0, 0], [1, 0], [0, 1], [1, 1.0]]), [3, 4, 5, 5]
SETTINGS = {"rule_time": 0.1, "rule_error": 0.2, "background": 0.05, "step_time": 0.5, "time_scale": 0.05}
MODEL = ebrw.Automaticity(POINTS, NUMEROSITIES, residual=0.2, **SETTINGS)
LEVEL = 1e-4


def misfit(race, rt, response):
    """The largest gap between simulated and exact joint CDFs, over its bound at LEVEL (Dvoretzky-Kiefer-Wolfowitz)."""
    times = np.quantile(rt, np.linspace(0.02, 1, 30))[:, None]
    gaps = [race.cdf(times, r)[:, 0] - ((rt <= times) & (response == r)).mean(axis=1) for r in range(3)]
    return np.abs(gaps).max() / math.sqrt(2 * math.log(2 / LEVEL) / len(rt))


def test_predictions_match_the_naive_race():
    n = 60_000
    rt, response, won = naive.automaticity(POINTS, NUMEROSITIES, POINTS[1], 4, n, seed=0, residual=0.2, **SETTINGS)
    assert misfit(MODEL.distribution(POINTS[1]), rt, response) < 1
    assert misfit(MODEL.replace(rule_time=0.11).distribution(POINTS[1]), rt, response) > 1
    table = MODEL.predict(POINTS[1])
    assert stats.binomtest(int(won.sum()), n, table.rule_won[0]).pvalue > LEVEL
    for r, row in table.iterrows():
        assert stats.ttest_1samp(rt[response == r], row.mean_rt).pvalue > LEVEL


@pytest.mark.parametrize("engine", ["race", "steps", "direct"])
def test_every_engine_gives_the_exact_distribution_and_the_winner(engine):
    trials = MODEL.simulate(POINTS[1], 60_000, seed=1, engine=engine)
    assert misfit(MODEL.distribution(POINTS[1]), trials.rt.to_numpy(), trials.response.to_numpy() - 3) < 1
    assert stats.binomtest(int(trials.rule_won.sum()), len(trials), MODEL.predict(POINTS[1]).rule_won[0]).pvalue > LEVEL


def test_variability_and_a_deadline_apply_to_the_whole_race():
    varying = {"residual_sd": 0.05, "contaminant": 0.05, "deadline": 0.7, "threshold": ebrw.VaryingThreshold([1, 3])}
    race = MODEL.replace(**varying).distribution(POINTS[1])
    draws = race.sample(60_000, seed=2)
    assert misfit(race, draws.rt[:, 0], draws.response[:, 0]) < 1
    assert race.probability([0, 1, 2, -1]).sum() == pytest.approx(1, abs=1e-6)


def test_density_moments_and_quantiles_agree_with_a_direct_integral():
    # With threshold 1 and no step time, retrieval is exponential.
    model = ebrw.Automaticity([0, 1], [4, 5], threshold=1, sensitivity=1, rule_error=0.1)
    race = model.distribution([0])
    rule = stats.gamma(4 / 0.09, scale=0.3 * 0.09)
    total = 1 + math.exp(-1)

    def density(t):
        return math.exp(-total * t) * (rule.sf(t) + 0.9 * rule.pdf(t))

    for t in 0.01, 1.0, 3.0:
        assert race.logpdf(t, 0) == pytest.approx(math.log(density(t)), abs=1e-9)
    mass, first, second = (integrate.quad(lambda t, k=k: t**k * density(t), 0, 6)[0] for k in range(3))
    assert race.probability(0) == pytest.approx(mass, rel=1e-8)
    assert race.var_rt(0) == pytest.approx(second / mass - (first / mass) ** 2, rel=1e-7)
    for share in 0.1, 1 - 1e-6:
        assert integrate.quad(density, race.quantile(share, 0)[0], 6, epsabs=0)[0] / mass == pytest.approx(1 - share)
    assert np.isfinite(race.logpdf(500, [0, 1])).all()


@pytest.mark.parametrize("step_time", [0, 1, 1000])
def test_with_no_rule_it_is_ebrw(step_time):
    settings = {"sensitivity": 0.7, "step_time": step_time, "threshold": {3: 2, 4: 3, 5: 2}}
    ours = ebrw.Automaticity(POINTS, NUMEROSITIES, rule_time=math.inf, **settings).predict(POINTS[:2])
    assert (ours.pop("rule_won") == 0).all()
    pd.testing.assert_frame_equal(ours, ebrw.EBRW(POINTS, NUMEROSITIES, **settings).predict(POINTS[:2]), rtol=1e-6)


def test_with_threshold_one_and_no_rule_mean_and_sd_follow_logans_power_law():
    model = ebrw.Automaticity(POINTS, NUMEROSITIES, practice="blocks", threshold=1, rule_time=math.inf, residual=0.3)
    copies = np.array([1, 2, 5, 30, 400])

    def exponents(model):
        race = model.distribution(POINTS[0], block=copies + 1)
        return np.diff(np.log([race.mean_rt() - 0.3, np.sqrt(race.var_rt())])) / np.diff(np.log(copies))

    assert exponents(model) == pytest.approx(-1, abs=1e-7)
    assert exponents(model.replace(rule_time=0.3))[0, 0] > -0.9


def test_the_slope_flattens_with_practice_and_returns_for_dissimilar_patterns():
    numerosity = np.repeat(np.arange(6, 12), 2)
    old = pd.DataFrame(np.eye(12, 13) * 4).assign(numerosity=numerosity)
    model = ebrw.Automaticity(
        old.drop(columns="numerosity"), numerosity, practice="blocks", sensitivity=8, threshold=2, time_scale=3
    )

    def slope(distance, block):
        probes = old.copy()
        probes[12] = distance
        return np.polyfit(numerosity, model.distribution(probes, block=block).mean_rt(), 1)[0]

    practice = [slope(0, block) for block in (1, 2, 4, 7, 13)]
    assert practice[0] == pytest.approx(model.rule_time)
    assert (np.diff(practice) < 0).all()
    assert practice[-1] < 0.01 * practice[0]
    transfer = [slope(distance, 14) for distance in (0, 0.6, 1, 3)]
    assert (np.diff(transfer) > 0).all()
    assert transfer[-1] > 0.99 * practice[0]


def test_the_rule_answers_while_memory_is_empty():
    model = ebrw.Automaticity(POINTS, NUMEROSITIES, practice="trials", time_scale=0.01)
    for engine in "race", "steps":
        trials = model.simulate(POINTS[[1, 1]], 50, seed=0, engine=engine)
        assert trials.rule_won.tolist() == [True] * 50 + [False] * 50
        assert (trials.response == 4).all()
    assert model.predict(POINTS[[1, 1]]).probability.tolist() == pytest.approx([0, 1, 0] * 2)
    with pytest.raises(ValueError, match="activates nothing"):
        model.replace(rule_time=math.inf).predict(POINTS)


def test_the_likelihood_prefers_the_true_rule_time():
    model = ebrw.Automaticity(POINTS, NUMEROSITIES, practice="blocks", **SETTINGS)
    trials = model.simulate(POINTS, 100, block=[1, 2], seed=3)
    scores = [model.replace(rule_time=time).log_likelihood(trials, POINTS) for time in (0.09, 0.1, 0.11)]
    assert np.argmax(scores) == 1


def test_a_similarity_matrix_takes_numerosities_from_labels_or_a_column():
    matrix = pd.DataFrame([[0.5, 0.1], [0.1, 1], [1, 0.1]], ["new", "b", "a"], ["a", "b"])
    model = ebrw.Automaticity(None, [6, 7], similarity=matrix)
    assert model.distribution(["a", "b"]).count.tolist() == [6, 7]
    assert model.distribution(pd.DataFrame({"probe": ["new"], "numerosity": 7})).count.tolist() == [7]


def test_it_survives_pickling_and_saving():
    model = ebrw.Automaticity(POINTS, NUMEROSITIES, practice="blocks", **SETTINGS)
    for copy in pickle.loads(pickle.dumps(model)), storage.decode(json.loads(json.dumps(storage.encode(model)))):
        assert copy.simulate(POINTS, 5, block=2, seed=0).equals(model.simulate(POINTS, 5, block=2, seed=0))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ebrw.Automaticity(POINTS, list("abab")), "numerosities must be numbers"),
        (lambda: MODEL.replace(rule_time=0), "rule_time"),
        (lambda: MODEL.replace(rule_cv=2), "rule_cv"),
        (lambda: MODEL.predict([[0.5, 0.5]]), "`numerosity` column"),
        (lambda: MODEL.predict(pd.DataFrame({"x": [0], "y": 0, "numerosity": 9})), "numerosity"),
        (lambda: ebrw.Automaticity([0, 1], [4, 5], threshold=2.5).predict([0]), "fraction of a step"),
    ],
)
def test_bad_input_is_explained(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize(("threshold", "rule_cv"), [(1, 0.3), (2, 1), (3, 0.01)])
def test_a_uniform_residual_averages_the_cdf(threshold, rule_cv):
    model = MODEL.replace(threshold=threshold, rule_cv=rule_cv, time_scale=0.15, residual=0.3)
    plain, half = model.distribution(POINTS[1]), 0.1 * math.sqrt(3)
    blurred = model.replace(residual_sd=0.1, residual_shape="uniform").distribution(POINTS[1])
    rt = np.array([[0.4], [0.55], [0.7], [0.8]])
    expected = (plain.cdf(rt + half, 1) - plain.cdf(rt - half, 1)) / (2 * half)
    assert blurred.pdf(rt, 1) == pytest.approx(expected, rel=1e-5)
