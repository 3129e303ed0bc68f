"""Which parameters a fit estimates, over what ranges, and what it assumes of the rest."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from ebrw.decision.retrieval import Retrieval
from ebrw.decision.thresholds import VaryingThreshold
from ebrw.evidence.source import Design
from ebrw.fitting.coordinates import LEAST_RACE_SHARE, Slot, plain_range
from ebrw.models.model import Model
from ebrw.parameters import POSITIVE, Parameter, unknown_name

Array = np.ndarray
CONTAMINANT = 0.01
MOST_COUNTER_THRESHOLD = 10  # by default: the cost of their exact table grows as its fourth power
Names = str | Iterable[str] | Mapping[str, Any] | None


def _as_mapping(names: Names) -> dict[str, Any]:
    return (
        dict(names) if isinstance(names, Mapping) else dict.fromkeys([names] if isinstance(names, str) else names or ())
    )


def _unseen(model: Model, names: set[str], means: bool) -> set[str]:
    """Which of the rule's parameters change neither choice probabilities nor, if `means`, mean RTs."""
    example, extras = model.evidence.example()
    rates = example * np.linspace(1, 2, example.size).reshape(example.shape)
    known = model.rule.declared()
    room = {"residual": 0.3} if model.rule.timed else {}  # for a residual SD

    def predictions(changes: dict[str, Any]) -> Array:
        distribution = model.rule.from_rates(rates, **extras, **{**model.settings, **room, **changes})
        return np.append(distribution.probability(0), distribution.mean_rt() if means else [])

    unseen, usual = set(), predictions({})
    for name in names - {"threshold"}:
        low, high = known[name].search or (0, 1)
        if np.allclose(predictions({name: low + 0.0731 * min(high - low, 1)}), usual, rtol=1e-7, atol=0):
            unseen.add(name)
    return unseen


