"""Each script checks its own result against the published or best known one, and exits with that verdict."""

import runpy
from pathlib import Path

import pytest

import ebrw

SIMS = Path(__file__).parents[2] / "sims"


@pytest.mark.parametrize(
    "name", ["nosofsky1989", "shin_nosofsky1992", "medin_schaffer1978", "nosofsky_palmeri1997_fit"]
)
def test_the_script_meets_its_mark(name, human_data, monkeypatch):
    monkeypatch.syspath_prepend(SIMS)
    monkeypatch.setattr("sys.argv", [name, "--data", str(human_data)])
    with pytest.raises(SystemExit, match=r"^0$"):
        runpy.run_path(str(SIMS / f"{name}.py"))


@pytest.mark.parametrize(("participant", "floor"), [(1, 3840), (2, 3098)])
def test_the_default_search_gets_past_local_optima(human_data, participant, floor):
    trials = ebrw.datasets.donkin_nosofsky2012(human_data).query(f"participant == {participant} and use == 1")
    trials = trials[trials["correct"] == (trials["key"] == trials["is_old"])]
    trials = ebrw.read_trials(trials, columns={"response": "key", "rt": "rt_s"}, responses={1: "old", 0: "new"})
    assert ebrw.fit(ebrw.Recognition(), trials).log_likelihood >= floor
