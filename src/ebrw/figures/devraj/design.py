"""The experiment's stimuli and conditions, and the paper's two models of them."""

from typing import Any

import pandas as pd

from ebrw.datasets import devraj2021_stimuli
from ebrw.fitting.fitter import fit
from ebrw.fitting.result import Fit
from ebrw.models.gcm import GCM
from ebrw.models.model import Model
from ebrw.models.prototype import Prototype

CONDITIONS = {"control": "Control (uniform)", "experimental": "Experimental (power law)"}
_STIMULI = devraj2021_stimuli()
FEATURES, CATEGORY = _STIMULI.filter(regex=r"^d\d$"), _STIMULI["category"]
CITY_BLOCK = 1


def exemplar_model(**settings: Any) -> Model:
    """Eq. 4. Without `practice` it holds all 14 words once, with their true categories, from the start."""
    return GCM(FEATURES, CATEGORY, metric=CITY_BLOCK, **settings)


def static_models() -> dict[str, Model]:
    # The paper's prototypes are 000000 and 111111, not the category means, which the exceptions would pull in.
    prototypes = CATEGORY.drop_duplicates()
    return {
        "exemplar": exemplar_model(),
        "prototype": Prototype(FEATURES.loc[prototypes.index], prototypes, metric=CITY_BLOCK),
    }


def in_order(trials: pd.DataFrame) -> pd.DataFrame:
    """The trials as shown, which is the order that a memory reads them in, with the stimulus as `probe`."""
    ordered = trials.sort_values(["participant", "trial"], ignore_index=True)
    return ordered.rename(columns={"stimulus": "probe"})


def stored_once(trials: pd.DataFrame) -> pd.DataFrame:
    """Ordered trials with feedback only at a word's first showing, so that practice stores one copy of it."""
    return trials.assign(category=trials["category"].mask(trials.duplicated(["participant", "probe"])))


def fit_people(model: Model, trials: pd.DataFrame, *also_by: str, **options: Any) -> Fit:
    """`ebrw.fit` to each person, refusing a failed fit, which a mean over people would skip in silence."""
    result = fit(model, trials, FEATURES, by=["condition", "participant", *also_by], **options)
    _ = result.loss  # raises, with the person and the cause
    return result
