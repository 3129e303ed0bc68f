"""Nosofsky and Palmeri (1997), Participant 3: a least-squares fit to the 12 colours' accuracy and mean RT.

The published parameters were also fitted to a practice curve, so this fit should be at least as good as theirs.
"""

import sys

import pandas as pd
from common import data_folder
from nosofsky_palmeri1997 import BLOCKS, FILE, NAME, PUBLISHED

import ebrw

stimuli = ebrw.read_stimuli(data_folder(NAME, __doc__) / FILE)
model = ebrw.EBRW(stimuli[["saturation", "brightness"]], stimuli["category"], practice="blocks", **PUBLISHED)
means = pd.DataFrame(
    {"response": stimuli["category"], "proportion": stimuli["obs_p_correct"], "rt": stimuli["obs_mean_rt_ms"] / 1000}
)
# Each mean is over these blocks, so each is compared with the predictions averaged over them.
rows = means.reset_index(names="probe").merge(pd.DataFrame({"block": BLOCKS}), how="cross")

published = ebrw.fit(model, rows, stimuli, groups="probe", fixed=list(model.parameters))
fit = ebrw.fit(model, rows, stimuli, groups="probe", fixed="background")
print(fit, f"\n\nSSE: {fit.loss:.5f}; with the published parameters, {published.loss:.5f}")
sys.exit(0 if fit.loss <= published.loss else "The published parameters fit better.")
