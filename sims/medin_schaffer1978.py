"""Medin and Schaffer's (1978) 5-4 structure: exemplar and prototype models, fitted by least squares."""

import sys

import pandas as pd
from common import data_folder

import ebrw

BEST_KNOWN = {"GCM": 0.0595, "Prototype": 0.2049}

stimuli = pd.read_csv(data_folder("medin_schaffer1978", __doc__) / "five_four.csv")
trained = stimuli.dropna(subset="category")
models = [
    ebrw.GCM(trained.loc[:, "d1":"d4"], trained["category"], metric=1),
    ebrw.Prototype([[1] * 4, [0] * 4], [1, 2], metric=1),
]
proportions = pd.DataFrame({"probe": stimuli.index, "response": 1, "proportion": stimuli["p_cat1"]})
fits = [ebrw.fit(model, proportions, stimuli.loc[:, "d1":"d4"]) for model in models]

print(*fits, sep="\n\n")
sys.exit(0 if all(round(fit.loss, 4) <= BEST_KNOWN[fit.name] for fit in fits) else "A better fit is known.")