@dataclass(frozen=True)
class Plan:
    """The user's choices for a fit, apart from the model and the data; see `ebrw.fit`."""

    objective: str = "auto"
    fixed: dict[str, Any] = field(default_factory=dict)
    free: dict[str, Any] = field(default_factory=dict)
    vary: dict[str, str] = field(default_factory=dict)
    equal: tuple[str, ...] = ()
    groups: tuple[tuple[str, ...], ...] | None = None
    rt_weight: float = 1.0
    fractional: bool = False
    effort: float = 1.0

    @classmethod
    def of(
        cls,
        model: Model,
        *,
        fixed: Names = None,
        free: Names = None,
        vary: Any = None,
        equal: Names = None,
        groups: Any = None,
        **rest: Any,
    ) -> Self:
        """Check the choices against the model."""
        for name in rest.keys() - cls.__dataclass_fields__.keys():
            raise unknown_name("option", name, cls.__dataclass_fields__)
        if vary is not None and not isinstance(vary, Mapping):
            raise ValueError(f"vary maps parameters to columns, as in {{'sensitivity': 'condition'}}; not {vary!r}")
        if groups is not None:
            groups = tuple(tuple(_as_mapping(names)) for names in ([groups] if isinstance(groups, str) else groups))
        plan = cls(
            fixed=_as_mapping(fixed),
            free=_as_mapping(free),
            vary=dict(vary or {}),
            equal=tuple(_as_mapping(equal)),
            groups=groups,
            **rest,
        )
        POSITIVE.check("effort", plan.effort), POSITIVE.check("rt_weight", plan.rt_weight)
        declared = model.declared()
        for name in *plan.fixed, *plan.free, *plan.vary, *plan.equal:
            if name not in declared and name not in model.settings:
                raise unknown_name("parameter", name, declared)
        for name in plan.fixed.keys() & {*plan.free, *plan.vary}:
            raise ValueError(f"{name} cannot be fixed and also be free or vary.")
        for name in *plan.free, *plan.vary:
            if name not in declared or name in ("deadline", "contaminant_max"):
                raise ValueError(f"{name} describes the experiment, and cannot be fitted.")
            plan._range(model, name)
        return plan

    def _range(self, model: Model, name: str) -> tuple[float, float]:
        declared, given = model.declared()[name], self.free.get(name)
        if given is None:
            search = model.evidence.search_range(name) if name in model.evidence.declared() else declared.search
            if search is None:
                raise ValueError(f"{name} has no default range. Give one: free={{{name!r}: (low, high)}}.")
            if declared.form == "threshold" and len(model.responses) > 2:
                return search[0], min(search[1], MOST_COUNTER_THRESHOLD)
            return search
        if declared.form == "simplex" or np.shape(given) != (2,) or not given[0] < given[1]:
            raise ValueError(
                f"The range of {name} must be a pair (low, high), and only for a single value; not {given!r}"
            )
        low, high = declared.domain.check(f"the range of {name}", given).tolist()
        return low, high

    def free_names(self, model: Model, uses_rt: bool) -> list[str]:
        """The fitted parameters, in the model's order."""
        names = {name for name, declared in model.rule.declared().items() if declared.free}
        if names and (not uses_rt or self.objective == "least_squares"):
            names -= _unseen(model, names, uses_rt)
        # Without a transform, a varying residual costs a quadrature for every trial.
        if not getattr(model.rule, "has_transform", False) or (
            "residual" in self.fixed and model.settings["residual"] < 0.01
        ):
            names.discard("residual_sd")
        if isinstance(model.settings.get("threshold"), VaryingThreshold):
            names.discard("threshold")
        names = (names | model.evidence.free() | {*self.free, *self.vary}) - {*self.fixed}
        return [name for name in model.declared() if name in names]

    def with_fixed(self, model: Model) -> Model:
        return model.replace(**{name: value for name, value in self.fixed.items() if value is not None})

    def with_contaminants(self, model: Model, rt: Array | None) -> Model:
        """The model with a small share of contaminants that covers every RT, unless the user said otherwise."""
        if rt is None or self.objective == "least_squares":
            return model
        changes = {}
        if "contaminant" not in self.fixed and not model.settings["contaminant"]:
            changes["contaminant"] = CONTAMINANT
        if "contaminant_max" not in self.fixed and rt.max() > model.settings["contaminant_max"]:
            changes["contaminant_max"] = float(rt.max())
        return model.replace(**changes) if changes else model

    def _elements(self, model: Model, declared: Parameter, uses_rt: bool) -> tuple[Any, ...]:
        value = model.settings.get(declared.name, getattr(model.evidence, declared.name, None))
        if declared.per_response:
            # Two thresholds are told apart by RT distributions; for more responses that search is too large.
            apart = uses_rt and self.objective != "least_squares" and len(model.responses) == 2
            several = declared.form == "simplex" or (declared.name not in self.equal and (apart or np.ndim(value) > 0))
            return model.responses if several else (None,)
        if np.ndim(value) == 0 or declared.name in self.equal:
            return (None,)
        return model.evidence.element_names(declared.name) or tuple(range(1, len(value) + 1))

    def _coordinates(self, model: Model, declared: Parameter, rt: Array | None) -> dict[str, Any]:
        name, (low, high) = declared.name, self._range(model, declared.name)
        if declared.form == "simplex":
            return {"scale": "simplex", "bounds": (0.0, 1.0), "starts": (0.0, 1.0)}
        if declared.form == "threshold":
            bounds = math.log(low), math.log(high)
            return {
                "scale": "log",
                "bounds": bounds,
                "starts": (bounds[0], min(bounds[1], bounds[0] + 2.5)),
                "whole": True,
            }
        if rt is not None and self.free.get(name) is None:
            early, typical, late = np.quantile(rt, [0.05, 0.5, 0.95])
            retrieval = issubclass(model.rule, Retrieval) and model.evidence.example()[0].ndim == 2
            if name == "residual":
                bounds = math.log(low), math.log(max(late, 2 * low))
                return {
                    "scale": "log",
                    "bounds": bounds,
                    "starts": tuple(np.clip(np.log([0.4 * early, early]), *bounds)),
                }
            if name == "residual_sd":
                return {"scale": "spread", "unit": 0.25, "bounds": (0.0, 4.0), "starts": (0.15, 2.5)}
            if name == "step_time" and retrieval:
                return {
                    "scale": "race_share",
                    "unit": 0.5,
                    "bounds": (2 * LEAST_RACE_SHARE, 2.0),
                    "starts": (0.05, 2.0),
                }
            if name == "time_scale" and retrieval:
                starts = tuple(np.log([typical - 0.8 * early, typical - 0.4 * early]))
                return {"scale": "decision_time", "bounds": (math.log(1e-4), math.log(100 * late)), "starts": starts}
        default = declared.default if isinstance(declared.default, int | float) else 0.0
        return plain_range(low, high, declared.log, default)

    def slots(
        self, model: Model, designs: list[Design], rt: Array | None, levels: Mapping[str, list[Any]]
    ) -> tuple[Slot, ...]:
        """The search's coordinates, given the RTs (if used) and the levels of each column that something varies by."""
        slots, start, known = [], 0, model.declared()
        silent = model.evidence.uninformed(designs) - {*self.free, *self.vary}
        for name in (name for name in self.free_names(model, rt is not None) if name not in silent):
            elements = self._elements(model, known[name], rt is not None)
            coordinates = self._coordinates(model, known[name], rt)
            for at, level in enumerate(levels[self.vary[name]] if name in self.vary else [None]):
                # Multiplying all rates by one factor only rescales time, so one strength keeps its value.
                pinned = None
                if name == "strength" and at == 0 and (len(elements) > 1 or name in self.vary):
                    pinned = float(np.ravel(model.evidence.values()[name])[0])
                size = len(elements) - (pinned is not None)
                slots.append(Slot(name, level, elements, slice(start, start + size), pinned=pinned, **coordinates))
                start += size
        return tuple(slots)
