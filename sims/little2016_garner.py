"""Colour classification by eight people (Little, Wang & Nosofsky, 2016): exemplar, prototype and boundary walks.

The tasks show different colours and so leave different memories. Each is fitted by itself, and the criteria summed.
"""

import pandas as pd
from common import data_folder

import ebrw

TASKS = [("control", [1]), ("control", [2]), ("correlated", [3]), ("correlated", [4]), ("filtering", [5, 6])]

folder = data_folder("little2016_garner", __doc__)
colours, tables = pd.read_csv(folder / "stimuli.csv", index_col="item"), []
for relevant, stimuli in colours.groupby("relevant"):
    for kind, task in TASKS:
        where = {"relevant": relevant, "task": task, "author_excluded": 0}
        trials = ebrw.read_trials(
            folder / "trials.csv", columns={"probe": "item", "rt": "rt_ms"}, rt_unit="ms", where=where
        )
        shown = stimuli[stimuli.index.isin(trials["probe"].astype(int))]
        points = shown[["mds_relevant"] if kind == "control" else ["mds_relevant", "mds_irrelevant"]]
        fits = [
            ebrw.fit(model(points, shown["category"]), trials, points)
            for model in (ebrw.EBRW, ebrw.PBRW, ebrw.BoundaryWalk)
        ]
        tables.append(ebrw.compare(fits, folds=0).by_participant.assign(task=kind))

table = pd.concat(tables)
print(table.groupby("model")[["free_parameters", "log_likelihood", "aic", "bic"]].sum().round(1))
for rows in "participant", "task":
    aic = table.pivot_table("aic", rows, "model", aggfunc="sum")
    print(f"\nAIC above the best model's, by {rows}:", aic.sub(aic.min(axis=1), axis=0).round(1), sep="\n")
