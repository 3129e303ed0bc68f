import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

import ebrw

RNG = np.random.default_rng(0)
POINTS, LABELS = RNG.normal(size=(7, 3)), list("ABABBAA")


def rates(model, probes, **conditions):
    return np.stack([(walk := model.distribution(probes, **conditions)).rate_a, walk.rate_b], axis=1)


def similarity(a, b, sensitivity=2.0):
    return np.exp(-sensitivity * cdist(a, b) / np.sqrt(np.shape(a)[1]))


@pytest.mark.parametrize(
    ("metric", "kind"),
    [(1, "exponential"), (2, "exponential"), (2, "gaussian"), (1.5, "gaussian"), (0.7, "exponential")],
)
@pytest.mark.parametrize(("probes", "exemplars", "dimensions"), [(1, 2, 1), (37, 13, 3), (3, 300, 40), (700, 900, 2)])
def test_rates_follow_equations_1_to_5(metric, kind, probes, exemplars, dimensions):
    stored, shown = RNG.normal(size=(exemplars, dimensions)), RNG.normal(size=(probes, dimensions))
    shown[0] = stored[0]
    weights = RNG.dirichlet(np.ones(dimensions))
    strength = RNG.random(exemplars)
    labels = np.arange(exemplars) % 2
    model = ebrw.EBRW(
        stored,
        labels,
        sensitivity=0.8,
        weights=weights,
        metric=metric,
        similarity=kind,
        strength=strength,
        background=0.1,
    )
    distance = (np.abs(shown[:, None] - stored) ** metric @ weights) ** (1 / metric)
    activation = strength * np.exp(-0.8 * distance ** (2 if kind == "gaussian" else 1))
    assert rates(model, shown) == pytest.approx(activation @ np.eye(2)[labels] + 0.1, rel=1e-12)


def test_equal_thresholds_give_equation_6():
    summed = similarity(POINTS, POINTS) @ np.eye(2)[[(label == "B" and 1) or 0 for label in LABELS]] + 0.2
    walk = ebrw.EBRW(POINTS, LABELS, background=0.2, threshold=4).distribution(POINTS)
    assert walk.probability(0) == pytest.approx(summed[:, 0] ** 4 / (summed**4).sum(axis=1), rel=1e-12)


def test_probabilistic_feedback_splits_an_exemplars_strength():
    split = ebrw.EBRW([[0], [0], [1]], ["A", "B", "B"], strength=[0.75, 0.25, 1])
    for feedback in [{"A": 0.75, "B": 0.25}, "B"], pd.DataFrame({"B": [0.25, 1], "A": [0.75, 0]}):
        assert rates(ebrw.EBRW([[0], [1]], feedback), [0.3]) == pytest.approx(rates(split, [0.3]))


def test_a_similarity_matrix_is_used_as_given():
    names = list("pqrstuv")
    matrix = pd.DataFrame(similarity(POINTS, POINTS), names, names)
    expected = rates(ebrw.EBRW(POINTS[:5], LABELS[:5]), POINTS[[6, 0]])
    assert rates(ebrw.EBRW(names[:5], LABELS[:5], similarity=matrix), ["v", "p"]) == pytest.approx(expected)
    assert rates(ebrw.EBRW(range(5), LABELS[:5], similarity=matrix.to_numpy()), [6, 0]) == pytest.approx(expected)


def test_labelled_inputs_are_matched_by_label():
    table = pd.DataFrame(POINTS, list("pqrstuv"), ["x", "y", "z"])
    strength = pd.Series(np.arange(1.0, 8), table.index)
    weights = pd.Series([0.5, 0.3, 0.2], table.columns)
    model = ebrw.EBRW(table, pd.Series(LABELS, table.index)[::-1], strength=strength[::-1], weights=weights[::-1])
    plain = ebrw.EBRW(POINTS, LABELS, strength=strength.to_numpy(), weights=weights.to_numpy())
    assert rates(model, table[["z", "x", "y"]].assign(note="text")) == pytest.approx(rates(plain, POINTS))
    assert model.predict(["s"])["probe"].tolist() == ["s", "s"]


@given(st.permutations(range(7)), st.sampled_from([("A", "B"), ("z", "a"), (2, -1), (True, False)]))
def test_relabelling_and_reordering_change_nothing(order, names):
    def predicted(order, names):
        labels = [names[LABELS[at] == "B"] for at in order]
        table = ebrw.EBRW(POINTS[order], labels, threshold={names[0]: 2, names[1]: 5}).predict(POINTS)
        return table[table["response"] == names[0]][["probability", "mean_rt", "sd_rt"]].to_numpy()

    assert predicted(list(order), names) == pytest.approx(predicted(list(range(7)), ("A", "B")), rel=1e-11)


def test_a_model_does_not_change_with_the_arrays_it_was_given():
    points = POINTS.copy()
    model = ebrw.EBRW(points, LABELS)
    points += 1
    assert rates(model, POINTS) == pytest.approx(rates(ebrw.EBRW(POINTS, LABELS), POINTS))


