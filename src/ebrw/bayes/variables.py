"""Draws as labelled variables in natural units."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import xarray as xr

from ebrw.bayes.density import Density, mix
from ebrw.bayes.hierarchy import Hierarchy
from ebrw.bayes.links import Linked
from ebrw.fitting.coordinates import Slot

Array = np.ndarray
DRAWN = ("chain", "draw")


@dataclass(frozen=True)
class Draws:
    """The fields of `State` after [chain, draw], with `values` at the threshold `option` drawn for each participant."""

    between: Array
    means: Array
    values: Array
    option: Array

    @classmethod
    def of(cls, hierarchy: Hierarchy, positions: Array, rng: np.random.Generator) -> Self:
        posterior, rows = hierarchy.posterior, []
        everyone = np.arange(len(posterior.densities))
        for position in positions.reshape(-1, posterior.size):
            state, option = posterior.state(position), np.zeros_like(everyone)
            if len(posterior.densities[0]) > 1:
                option = rng.multinomial(1, mix(posterior.by_threshold(state)[0])[1]).argmax(axis=1)
            rows.append((state.between, state.means, state.values[everyone, option], option))
        return cls(*(np.reshape(field, (*positions.shape[:2], *field[0].shape)) for field in zip(*rows, strict=True)))


def plain(labels: Any) -> list[Any]:
    """Labels as a coordinate that can be saved: all numbers, or all text."""
    numbers = all(isinstance(label, int | float) for label in labels)
    return list(labels) if numbers else [", ".join(map(str, x)) if isinstance(x, tuple) else str(x) for x in labels]


def _gather(
    hierarchy: Hierarchy, slots: Any, arrays: list[Array], axes: tuple[str, ...], linked: bool = False
) -> dict[str, xr.DataArray]:
    """By parameter: its slots' arrays [*axes, element], with axes for levels and elements only if it has them.

    A `linked` array has only the elements with coordinates of their own.
    """
    found: dict[str, list[tuple[Slot, Array]]] = {}
    for slot, array in zip(slots, arrays, strict=True):
        if array.shape[-1]:
            found.setdefault(slot.name, []).append((slot, array))
    variables = {}
    for name, members in found.items():
        pieces = []
        for slot, array in members:
            axis = f"{name}_{'free_' * linked}element"
            elements = plain(slot.elements)[-array.shape[-1] :]
            piece = xr.DataArray(array, dims=(*axes, axis), coords={axis: elements})
            pieces.append(piece.squeeze(axis, drop=True) if slot.elements == (None,) else piece)
        variables[name] = pieces[0]
        if name in hierarchy.setup.plan.vary:
            axis, levels = f"{name}_{'free_' * linked}level", plain([slot.level for slot, _ in members])
            joined = xr.concat(pieces, axis, join="outer", fill_value=0.0).assign_coords({axis: levels})
            variables[name] = joined.transpose(*axes, ...)
    return variables


def _natural(density: Density, points: Array) -> Array:
    """[set, element of any slot]."""
    size = max(2**20 // density.size, 1)
    return np.vstack([np.hstack(density.decode(points[at : at + size])[0]) for at in range(0, len(points), size)])


def _by_quantity(slots: list[Linked], variables: dict[str, xr.DataArray], suffix: str) -> dict[str, xr.DataArray]:
    return {f"{slot.quantity}_{suffix}": variables[slot.name] for slot in slots if slot.name in variables}


def _linked(hierarchy: Hierarchy, values: Array, axes: tuple[str, ...], suffix: str) -> dict[str, xr.DataArray]:
    slots = hierarchy.slots
    return _by_quantity(slots, _gather(hierarchy, slots, [values[..., s.columns] for s in slots], axes, True), suffix)


def posterior_variables(hierarchy: Hierarchy, draws: Draws) -> xr.Dataset:
    """Each participant's parameters, and each quantity's `_population` median, SD `_between` and `_contrast`."""
    densities, slots, groups = hierarchy.posterior.densities, hierarchy.slots, plain(hierarchy.groups)
    every = densities[0][0].slots
    ends = np.cumsum([len(slot.elements) for slot in every])
    natural = np.empty((*draws.option.shape, ends[-1]))
    for at, options in enumerate(densities):
        for option in np.unique(draws.option[..., at]):
            chosen = draws.option[..., at] == option
            natural[chosen, at] = _natural(options[option], draws.values[chosen, at])
    pieces = zip(every, np.split(natural, ends[:-1], axis=-1), strict=True)
    arrays = [array if isinstance(slot, Linked) else array.astype(np.int64) for slot, array in pieces]
    variables = _gather(hierarchy, every, arrays, (*DRAWN, "participant"))

    means = draws.means if groups else draws.means[:, :, 0]
    medians = [slot.decode(means.reshape(-1, means.shape[-1])).reshape(*means.shape[:-1], -1) for slot in slots]
    population = _gather(hierarchy, slots, medians, (*DRAWN, "group") if groups else DRAWN)
    variables |= _by_quantity(slots, population, "population") | _linked(hierarchy, draws.between, DRAWN, "between")
    coords = {axis: np.arange(size) for axis, size in zip(DRAWN, means.shape, strict=False)}
    if groups:
        variables |= _linked(hierarchy, means[:, :, 1:] - means[:, :, :1], (*DRAWN, "contrast"), "contrast")
        coords |= {"group": np.array(groups), "contrast": np.array([f"{g} - {groups[0]}" for g in groups[1:]])}
    return xr.Dataset(variables, coords | {"participant": plain(hierarchy.participants)})


def constants(hierarchy: Hierarchy) -> xr.Dataset:
    """The priors that were used, each participant's group, and the labels of the responses."""
    priors, slots, names = hierarchy.posterior.priors, hierarchy.slots, []
    for slot in slots:
        for element in slot.elements[len(slot.elements) - slot.size :]:
            within = [str(part) for part in (element, slot.level) if part is not None]
            names.append(slot.quantity + f"[{', '.join(within)}]" * bool(within))
    medians = [slot.decode(priors.centre[None])[0, len(slot.elements) - slot.size :] for slot in slots]
    variables: dict[str, Any] = {
        "link": ("quantity", [slot.link for slot in slots for _ in range(slot.size)]),
        "prior_median": ("quantity", np.concatenate(medians)),
        **{f"prior_{name}": ("quantity", getattr(priors, name)) for name in ("sd", "between", "contrast")},
        "response_label": ("response_index", plain(hierarchy.setup.model.responses)),
    }
    if hierarchy.groups:
        variables["member_of"] = (
            "participant",
            np.array(plain(hierarchy.groups))[hierarchy.posterior.anchor.quadratic.group],
        )
    return xr.Dataset(variables, {"quantity": names, "participant": plain(hierarchy.participants)})
