"""Shin and Nosofsky (1992), Experiment 1: summed similarity fitted to old-new recognition of 30 dot patterns."""

import sys

import pandas as pd
from common import data_folder
from scipy.special import gammaln

import ebrw

OBSERVATIONS, BEST_KNOWN = 150, 142.30

items = pd.read_csv(data_folder("shin_nosofsky1992", __doc__) / "exp1_recognition.csv")
old = (items["obs_p_old"] * OBSERVATIONS).round()
model = ebrw.GCMRecognition(studied=items.loc[items["studied"] == 1, "x1":"x6"])
fit = ebrw.fit(model, items.assign(response="old", proportion=old / OBSERVATIONS, n=OBSERVATIONS))

constants = (gammaln(OBSERVATIONS + 1) - gammaln(old + 1) - gammaln(OBSERVATIONS - old + 1)).sum()
loss = -(fit.log_likelihood + constants)
print(fit, f"\n\n-lnL with binomial constants: {loss:.3f}; with the published parameters, {BEST_KNOWN:.2f}")
sys.exit(0 if loss <= BEST_KNOWN else "The published fit is better.")
