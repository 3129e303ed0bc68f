"""The human data of the chapter's figures, as the tables that their studies take."""

from pathlib import Path

import numpy as np
import pandas as pd

import ebrw
from ebrw.datasets import CorruptDataError, DataNotFoundError
from ebrw.evidence.points import numbers

_FOLDER, _FILE = "nosofsky_palmeri1997", "exp1_participant3.csv"
_MEASURED = ["saturation", "brightness", "obs_mean_rt_ms"]


def colour_means(folder: str | Path | None) -> pd.DataFrame:
    """Nosofsky and Palmeri's (1997) Participant 3: `saturation`, `brightness`, `category` and `observed_rt` (s)."""
    places = [] if folder is None else [Path(folder, _FOLDER, _FILE), Path(folder, _FILE)]
    path = next((place for place in places if place.is_file()), None)
    if path is None:
        raise DataNotFoundError(
            f"The {_FOLDER} table cannot be downloaded. Put it in the --data folder as {_FOLDER}/{_FILE}, with the "
            "columns stimulus, saturation, brightness, category (1 or 2) and obs_mean_rt_ms. Its numbers are in "
            "ebrw/reproduce_nosofsky_palmeri_1997.Rmd of https://github.com/crsh/cognitive_models."
        )
    table = ebrw.read_stimuli(path)
    if missing := [name for name in [*_MEASURED, "category"] if name not in table]:
        raise CorruptDataError(f"{path} has no column {missing[0]}.")
    if len(table) != 12 or set(table["category"].astype(str)) != {"1", "2"}:
        raise CorruptDataError(f"{path} must have 12 stimuli, of the categories 1 and 2.")
    saturation, brightness, rt_ms = numbers(str(path), table[_MEASURED]).T
    colours = pd.DataFrame({"saturation": saturation, "brightness": brightness}, table.index)
    # The chapter calls the category at the upper right A.
    category = table["category"].astype(str).map({"2": "A", "1": "B"})
    colours = colours.assign(category=category, observed_rt=rt_ms / 1000)
    colours.attrs["source"] = "Data: Nosofsky & Palmeri (1997), Participant 3"
    return colours


def recognition_trials(folder: str | Path | None, download: bool = False) -> pd.DataFrame:
    """The trials that the authors kept: `participant`, `rate`, `set_size`, `lag` (0 if new), `response` and `rt`."""
    kept = ebrw.datasets.donkin_nosofsky2012(folder, download=download).query("use == 1")
    trials = kept[["participant", "rate", "set_size"]].assign(
        lag=kept["lag"].fillna(0).astype(int), response=np.where(kept["key"] == 1, "old", "new"), rt=kept["rt_s"]
    )
    trials.attrs["source"] = "Data from related experiments: Nosofsky et al. (2011), Donkin & Nosofsky (2012b)"
    return trials
