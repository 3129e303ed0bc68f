"""A model in a recovery study: how it is fitted, and which values generate its data."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from ebrw.fitting.coordinates import Timing
from ebrw.fitting.display import elements
from ebrw.fitting.plan import Plan
from ebrw.fitting.setup import Setup
from ebrw.models.model import Model

RESIDUAL_SPREAD = 0.15  # of the mean residual time; within the range from which a fit starts


@dataclass(frozen=True, init=False)
class Candidate:
    """A model, the name that results give it, and the options of `ebrw.fit` (`fixed`, `free`, ...) to fit it with."""

    model: Model
    name: str
    options: tuple[tuple[str, Any], ...]

    def __init__(self, model: Model, name: str | None = None, **options: Any) -> None:
        if not isinstance(model, Model):
            raise ValueError(f"model must be a model such as ebrw.EBRW(...), not {model!r}")
        options = vars(Plan.of(model, **options))
        vars(self).update(model=model, name=str(name or model.name), options=tuple(options.items()))

    @classmethod
    def of(cls, model: Any, **options: Any) -> Self:
        """A model or a candidate, with `options` in place of any that it has."""
        if isinstance(model, cls):
            return cls(model.model, **{"name": model.name} | dict(model.options) | options)
        return cls(model, **options)

    @property
    def plan(self) -> Plan:
        return Plan(**dict(self.options))

    @property
    def objective(self) -> str:
        """What "auto" comes to on the model's own simulated trials."""
        usual = "likelihood" if self.model.rule.timed else "choices"
        return usual if self.plan.objective == "auto" else self.plan.objective

    def setup(self, trials: pd.DataFrame, probes: Any) -> Setup:
        """The fit of one simulated participant."""
        return Setup.of(self.model, trials, probes, None, **dict(self.options))

    def generator(self) -> tuple[Model, list[str]]:
        """The model that data are simulated from, and notes on how it differs from this one or from the fit.

        What the model leaves at its default follows the fit's assumptions, so that the fit is of the true model.
        """
        model, plan, notes = self.model, replace(self.plan, objective=self.objective), []
        defaults = model.evidence.keywords() | model.rule.keywords()
        for name, value in plan.fixed.items():
            if np.array_equal({**model.settings, **model.parameters}[name], defaults[name]):
                model = model.replace(**{name: defaults[name] if value is None else value})
            elif self.model != replace(plan, fixed={name: value}).with_fixed(self.model):
                notes.append(f"{name} is simulated at the model's value, but the fit fixes it at {value}.")
        if model.rule.timed and self.objective in ("likelihood", "quantiles"):
            model = _as_the_fit_assumes(model, plan, self.name)
        changed = [
            f"{label} = {value:g}"
            for name in model.declared()
            for label, value in elements(model, name, model.parameters[name])
            if (label, value) not in elements(model, name, self.model.parameters[name])
        ]
        if changed:
            notes.append(f"Simulated with {' and '.join(changed)}, to match what the fit assumes.")
        return model, notes


def _as_the_fit_assumes(model: Model, plan: Plan, name: str) -> Model:
    """A fit to RTs cannot switch off contaminants, nor a free residual time or its SD."""
    free = plan.free_names(model, True)
    if "residual" in free and not model.residual:
        raise ValueError(
            f"{name} has no residual time, but its fit estimates one. Give it a value such as residual=0.3, or fix it."
        )
    if "residual_sd" in free and not model.residual_sd:
        low, high = plan.free.get("residual_sd") or (Timing.LEAST_SD, math.inf)
        model = model.replace(residual_sd=min(max(RESIDUAL_SPREAD * model.residual, low), high))
    return plan.with_contaminants(model, np.zeros(1))
