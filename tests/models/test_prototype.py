import itertools

import numpy as np
import pandas as pd
import pytest

import ebrw
from ebrw.designs import probabilistic_feedback


def test_devrajs_equations_1_to_3():
    stimuli = np.array(list(itertools.product([0, 1], repeat=6)))
    weights, prototypes = np.arange(1, 7) / 21, np.array([[0] * 6, [1] * 6])
    similarity = np.exp(-7 * np.abs(stimuli[:, None] - prototypes) @ weights)
    model = ebrw.Prototype(prototypes, [1, 2], sensitivity=7, weights=weights, metric=1)
    expected = similarity[:, 0] / similarity.sum(axis=1)
    np.testing.assert_allclose(model.distribution(stimuli).probability(0), expected, rtol=1e-12)


def test_prototypes_are_averaged_by_feedback():
    model = ebrw.Prototype([[0, 0], [4, 2], [8, 8]], ["A", {"A": 0.25, "B": 0.75}, "B"], background=0.1)
    expected = np.array([[1 / 1.25, 0.5 / 1.25], [11 / 1.75, 9.5 / 1.75]])
    np.testing.assert_allclose(model.evidence.prototypes, expected)
    rates = np.exp(-2 * np.sqrt(((expected - [3, 3]) ** 2).mean(axis=1))) + 0.1
    np.testing.assert_allclose(model.predict([[3, 3]])["probability"], rates / rates.sum())


@pytest.mark.parametrize("condition", ["4/8", "5/9"])
def test_only_exemplars_tell_the_probabilistic_pair_from_the_deterministic(condition):
    design = probabilistic_feedback(condition)
    points, correct = design[["saturation", "brightness"]], (design["category"] == "B").to_numpy(int)

    def gaps(kind):
        walk = kind(points, design[["A", "B"]]).distribution(points)
        measures = np.array([walk.probability(correct), walk.mean_rt()])
        return measures[:, design["pair"] == "probabilistic"] - measures[:, design["pair"] == "deterministic"]

    assert design.index[design["pair"] == "probabilistic"].tolist() == list(map(int, condition.split("/")))
    np.testing.assert_allclose(gaps(ebrw.PBRW), 0, atol=1e-12)
    accuracy, rt = gaps(ebrw.EBRW)
    assert (accuracy < -0.05).all()
    assert (rt > 0.05).all()


def test_pbrw_is_ebrw_with_one_exemplar_per_category():
    averaged = ebrw.PBRW([0, 2, 3, 5, 9], list("aabbc"), background=0.1).predict([1.5, 6])
    pd.testing.assert_frame_equal(averaged, ebrw.EBRW([1, 4, 9], list("abc"), background=0.1).predict([1.5, 6]))


def test_a_similarity_matrix_serves_given_prototypes_only():
    matrix = np.array([[0.6, 0.2, 0.1]])
    assert ebrw.Prototype([1, 0], ["A", "B"], similarity=matrix).predict([0])["probability"][0] == pytest.approx(0.25)
    with pytest.raises(ValueError, match="Averaging needs coordinates"):
        ebrw.Prototype([0, 1, 2], list("AAB"), similarity=matrix)


def test_a_category_with_no_exemplar_is_refused():
    with pytest.raises(ValueError, match="'B'"):
        ebrw.Prototype([0, 1], [{"A": 1, "B": 0}, "A"])
