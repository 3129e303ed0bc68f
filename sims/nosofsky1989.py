"""Nosofsky (1989): the GCM, fitted to response counts, gives the published parameters to within .01."""

import sys

import pandas as pd
from common import data_folder

import ebrw

PUBLISHED = pd.DataFrame(
    [[0.10, 1.60, 0.50], [0.98, 3.20, 0.43]], ["size", "angle"], ["weights[angle]", "sensitivity", "bias[1]"]
)

counts = pd.read_csv(data_folder("nosofsky1989", __doc__) / "counts.csv")
ours = []
for condition in PUBLISHED.index:
    rows = counts[counts["condition"] == condition]
    trained = rows.dropna(subset="category")
    model = ebrw.GCM(trained[["angle", "size"]], trained["category"].astype(int), similarity="gaussian")
    fit = ebrw.fit(model, rows.assign(response=1, proportion=rows["n_cat1"] / rows["n"]), free="bias")
    ours.append(fit.estimates.loc[0, PUBLISHED.columns].rename(condition))

print(pd.concat({"fitted": pd.DataFrame(ours), "published": PUBLISHED}).round(3))
sys.exit(0 if (pd.DataFrame(ours) - PUBLISHED).abs().max(axis=None) <= 0.01 else "The published values were missed.")
