"""Natural things to type work, and slips that would give a wrong answer in silence are refused."""

import pandas as pd
import pytest

import ebrw

COLOURS = ebrw.designs.twelve_colours()
POINTS, CATEGORY = COLOURS[["saturation", "brightness"]], COLOURS["category"]
MODEL = ebrw.GCM(POINTS, CATEGORY, weights=[0.8, 0.2])


@pytest.mark.parametrize("column", ["category", "Stimulus", "Unnamed: 0"])
def test_a_column_of_labels_is_not_taken_for_a_dimension(column):
    with pytest.raises(ValueError, match="looks like labels"):
        ebrw.EBRW(POINTS.assign(**{column: [1, 2] * 6}), CATEGORY)


def test_a_dimension_may_decide_the_category():
    table = pd.DataFrame({"shape": [0, 0, 1, 1], "size": [0, 1, 0, 1]})
    assert ebrw.GCM(table, table["shape"]).responses == (0, 1)


@pytest.mark.parametrize("column", ["stimulus", "probe"])
def test_trials_are_not_matched_to_row_numbers_when_a_column_has_the_labels(column):
    trials, unindexed = MODEL.simulate(POINTS.loc[1:11], 2, seed=1), POINTS.reset_index(names=column)
    with pytest.raises(ValueError, match=f"set_index\\('{column}'\\)"):
        MODEL.log_likelihood(trials, unindexed)
    assert MODEL.log_likelihood(trials, unindexed.set_index(column)) == MODEL.log_likelihood(trials, POINTS)
    by_number = MODEL.simulate(unindexed, 2, seed=1)
    assert MODEL.log_likelihood(by_number, unindexed) == MODEL.log_likelihood(by_number, POINTS.to_numpy())


def test_whole_numbers_that_could_be_labels_or_coordinates_are_refused():
    with pytest.raises(ValueError, match="labels or coordinates"):
        MODEL.predict([2, 9])
    assert MODEL.predict([2.0, 9.0]).equals(MODEL.predict([[2, 9]]))


def test_series_with_other_labels_are_not_matched_by_position():
    with pytest.raises(ValueError, match="cannot be matched"):
        ebrw.GCM(POINTS.loc[1:8], CATEGORY.loc[5:12])
    with pytest.raises(ValueError, match="cannot be matched"):
        MODEL.replace(weights=pd.Series({"bright": 0.2, "sat": 0.8}))
    for same in CATEGORY[::-1], CATEGORY.reset_index(drop=True), CATEGORY.rename(str):
        assert ebrw.GCM(POINTS, same, weights=[0.8, 0.2]) == MODEL


@pytest.mark.parametrize(
    "probes",
    [POINTS.loc[2], POINTS.loc[2][::-1], COLOURS.loc[2], POINTS.loc[2].to_dict(), POINTS.loc[[2]].to_dict("list")],
)
def test_a_row_or_a_mapping_is_read_by_its_names(probes):
    assert MODEL.predict(probes)["probability"].equals(MODEL.predict(POINTS.loc[[2]])["probability"])


def test_a_symbol_or_a_rule_by_name_gets_advice():
    with pytest.raises(ValueError, match="symbol of 'scaling'"):
        MODEL.replace(gamma=2)
    with pytest.raises(ValueError, match="symbol of 'sensitivity'"):
        ebrw.EBRW(POINTS, CATEGORY, c=2)
    with pytest.raises(ValueError, match=r"rule=ebrw\.LBA"):
        ebrw.Recognition(rule="LBA")


def test_a_column_is_still_many_probes_on_one_dimension():
    sizes = pd.DataFrame({"size": [1.0, 2.0, 4.0]}, index=list("abc"))
    model = ebrw.GCM(sizes, list("AAB"))
    assert model.predict(sizes["size"]).equals(model.predict(sizes))
    assert MODEL.predict(POINTS.loc[2])["probe"].tolist() == [2, 2]
