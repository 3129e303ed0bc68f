"""Each trial's log likelihood and a simulated copy of it, at draws from the posterior."""

import numpy as np
import pandas as pd
import xarray as xr

from ebrw.bayes.hierarchy import Hierarchy
from ebrw.bayes.variables import DRAWN, Draws, plain
from ebrw.fitting.objectives import settings_at

MOST_VALUES = 2 * 10**7  # draws times trials, by default: 340 MB in all
# A fast guess has the same log likelihood at every draw, and ArviZ 1's `loo` refuses ties. This is far below the
# accuracy of any density.
_TIE_BREAK = 1e-11


def trial_variables(
    hierarchy: Hierarchy, draws: Draws, thin: int | None, rng: np.random.Generator
) -> dict[str, xr.Dataset]:
    """ArviZ's groups with a `trial` axis, whose coordinate is the position of the row in the table."""
    setup, densities = hierarchy.setup, hierarchy.posterior.densities
    rows, (chains, length) = np.flatnonzero(setup.reasons == ""), draws.option.shape[:2]
    kept = np.arange(0, length, thin or -(-chains * length * len(rows) // MOST_VALUES))
    shape, code = (chains, len(kept), len(rows)), np.min_scalar_type(-len(setup.model.responses))
    logs, rt, response = np.empty(shape), np.empty(shape if setup.uses_rt else 0), np.empty(shape, code)
    seen_rt = np.empty(len(rows))
    seen_response = np.empty(len(rows), code)
    owner = np.empty(len(rows), int)
    for at, options in enumerate(densities):
        layouts = []
        for part in options[0].parts:
            sample = part.sample
            places = np.searchsorted(rows, sample.row)
            owner[places], seen_response[places], seen_rt[places] = at, sample.response, sample.rt
            layouts.append((sample, places, pd.Series(sample.cell).groupby(sample.cell).cumcount().to_numpy()))
        for chain, draw in np.ndindex(shape[:2]):
            density = options[draws.option[chain, kept[draw], at]]
            batches = density.decode(draws.values[chain, kept[draw], at][None])[1]
            for objective, (rates, varied), layout in zip(density.objectives, batches, layouts, strict=True):
                (sample, places, turn), distribution = layout, objective.distribution(rates[0], settings_at(varied, 0))
                logs[chain, draw, places] = distribution.score(sample.cell, sample.response, sample.rt)
                copies = distribution.sample(int(turn.max()) + 1, seed=rng)
                response[chain, draw, places] = copies.response[turn, sample.cell]
                if setup.uses_rt:
                    rt[chain, draw, places] = copies.rt[turn, sample.cell]

    for chain, draw in np.ndindex(shape[:2]):
        logs[chain, draw] += rng.uniform(-_TIE_BREAK, _TIE_BREAK, len(rows))

    trials = {"trial": rows, "trial_participant": ("trial", np.array(plain(hierarchy.participants))[owner])}
    axes, coords = (*DRAWN, "trial"), {"chain": np.arange(chains), "draw": kept, **trials}
    predicted, seen = {"response": (axes, response)}, {"response": ("trial", seen_response)}
    if setup.uses_rt:
        predicted["rt"], seen["rt"] = (axes, rt), ("trial", seen_rt)
    return {
        "log_likelihood": xr.Dataset({"_and_".join(seen): (axes, logs)}, coords),
        "posterior_predictive": xr.Dataset(predicted, coords),
        "observed_data": xr.Dataset(seen, trials),
    }