def test_block_b_has_b_minus_one_copies():
    model = ebrw.EBRW(POINTS, LABELS, practice="blocks", background=0.3)
    once = rates(ebrw.EBRW(POINTS, LABELS), POINTS[:1])
    assert rates(model, POINTS[:1], block=[1, 2, 5]) == pytest.approx(np.array([[0], [1], [4]]) * once + 0.3)


@pytest.mark.parametrize("decay", [0, 0.8])
def test_a_trial_is_predicted_from_that_persons_earlier_trials(decay):
    table = pd.DataFrame(POINTS, columns=["x", "y", "z"])
    trials = table.sample(90, replace=True, random_state=1, ignore_index=True)
    trials = trials.assign(category=RNG.choice(["A", "B", None], 90), participant=RNG.choice(["s1", "s2"], 90))
    model = ebrw.EBRW(table, LABELS, practice="trials", background=0.1, decay=decay, asymptote=0.05, strength=2)
    expected = np.full((90, 2), 0.1)
    for _, own in trials.groupby("participant"):
        near = similarity(own[["x", "y", "z"]], own[["x", "y", "z"]])
        for now, row in enumerate(own.index):
            for then, category in enumerate(own["category"][:now]):
                if pd.notna(category):
                    expected[row, int(category == "B")] += near[now, then] * (2 * (now - then) ** -decay + 0.05)
    assert rates(model, trials) == pytest.approx(expected, rel=1e-10)
    trace = model.trace(trials, seed=0)
    assert set(trace["winner"][trace["probe"] == 0]) == {"background"}


def test_traces_are_the_race_engines_trials_and_winners_follow_activation():
    model = ebrw.EBRW(POINTS, LABELS, step_time=0.1, residual=0.3)
    trace = model.trace(POINTS[:1], 5000, seed=3)
    trials = model.simulate(POINTS[:1], 5000, seed=3, engine="race")
    last = trace.groupby("trial").last()
    assert (last["time"] + 0.3).to_numpy() == pytest.approx(trials["rt"].to_numpy())
    assert last["counter"].map({3: "A", -3: "B"}).tolist() == trials["response"].tolist()
    share = similarity(POINTS[:1], POINTS)[0] / similarity(POINTS[:1], POINTS).sum()
    z = (np.bincount(trace["winner"], minlength=7) / len(trace) - share) / np.sqrt(share * (1 - share) / len(trace))
    assert np.abs(z).max() < 4  # seven comparisons at a family-wise rate under 1e-3


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: ebrw.EBRW(POINTS, LABELS, weights=[0.5, 0.5, 0.5]), "weights.*sums to 1.5"),
        (lambda: ebrw.EBRW(POINTS, LABELS, weights=[0.5, 0.5]), "weights.*3 dimensions"),
        (lambda: ebrw.EBRW(POINTS, LABELS, strength=[1, 2]), "strength.*7 exemplars"),
        (lambda: ebrw.EBRW(POINTS, LABELS, strength=-1), "strength must be"),
        (lambda: ebrw.EBRW(POINTS, LABELS, threshold=0.5), "threshold must be at least 1"),
        (lambda: ebrw.EBRW(POINTS, LABELS, threshold=(2, 3)), "mapping with every response"),
        (lambda: ebrw.EBRW(POINTS, LABELS, threshold={"A": 2, "C": 3}), "unknown threshold label 'C'"),
        (lambda: ebrw.EBRW(POINTS, LABELS, similarity="gausian"), "Did you mean 'gaussian'"),
        (lambda: ebrw.EBRW(POINTS, LABELS[:5]), "7 exemplars but 5 categories"),
        (lambda: ebrw.EBRW(POINTS, ["A"] * 7), "at least two categories"),
        (lambda: ebrw.EBRW(POINTS, [*LABELS[:6], np.nan]), "missing label"),
        (lambda: ebrw.EBRW([[0], [1]], [{"A": 0.5, "B": 0.4}, "B"]), "sum to 0.9"),
        (lambda: ebrw.EBRW([[0], [np.nan]], ["A", "B"]), "exemplars must be finite.*position 1, 0"),
        (lambda: ebrw.EBRW(pd.DataFrame({"x": [1, "two"]}), ["A", "B"]), "row 1, column 'x' is 'two'"),
        (lambda: ebrw.EBRW(POINTS, LABELS).predict([[1, 2]]), "3 dimensions"),
        (lambda: ebrw.EBRW(POINTS, LABELS).predict([[0, 0, 0], [900, 0, 0]]), "Probe 1 activates nothing"),
        (lambda: ebrw.EBRW(POINTS, LABELS, practice="trials").predict(POINTS), "needs a positive background"),
        (lambda: ebrw.EBRW(POINTS, LABELS, practice="blocks").predict(POINTS, block=1), "needs a positive background"),
        (lambda: ebrw.EBRW(POINTS, LABELS, practice="blocks").predict(POINTS), "block"),
        (lambda: ebrw.EBRW(POINTS, LABELS).simulate(POINTS, 10**10), "limited to"),
    ],
)
def test_bad_input_is_named(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
