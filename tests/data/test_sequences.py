from collections import defaultdict

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from ebrw.data.sequences import (
    need_odds,
    power_law_sequence,
    presentation_curves,
    trial_segments,
    uniform_sequence,
)


@pytest.fixture(scope="module")
def people(human_data):
    return pd.read_csv(human_data / "devraj2021" / "exp1_trials.csv.gz")


def equation_6(t, start):
    if t == start:
        return 10
    return ((t - start) / 1000) ** -0.3 - 0.35**-0.3 if start < t <= start + 350 else 0


def counts_by_bin_and_rank(trials):
    rank = trials.groupby("participant").stimulus.transform(lambda shown: pd.factorize(shown)[0])
    counts = np.zeros((18, 14))
    np.add.at(counts, ((trials.trial - 1) // 35, rank), 1)
    return counts


def test_curves_are_equation_6():
    expected = [[equation_6(t, 35 * i) for i in range(14)] for t in range(616)]
    np.testing.assert_allclose(presentation_curves(), expected, atol=1e-12)


@pytest.mark.parametrize(("change", "matches"), [({}, True), ({"exponent": -0.4}, False)])
def test_draws_follow_the_binned_curves(change, matches):
    trials = power_law_sequence(14, participants=400, seed=1, **change)
    counts = pd.crosstab(trials.block, trials["rank"]).to_numpy()
    weights = np.array([[equation_6(t, 35 * i) for i in range(14)] for t in range(630)])
    weights = weights.reshape(18, 35, 14).sum(axis=1)
    expected = weights * (counts.sum(axis=1) / weights.sum(axis=1))[:, None]
    possible = expected > 0
    assert (stats.chisquare(counts[possible], expected[possible], ddof=17).pvalue > 0.001) == matches


@pytest.mark.parametrize(("change", "matches"), [({}, True), ({"exponent": -0.5}, False), ({"spike": 50}, False)])
def test_counts_by_bin_and_rank_match_the_real_lists(people, change, matches):
    real = counts_by_bin_and_rank(people[people.condition == "experimental"])
    ours = counts_by_bin_and_rank(power_law_sequence(14, participants=600, seed=2, **change))
    tables = [np.array([a, b])[:, a + b > 0] for a, b in zip(real, ours, strict=True)]
    tests = [stats.chi2_contingency(table, correction=False) for table in tables]
    p = stats.chi2.sf(sum(test.statistic for test in tests), sum(test.dof for test in tests))
    assert (p > 0.001) == matches


def test_uniform_blocks_are_independent_shuffles():
    trials = uniform_sequence(["a", "b", "c"], 300, participants=2, seed=3)
    orders = trials.groupby(["participant", "block"]).stimulus.agg("".join).value_counts()
    assert set(orders.index) == {"abc", "acb", "bac", "bca", "cab", "cba"}
    assert stats.chisquare(orders).pvalue > 0.001


@pytest.mark.parametrize("generate", [uniform_sequence, power_law_sequence])
def test_sequences_are_seeded_and_carry_the_stimulus_columns(generate):
    stimuli = pd.DataFrame({"image": ["x.png", "y.png", "z.png"]}, index=["x", "y", "z"])
    trials = generate(stimuli, participants=20, seed=4)
    assert (trials.image == trials.stimulus + ".png").all()
    assert trials[trials.trial == 1].stimulus.nunique() == 3
    assert trials.equals(generate(stimuli, participants=20, seed=4))
    assert not trials.equals(generate(stimuli, participants=20, seed=5))


@pytest.mark.parametrize("since", ["last", "first"])
@pytest.mark.parametrize("window", [1, 15])
def test_need_odds_equal_a_naive_count(window, since):
    trials = power_law_sequence(4, 150, participants=3, seed=6)
    shares = defaultdict(list)
    for shown in trials.groupby("participant").stimulus.agg(list):
        for t in range(len(shown) - window + 1):
            for item in set(shown[:t]):
                recency = shown[:t][::-1].index(item) + 1 if since == "last" else t - shown.index(item)
                shares[recency].append(shown[t : t + window].count(item) / window)
    result = need_odds(trials.sample(frac=1, random_state=0), window=window, since=since)
    assert result.recency.tolist() == sorted(shares)
    p = np.array([np.mean(shares[recency]) for recency in result.recency])
    np.testing.assert_allclose(result.probability, p)
    np.testing.assert_allclose(result.odds[p < 1], p[p < 1] / (1 - p[p < 1]))


def test_uniform_segments_are_runs_of_trials():
    trials = uniform_sequence(14, participants=2, seed=7).sample(frac=1, random_state=0)
    assert (trial_segments(trials).segment == (trials.trial - 1) // 56 + 1).all()


def test_leftovers_enlarge_the_drawn_segments_in_turn():
    trials = pd.DataFrame({"stimulus": list("ababababa" + "c")})
    result = trial_segments(trials, 3, leftovers=[[3, 1]]).groupby("stimulus").segment.agg(list)
    assert result.to_dict() == {"a": [1, 1, 2, 3, 3], "b": [1, 2, 3, 3], "c": [3]}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: uniform_sequence(["a", "a"]), "repeated"),
        (lambda: uniform_sequence("abc"), "stimuli must be"),
        (lambda: uniform_sequence(3, 2.5), "blocks"),
        (lambda: uniform_sequence(14, 10**9), "limit"),
        (lambda: uniform_sequence(pd.DataFrame({"block": [1, 2]})), "rename"),
        (lambda: power_law_sequence(14, 400), "before the last stimulus"),
        (lambda: power_law_sequence(2, 1000), "faded at trial 386"),
        (lambda: power_law_sequence(14, exponent=0.3), "exponent"),
        (lambda: need_odds(uniform_sequence(3, 2)), "window"),
        (lambda: need_odds(pd.DataFrame({"stimulus": ["a", None]})), "empty in row"),
        (lambda: trial_segments(pd.DataFrame({"stimulus": [1, 2], "trial": 1})), "repeat"),
        (lambda: trial_segments(uniform_sequence(3), 3, leftovers=[[0, 1]]), "leftovers"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
