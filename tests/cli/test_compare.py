import pandas as pd
import pytest
from commands import run, simulated, study

from ebrw.report import folder

# Exclusive or: both prototypes lie at the centre, so only exemplars can tell the categories apart.
XOR = "stimulus,size,angle,category\ns1,0,0,A\ns2,1,1,A\ns3,0,1,B\ns4,1,0,B\n"


def test_the_true_model_wins_from_model_files_and_from_their_saved_fits(tmp_path, monkeypatch):
    monkeypatch.setattr(folder, "fit_page", lambda fit: "")
    files = [study(tmp_path, name, stimuli=XOR, name=f"{name}.toml") for name in ("Prototype", "GCM")]
    trials = simulated(files[1], "--participants", 2)
    out = tmp_path / "out"
    options = ("--folds", 2, "--workers", 1)
    ended = run("compare", *files, trials, "--out", out, *options)
    assert "400 simulated rows" in ended.out
    table = pd.read_csv(out / "comparison.csv")
    assert table["model"].tolist() == ["GCM", "Prototype"]
    assert table["aic_weight"][0] == pytest.approx(1)
    assert table["cv_log_likelihood"].is_monotonic_decreasing
    assert "Simulated data." in (out / "comparison.html").read_text(encoding="utf-8")
    run("compare", out / "1-Prototype", out / "2-GCM" / "fit.json", "--out", tmp_path / "again", *options)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "again" / "comparison.csv"), table)


def test_refusals_come_before_any_fit(tmp_path):
    walk, choice = study(tmp_path, "EBRW", name="walk.toml"), study(tmp_path)
    trials = simulated(walk)
    assert run("compare", walk, choice, trials, "--out", tmp_path / "out").refused("--objective choices")
    assert run("compare", walk, choice, trials, "--folds", 1).refused("--folds")
    assert run("compare", walk, choice).refused("Give the trials")
    assert run("compare", walk, trials).refused("two or more")
    assert run("compare", tmp_path / "absent", trials).refused("absent is not a saved fit")
    assert not (tmp_path / "out").exists()
