"""What is believed of the population before the data."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ebrw.bayes.links import Linked
from ebrw.parameters import POSITIVE, REAL, Domain, unknown_name

Array = np.ndarray
BETWEEN_LOG_SD = 0.75  # so 95% of the prior is within a factor of 4.3 of its median


@dataclass(frozen=True, kw_only=True)
class Prior:
    """The prior of one quantity. What is left as None keeps its default.

    median: the most likely population median, in natural units. The rest are on the scale of the quantity's link.
    sd: the SD of the normal prior around it.
    between: the median of the lognormal prior on the SD between participants.
    contrast: the SD of the normal prior, centred on zero, on the difference between any two groups.
    """

    median: Any = None
    sd: float | None = None
    between: float | None = None
    contrast: float | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is not None and (REAL if name == "median" else POSITIVE).check(name, value).ndim > (
                name == "median"
            ):
                raise ValueError(f"{name} must be one number, not {value!r}")


def _default(slot: Linked) -> dict[str, Any]:
    """With `centre` for the median on the link's scale. None of it depends on the responses or RTs."""
    if slot.link == "identity":
        centre = np.mean(slot.starts) * slot.unit
        return {"centre": centre, "sd": slot.unit, "between": 0.25 * slot.unit, "contrast": 0.25 * slot.unit}
    if slot.link != "log":
        return {"centre": 0.0, "sd": 1.5, "between": 0.5, "contrast": 0.5}
    if slot.quantity == "residual":
        return {"centre": np.log(0.3), "sd": 0.5, "between": 0.2, "contrast": 0.25}
    if slot.quantity == "decision_time":
        return {"centre": np.log(0.3), "sd": 1.0, "between": 0.3, "contrast": 0.5}
    return {"centre": np.mean(slot.ends), "sd": np.ptp(slot.ends) / 4, "between": 0.3, "contrast": 0.5}


def _centre(slot: Linked, median: Any) -> Array:
    name, size = f"the prior median of {slot.quantity}", len(slot.elements)
    domain = {"log": POSITIVE, "identity": REAL, "log ratio": Domain(0, 1)}.get(slot.link)
    values = (domain or Domain(*(np.exp(slot.ends) if slot.logged else slot.ends))).check(name, median)
    if values.size not in (1, size):
        raise ValueError(f"{name} has {values.size} values, and the parameter has {size}.")
    return slot.encode(np.broadcast_to(values, size))


@dataclass(frozen=True)
class Priors:
    """The fields of `Prior` for each coordinate, with `centre` for the median on the link's scale."""

    centre: Array
    sd: Array
    between: Array
    contrast: Array

    @classmethod
    def of(cls, slots: list[Linked], given: Mapping[str, Prior]) -> Self:
        known = dict.fromkeys(slot.quantity for slot in slots)
        for name, prior in given.items():
            if name not in known:
                raise unknown_name("prior", name, known)
            if not isinstance(prior, Prior):
                raise ValueError(f"The prior of {name} must be an ebrw.bayes.Prior(...), not {prior!r}")
        columns = {name: np.empty(slots[-1].columns.stop) for name in cls.__dataclass_fields__}
        for slot in slots:
            own = {name: value for name, value in vars(given.get(slot.quantity, Prior())).items() if value is not None}
            if "median" in own:
                own["centre"] = _centre(slot, own.pop("median"))
            for name, value in (_default(slot) | own).items():
                columns[name][slot.columns] = value
        return cls(**columns)

    def precision(self, groups: int) -> Array:
        """Of the means [group, coordinate], flattened. No group is a baseline: they are exchangeable."""
        apart = np.diag(self.contrast**2 / 2 * (groups > 1))
        return np.linalg.inv(np.kron(np.ones((groups, groups)), np.diag(self.sd**2)) + np.kron(np.eye(groups), apart))
