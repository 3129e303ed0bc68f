import numpy as np
import pandas as pd
from commands import run, simulated, study

from ebrw.project import read_model_file


def test_choices_follow_the_predictions_of_their_own_probe(tmp_path):
    model, repeats = study(tmp_path, "EBRW", "[parameters]\nsensitivity = 1"), 2000
    trials = run("simulate", model, "--repeats", repeats, "--seed", 0).table
    observed = trials["response"].eq("A").groupby(trials["probe"]).mean().to_numpy()
    chance = run("predict", model).table.query("response == 'A'")["probability"].to_numpy()
    limit = 4 * np.sqrt(chance * (1 - chance) / repeats)
    assert (abs(observed - chance) < limit).all()
    assert not (abs(observed[::-1] - chance) < limit).all()
    assert trials["simulated"].all()


def test_the_reported_seed_repeats_a_run(tmp_path):
    model = study(tmp_path, "EBRW")
    first = run("simulate", model)
    assert run("simulate", model, "--seed", first.err.split()[-1]).out == first.out != run("simulate", model).out


def test_a_fit_to_counts_is_simulated_as_trials(tmp_path):
    counts = pd.read_csv(simulated(study(tmp_path), "--participants", 2)).value_counts().reset_index()
    read_model_file(study(tmp_path)).fit(counts, workers=1).save(tmp_path / "fit.json")
    sizes = run("simulate", tmp_path, "--repeats", 2).table.value_counts(["participant", "probe"])
    assert sizes.tolist() == [100] * 10
    assert run("simulate", tmp_path, "--participants", 2).refused("omit --participants")


def test_a_learner_gets_each_of_its_trials_back_once(tmp_path):
    rest = '[parameters]\npractice = "trials"\nbackground = 1\n[design]\nrepeats = 10\n'
    trials = pd.read_csv(simulated(study(tmp_path, rest=rest))).assign(half=np.repeat([1, 2], 25))
    trials.loc[3, "response"] = None
    file = read_model_file(study(tmp_path, rest=rest + '[fit]\nvary = { sensitivity = "half" }\neffort = 0.2'))
    file.fit(trials, workers=1).save(tmp_path / "fit.json")
    again = run("simulate", tmp_path).table
    pd.testing.assert_frame_equal(again[["probe", "half"]], trials[["probe", "half"]])


def test_too_many_trials_are_refused(tmp_path):
    assert run("simulate", study(tmp_path), "--participants", 10**9).refused("limit")
