import pandas as pd
import pytest
from study.colours import COLOURS, EBRW, GCM, STIMULI

import ebrw
from ebrw.study import sweep


def test_each_point_is_the_models_own_prediction():
    thresholds = [2, {"A": 2, "B": 4}]
    result = sweep(EBRW, COLOURS, {"sensitivity": [1.0, -1.0, 3.0], "threshold": thresholds}, workers=1)
    rows = result.predictions
    assert len(rows) == 4 * 24
    rows = rows[(rows["sensitivity"] == 3) & (rows["threshold"] == str(thresholds[1]))]
    expected = EBRW.replace(sensitivity=3, threshold=thresholds[1]).predict(COLOURS)
    pd.testing.assert_frame_equal(rows.iloc[:, 2:].reset_index(drop=True), expected, check_exact=True)
    assert result.failures["sensitivity"].tolist() == [-1, -1]
    assert "sensitivity must be" in result.notes[0]
    figure = result.plot("threshold", "B")
    figure.canvas.draw()
    assert [ax.get_ylabel() for ax in figure.axes] == ["P(B)", "Mean RT of B (s)"] * 2
    assert figure.axes[2].lines[0].get_ydata()[1] == expected["probability"][1]


def test_conditions_and_missed_deadlines_keep_their_rows():
    model = ebrw.EBRW(*STIMULI, practice="blocks", background=1.0, time_scale=0.1)
    result = sweep(model, COLOURS[:2], {"deadline": [0.5, float("inf")]}, block=[1, 2], workers=1)
    rows = result.predictions
    assert rows["response"].isna().sum() == 4
    assert rows.groupby(["deadline", "probe", "block"])["probability"].sum().tolist() == pytest.approx([1] * 8)
    assert len(result.plot().axes[0].lines) == 4


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({}, "needs a model"),
        ({"sensitivty": [1]}, "Did you mean 'sensitivity'"),
        ({"sensitivity": 2}, "must be a list"),
        ({"sensitivity": [-1]}, "Every task"),
        ({"sensitivity": range(1000), "scaling": range(1000)}, "limit is 200,000"),
    ],
)
def test_bad_grids_are_refused(values, message):
    with pytest.raises(ValueError, match=message):
        sweep(GCM, COLOURS, values, workers=1)
