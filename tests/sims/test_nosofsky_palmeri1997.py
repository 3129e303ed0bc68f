import runpy
from pathlib import Path

import pandas as pd
import pytest

SCRIPT = runpy.run_path(str(Path(__file__).parents[2] / "sims" / "nosofsky_palmeri1997.py"))
NAME, FILE, main = SCRIPT["NAME"], SCRIPT["FILE"], SCRIPT["main"]


def test_the_published_predictions_are_reproduced(human_data, tmp_path):
    assert main(["--data", str(human_data), "--out", str(tmp_path)]) == 0
    assert (tmp_path / f"{NAME}.png").is_file()


def test_missing_the_margin_fails(human_data, tmp_path):
    table = pd.read_csv(human_data / NAME / FILE)
    table.assign(pub_pred_rt_ms=table["pub_pred_rt_ms"] - 1).to_csv(tmp_path / FILE, index=False)
    assert main(["--data", str(tmp_path), "--out", str(tmp_path)]) == 1


def test_a_folder_without_the_data_is_named(tmp_path, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["--data", str(tmp_path)])
    assert FILE in capsys.readouterr().err
