"""What the two conditions' lists are like: the numbers behind Figures 1 and 2."""

import numpy as np
import pandas as pd

from ebrw.data.sequences import need_odds, power_law_sequence, presentation_curves, uniform_sequence
from ebrw.figures.devraj.design import FEATURES

WINDOW = 15
BIN = 35  # trials; also the interval between new words
LONGEST_RECENCY = 100


def generated_lists(people: int = 60, seed: int = 0) -> pd.DataFrame:
    """New lists of the paper's design for `people` in each condition, with no responses."""
    control = uniform_sequence(len(FEATURES), participants=people, seed=seed)
    experimental = power_law_sequence(len(FEATURES), participants=people, seed=seed)
    experimental["participant"] += people
    both = [control.assign(condition="control"), experimental.assign(condition="experimental")]
    return pd.concat(both, ignore_index=True)[["condition", "participant", "trial", "stimulus"]]


def recency_functions(lists: pd.DataFrame) -> pd.DataFrame:
    """Need odds by trials since a word's last showing, in each condition.

    `power_law` is the straight line through the experimental log odds against log recency, over the first bin.
    """
    parts = [need_odds(own, window=WINDOW).assign(condition=condition) for condition, own in lists.groupby("condition")]
    table = pd.concat(parts, ignore_index=True).query(f"recency <= {LONGEST_RECENCY}")
    experimental = table[table["condition"] == "experimental"]
    early = experimental.query(f"recency <= {BIN} and odds > 0")
    exponent, intercept = np.polyfit(np.log(early["recency"]), np.log(early["odds"]), 1)
    line = pd.DataFrame({"power_law": np.exp(intercept) * experimental["recency"] ** exponent, "exponent": exponent})
    return table.join(line)


def sequence_structure(lists: pd.DataFrame) -> pd.DataFrame:
    """The experimental lists by `rank`, a word's place in the order of first showing: measure, rank, trial, value.

    The measures are "weight" (Eq. 6), "share" (of the bin centred on `trial`, over all lists) and "shown"
    (the first person's list).
    """
    own = lists[lists["condition"] == "experimental"].sort_values(["participant", "trial"])
    rank = own.groupby("participant")["stimulus"].transform(lambda shown: shown.factorize()[0] + 1)
    own = own.assign(rank=rank)
    centre = own.groupby((own["trial"] - 1) // BIN)["trial"].transform("mean")
    measures = {
        "weight": presentation_curves(len(FEATURES)).stack(),
        "share": pd.crosstab(centre, own["rank"], normalize="index").stack(),
        "shown": own[own["participant"] == own["participant"].min()].groupby(["trial", "rank"]).size(),
    }
    parts = [values.reset_index(name="value").assign(measure=name) for name, values in measures.items()]
    return pd.concat(parts, ignore_index=True)[["measure", "rank", "trial", "value"]]
