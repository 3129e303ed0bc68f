"""The likelihood for a user's own PyMC model."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pytensor.tensor as pt

from ebrw.bayes.density import UNBOUNDED, Density, labels_of, mix, problems_of, refuse_simulated, threshold_slots
from ebrw.bayes.op import ValueAndGradient
from ebrw.fitting.coordinates import Slot
from ebrw.fitting.setup import Setup
from ebrw.models.model import Model
from ebrw.parameters import Parameter, unknown_name

Array = np.ndarray


class Likelihood:
    """Called with parameters as tensors, it gives each participant's log likelihood as a tensor with a gradient.

    The parameters that are not given keep the model's values, and nothing is assumed beyond them.
    `thresholds` lists whole thresholds to sum over, with equal prior weights, for each participant apart.
    The other arguments are those of `ebrw.fit`. `participants` has the labels, in the order of the result.
    """

    def __init__(
        self,
        model: Model,
        trials: Any,
        probes: Any = None,
        *,
        thresholds: Any = None,
        by: str | Sequence[str] | None = "auto",
        objective: str = "auto",
    ) -> None:
        setup = Setup.of(model, trials, probes, by, objective=objective)
        # A fit would add contaminants of its own accord.
        self._problems = [replace(problem, model=model) for problem in problems_of(setup)]
        self._options = [[]] if thresholds is None else [[slot] for slot in threshold_slots(model, thresholds)]
        self.model, self.participants = model, labels_of(setup)

    def __call__(self, **parameters: Any) -> Any:
        """[participant]. Each parameter is in its natural units, for everyone or with a leading participant axis.

        One that has several values in the model, such as `weights`, has them on its last axis.
        A value outside a parameter's domain gives -inf.
        """
        if not parameters:
            raise ValueError("Give at least one parameter, as in likelihood(sensitivity=...).")
        declared, slots, columns = self.model.declared(), [], []
        start: list[float] = []
        for name, given in parameters.items():
            own = self._own_value(name)
            value, shape = pt.as_tensor_variable(given), (len(self._problems), *own.shape)
            found = value.type.shape
            if value.ndim not in (own.ndim, len(shape)) or any(
                size not in (None, wanted) for size, wanted in zip(found[::-1], shape[::-1], strict=False)
            ):
                raise ValueError(f"{name} must have shape {own.shape}, or {shape} by participant, not {found}.")
            value = pt.specify_shape(value, shape[len(shape) - value.ndim :]) if value.ndim else value
            columns.append(pt.broadcast_to(value, shape).reshape((shape[0], own.size)))
            place, domain = slice(len(start), len(start) + own.size), declared[name].domain
            slots.append(Slot(name, None, (None,) * own.size, place, "linear", (domain.low, domain.high), UNBOUNDED))
            start += own.ravel().tolist()
        densities = [[Density.of(problem, [*slots, *option]) for option in self._options] for problem in self._problems]
        for density in densities[0]:
            refuse_simulated(density, np.array(start))
            # While sampling, an error only means a rejected step, so what can never work has to show now.
            density.exact_loss(density.fitted(np.array(start)))
        checks = [(declared[slot.name], slot.columns) for slot in slots]
        return ValueAndGradient(partial(_evaluate, densities, checks))(pt.concatenate(columns, axis=1))[0]

    def _own_value(self, name: str) -> Array:
        declared = self.model.declared()
        if name not in declared:
            raise unknown_name("parameter", name, declared)
        if declared[name].form == "threshold":
            raise ValueError("Whole thresholds have no gradient. Set them in the model, or list them in `thresholds`.")
        if name in ("deadline", "contaminant_max"):
            raise ValueError(f"{name} describes the experiment. Set it in the model.")
        value = self.model.settings[name] if name in self.model.settings else getattr(self.model.evidence, name)
        if value is None and name in self.model.settings:  # equal shares for the responses
            value = np.full(len(self.model.responses), 1 / len(self.model.responses))
        return np.asarray(self.model.evidence.values()[name][0] if value is None else value, float)


def _allowed(checks: list[tuple[Parameter, slice]], point: Array) -> bool:
    return all(
        declared.domain.holds(point[columns]).all()
        and (declared.form != "simplex" or abs(point[columns].sum() - 1) < 1e-6)
        for declared, columns in checks
    )


def _evaluate(
    densities: list[list[Density]], checks: list[tuple[Parameter, slice]], points: Array
) -> tuple[Array, Array]:
    logs = np.full((len(densities), len(densities[0])), -np.inf)
    slopes = np.zeros((*logs.shape, points.shape[1]))
    for at, (options, point) in enumerate(zip(densities, points, strict=True)):
        for option, density in enumerate(options if _allowed(checks, point) else ()):
            logs[at, option], slopes[at, option] = density.evaluate(point)
    total, shares = mix(logs)
    return total, np.einsum("no,nok->nk", shares, slopes)
