import numpy as np
import pandas as pd
import pytest
from commands import run, simulated, study

from ebrw.project import read_model_file


def test_a_model_file_to_stdout_or_a_file(tmp_path):
    file = read_model_file(study(tmp_path, "EBRW", "[parameters]\nthreshold = { A = 2, B = 4 }"))
    printed = run("predict", file.path).table
    pd.testing.assert_frame_equal(printed, file.model.predict(file.probes), check_dtype=False)
    assert run("predict", file.path, "--out", tmp_path / "p.csv").out == ""
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "p.csv"), printed)


def test_a_saved_fit_predicts_each_participant_and_level(tmp_path):
    trials = pd.read_csv(simulated(study(tmp_path), "--participants", 2)).query("probe != 't1'")
    trials["speed"] = np.resize(["fast", "slow"], len(trials))
    file = read_model_file(study(tmp_path, rest='[fit]\nvary = { sensitivity = "speed" }'))
    fit = file.fit(trials, workers=1)
    fit.save(tmp_path / "fit.json")
    assert len(run("predict", tmp_path / "fit.json").table) == 2 * 2 * 4 * 2
    (tmp_path / "new.csv").write_text("probe\nt1\n")
    table = run("predict", tmp_path, "--design", tmp_path / "new.csv").table.query("response == 'A'")
    assert len(table) == 4
    for row in table.itertuples():
        model = fit.model_for(participant=row.participant, speed=row.speed)
        assert row.probability == pytest.approx(model.predict(file.probes.loc[["t1"]])["probability"][0])


def test_refusals(tmp_path):
    model = study(tmp_path)
    assert run("predict", model, "--out", tmp_path / "stimuli.csv").refused("would overwrite the input")
    assert run("predict", model, "--out", tmp_path / "p.xlsx").refused("must end in .csv")
    assert run("predict", tmp_path / "stimuli.csv").refused("is not a model file")
    assert run("predict", tmp_path / "absent.toml").refused("absent.toml: cannot be read")
