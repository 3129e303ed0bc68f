import io
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.spatial import procrustes
from scipy.spatial.distance import pdist, squareform
from scipy.stats import spearmanr

from ebrw.data.scaling import mds

pytest.importorskip("sklearn")

# Three of the points are in line, so the additive constant can be recovered exactly.
POINTS = np.array([[0, 0], [1, 0], [3, 0], [0.3, 2], [2.2, 1.1], [1.4, 2.9], [3.1, 2.4]])
LABELS = list("gfedcba")
MATRIX = pd.DataFrame(9 - 2 * squareform(pdist(POINTS)), index=LABELS, columns=LABELS)
PAIRS = MATRIX.stack().reset_index().set_axis(["left", "right", "rating"], axis=1).query("left > right")


@pytest.mark.parametrize(
    ("ratings", "options"),
    [
        (MATRIX, {}),
        (MATRIX.to_numpy() / 100 - 5, {}),
        (MATRIX[LABELS[::-1]], {}),
        (pd.read_csv(io.StringIO(MATRIX.to_csv())), {}),
        (MATRIX.where(np.tri(7, k=-1, dtype=bool)), {}),
        (PAIRS, {"identical": 9}),
        (
            pd.concat([PAIRS.assign(rating=PAIRS.rating + shift, rater=shift) for shift in (-1, 1)]),
            {"columns": ("left", "right", "rating")},
        ),
    ],
)
def test_distances_are_recovered_from_every_layout(ratings, options):
    result = mds(ratings, **options)
    np.testing.assert_allclose(pdist(result), pdist(POINTS) / pdist(POINTS).max(), atol=1e-6)
    assert result.attrs["stress"] < 1e-6
    assert result.index.tolist() in (LABELS, list(range(7)))


def test_non_metric_scaling_ignores_a_monotone_distortion():
    distorted = np.exp(MATRIX)
    result = mds(distorted, metric=False)
    pd.testing.assert_frame_equal(result, mds(MATRIX, metric=False))
    assert spearmanr(pdist(result), pdist(POINTS)).statistic > 0.98
    assert procrustes(POINTS, result)[2] < procrustes(POINTS, mds(distorted))[2]


@pytest.mark.parametrize("metric", [True, False])
def test_ekman_gives_the_colour_circle(human_data, metric):
    ratings = pd.read_csv(human_data / "ekman1954" / "similarity.csv", index_col=0)
    result = mds(ratings, metric=metric)
    assert result.index.tolist() == ratings.index.tolist()
    position = result.d1.to_numpy() + 1j * result.d2.to_numpy()
    turns = np.angle(np.roll(position, -1) / position)
    assert abs(np.sign(turns).sum()) == 14  # in order of wavelength,
    assert abs(turns.sum()) == pytest.approx(2 * np.pi)  # once round,
    assert np.abs(position).min() > 0.8 * np.abs(position).max()  # on a ring


def test_stress_is_kruskals_first_formula():
    result = mds(MATRIX, 1)
    fitted, target = pdist(result), pdist(POINTS)
    # At a minimum of raw stress, Stress-1 is the tangent of the angle between the two sets of distances.
    cosine = fitted @ target / np.linalg.norm(fitted) / np.linalg.norm(target)
    assert result.attrs["stress"] == pytest.approx(np.tan(np.arccos(cosine)))


@pytest.mark.parametrize(
    ("ratings", "options", "message"),
    [
        (-MATRIX, {}, "negate dissimilarities"),
        (MATRIX * 0, {}, "same rating"),
        (MATRIX.rename(columns={"a": "z"}), {}, "same labels"),
        (MATRIX, {"dimensions": 7}, "dimensions"),
        (PAIRS.iloc[1:], {}, "1 lack one, such as g and f"),
        (PAIRS.assign(rating="high"), {}, "not a finite number"),
        (PAIRS.assign(left=None), {}, "label is missing"),
        (PAIRS, {"identical": 1}, "identical"),
        (PAIRS, {"columns": ("left", "right", "score")}, "columns must name"),
    ],
)
def test_bad_input_is_named(ratings, options, message):
    with pytest.raises(ValueError, match=message):
        mds(ratings, **options)


def test_a_missing_library_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn.manifold", None)
    with pytest.raises(ImportError, match=r"ebrw\[mds\]"):
        mds(MATRIX)
