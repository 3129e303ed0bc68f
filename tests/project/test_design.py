import numpy as np
import pytest
from commands import study

from ebrw.project import read_model_file


def test_half_the_probes_are_new(tmp_path):
    (tmp_path / "m.toml").write_text('model = "Recognition"\n[design]\nset_sizes = [1, 3]\nrepeats = 2')
    counts = read_model_file(tmp_path / "m.toml").design.trials().value_counts().to_dict()
    assert counts == {(1, 0): 2, (1, 1): 2, (3, 0): 6, (3, 1): 2, (3, 2): 2, (3, 3): 2}


def test_lists_of_items_have_the_lag_that_they_claim(tmp_path):
    trials = read_model_file(study(tmp_path, "Recognition", "[design]\nset_sizes = [2, 4]")).design.trials()
    for size, lag, items, probe in trials[["set_size", "lag", "study_list", "probe"]].itertuples(index=False):
        assert len(set(items)) == size
        assert items[-lag] == probe if lag else probe not in items


def test_blocks_are_predicted_as_in_python(tmp_path):
    rest = '[parameters]\npractice = "blocks"\nbackground = 1\n[design]\nblocks = 3'
    file = read_model_file(study(tmp_path, "EBRW", rest))
    ours, theirs = file.design.predict(file.model), file.model.predict(file.probes, block=[1, 2, 3])
    both = ours.merge(theirs, on=["probe", "block", "response"])
    assert len(both) == len(ours) == 30
    np.testing.assert_allclose(both["mean_rt_x"], both["mean_rt_y"])


def test_a_file_keeps_its_order_and_counts(tmp_path):
    (tmp_path / "design.csv").write_text("probe,count,response\ns4,2,B\ns1,1,A\n")
    trials = read_model_file(study(tmp_path, rest='[design]\nfile = "design.csv"\nrepeats = 2')).design.trials()
    assert trials.to_dict("list") == {"probe": ["s4", "s4", "s1"] * 2}


@pytest.mark.parametrize(
    ("model", "rest", "message"),
    [
        ("GCM", "[design]\nrepeats = 1000000000", "10,000,000"),
        ("GCM", "[design]\nset_sizes = [1]", "recognition of study lists"),
        ("GCM", '[parameters]\npractice = "blocks"', "needs blocks"),
        ("Recognition", "[design]\nset_sizes = [5]", "below the number of items"),
    ],
)
def test_refusals(model, rest, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        read_model_file(study(tmp_path, model, rest)).design.trials()
