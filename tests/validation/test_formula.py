import numpy as np
import pytest
from scipy import stats

import ebrw
from ebrw.validation import statistics

WALK = ebrw.RandomWalk([0.55, 0.7], [0.45, 0.3], threshold=4)
RACE = ebrw.RandomWalk([1.0, 3.0], 1.0, threshold=1)  # one exponential race, so every formula is elementary


def ruin(rate_a, rate_b, threshold):
    return 1 / (1 + (rate_b / rate_a) ** threshold)


def test_a_right_formula_is_borne_out_and_slightly_wrong_ones_are_not():
    verdict = ebrw.check_formula(ruin, WALK, seed=1)
    assert verdict
    assert "bears out" in str(verdict)
    assert len(verdict.checks) == 2
    assert not ebrw.check_formula(lambda rate_a, rate_b: ruin(1.01 * rate_a, rate_b, 4), WALK, seed=1)
    wrong = ebrw.check_formula(lambda rate_a, rate_b: ruin(rate_a, rate_b, 5), WALK, seed=1)
    assert not wrong
    assert "CONTRADICTS" in str(wrong)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        (lambda total: 1 / total, {"quantity": "mean_rt"}),
        (lambda total: 1 / total**2, {"quantity": "var_rt", "response": 0}),
        (lambda total: lambda rt: 1 - np.exp(-total * rt), {"quantity": "cdf"}),
        (lambda total: lambda rt: 1 - np.exp(-total * rt), {"quantity": "cdf", "response": 1, "conditional": True}),
        (lambda total: lambda rt: (1 - np.exp(-total * rt)) / total, {"quantity": "cdf", "response": 1}),
    ],
)
def test_each_quantity_tells_the_right_rate_from_a_wrong_one(formula, options):
    total = np.array([2.0, 4.0])
    assert ebrw.check_formula(formula(total), RACE, seed=2, **options)
    assert not ebrw.check_formula(formula(1.05 * total), RACE, seed=2, **options)


def test_a_model_is_checked_by_its_labels_with_its_exemplars_racing():
    model = ebrw.EBRW([0.0, 1.0], ["low", "high"], sensitivity=1, threshold=2)
    expected = 1 / (1 + np.exp(-2 * np.array([1, 0.5])))
    assert ebrw.check_formula(expected, model, [0, 0.25], response="low", engine="race", seed=3)
    assert not ebrw.check_formula(expected, model, [0, 0.25], response="high", engine="race", seed=3)


def test_an_unseeded_verdict_can_be_repeated():
    first = ebrw.check_formula(ruin, WALK, n=1000)
    assert ebrw.check_formula(ruin, WALK, n=1000, seed=first.seed).checks.equals(first.checks)


def test_probes_with_too_few_trials_are_reported():
    walk = ebrw.RandomWalk([1.0, 1.0], [1.0, 0.0], threshold=1)
    assert "1 of 2 probes could not be tested" in str(ebrw.check_formula(0.5, walk, quantity="mean_rt", response=1))


def test_a_cdf_for_a_response_that_never_comes_is_contradicted():
    walk = ebrw.RandomWalk(1.0, 0.0, threshold=1)
    assert not ebrw.check_formula(lambda rt: (1 - np.exp(-rt)) / 2, walk, quantity="cdf", response=1, n=1000, seed=1)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        (lambda rate_c: 0.5, {}, "argument of the formula 'rate_c'"),
        ([0.5, 0.5, 0.5], {}, "must have shape"),
        (np.nan, {}, "must be finite"),
        (0.5, {"quantity": "mean"}, "Did you mean 'mean_rt'"),
        (0.5, {"quantity": "cdf"}, "must be a function"),
        (0.5, {"quantity": "var_rt", "n": 100}, "Raise n"),
        (0.5, {"n": 0}, "nothing to simulate"),
        (0.5, {"error_rate": 0}, "error_rate"),
        (0.5, {"probes": [1]}, "without any"),
    ],
)
def test_bad_requests_name_the_cause(formula, options, message):
    with pytest.raises(ValueError, match=message):
        ebrw.check_formula(formula, WALK, **options)


def test_counts_are_tested_exactly():
    assert statistics.count_test(0, 100, 0.0).p_value == 1
    assert statistics.count_test(1, 10**6, 0.0).p_value == 0
    assert statistics.count_test(100, 100, 1.01).p_value == 0
    assert statistics.count_test(1, 100, 1e-4).p_value == pytest.approx(2 * (1 - 0.9999**100))


def test_the_mean_test_keeps_its_level_on_skewed_data_where_a_plain_one_does_not():
    samples = np.random.default_rng(0).exponential(size=(20_000, 100))
    most = stats.binom.isf(1e-4, len(samples), 0.005)  # false alarms in one tail, at a two-sided level of 1%
    low = samples[samples.mean(axis=1) < 0.9]
    assert sum(statistics.mean_test(sample, 1).p_value < 0.01 for sample in low) <= most
    assert (stats.ttest_1samp(low, 1, axis=1).pvalue < 0.01).sum() > most
