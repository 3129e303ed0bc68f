"""Figure 7.9: memory strength, estimated freely at each lag, falls as a power of lag (Donkin & Nosofsky, 2012)."""

import math

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy.optimize import curve_fit

import ebrw
from ebrw.evidence.forgetting import Forgetting
from ebrw.figures.chapter.drawing import SIMULATED, state_source
from ebrw.figures.chapter.memory_search import fit_people, free_strengths, simulate_trials
from ebrw.figures.chapter.tables import part, source_of, stack
from ebrw.figures.plate import Plate
from ebrw.models.model import Model
from ebrw.plot import style

NAMES = ("chapter_7_9",)
_COLUMNS = 4


def default_observers() -> list[Model]:
    base = ebrw.Recognition(
        mismatch=0.01, criterion=0.2, threshold=3, step_time=3, time_scale=0.008, residual=0.3, residual_sd=0.04
    )
    laws = (0.7, 0.05), (1.0, 0.1), (1.4, 0.15), (2.0, 0.2)
    return [base.replace(decay=decay, strength=1 - floor, asymptote=floor) for decay, floor in laws]


def _power(lag: np.ndarray, decay: float, asymptote: float) -> np.ndarray:
    """Only ratios of strengths are identified, so the function is 1 at lag 1, as the estimates are."""
    return (1 - asymptote) * lag**-decay + asymptote


def _estimate(trials: pd.DataFrame, effort: float = 1.0) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each participant's strengths, and the power function that is nearest to them by least squares."""
    found = fit_people(free_strengths(trials), trials, effort).parameters
    found = found.assign(lag=found["parameter"].str.extract(r"^strength\[(\d+)\]$")[0]).dropna(subset="lag")
    strengths, curves = [], []
    for person, rows in found.astype({"lag": int}).groupby("participant"):
        lag, strength = rows["lag"].to_numpy(float), rows["estimate"].to_numpy()
        decay, asymptote = curve_fit(_power, lag, strength, (1, 0.1), bounds=([0, 0], [10, 1]))[0]
        explained = 1 - np.mean((strength - _power(lag, decay, asymptote)) ** 2) / strength.var()
        own = rows[["participant", "lag", "low", "high"]].assign(strength=strength)
        strengths.append(own.assign(decay=decay, asymptote=asymptote, explained=explained))
        fine = np.linspace(1, lag.max(), 60)
        curves.append(pd.DataFrame({"participant": person, "lag": fine, "strength": _power(fine, decay, asymptote)}))
    return pd.concat(strengths), pd.concat(curves)


def compute(
    observers: list[Model], design: pd.DataFrame, people: pd.DataFrame | None = None, n: int = 400, seed: int = 0
) -> pd.DataFrame:
    """The parts `estimate` (with 95% intervals) and `curve`, of any people and of the simulated observers.

    Each observer gives `n` trials of each kind in `design`, and its generating strengths are in `true_strength`.
    """
    # Trials from the model itself have one clear optimum, which half the usual starts find.
    strengths, curves = _estimate(simulate_trials(observers, design, n, seed), effort=0.5)
    lags = design["set_size"].max()
    truth = np.vstack([Forgetting.strength_by_lag(model.evidence.values(), lags) for model in observers])
    strengths["true_strength"] = (truth / truth[:, :1]).ravel()
    groups = [[rows.assign(group="Simulated observer", source=SIMULATED) for rows in (strengths, curves)]]
    if people is not None:
        groups.insert(0, [rows.assign(group="Participant", source=source_of(people)) for rows in _estimate(people)])
    estimates, functions = map(pd.concat, zip(*groups, strict=True))
    return stack(estimate=estimates, curve=functions)


def _draw_person(ax: Axes, rows: pd.DataFrame) -> None:
    estimates, curve = part(rows, "estimate"), part(rows, "curve")
    lag = estimates["lag"].to_numpy(float)
    ax.vlines(lag, estimates["low"], estimates["high"], color="black", linewidth=0.5, label="95% interval")
    ax.plot(curve["lag"].to_numpy(float), curve["strength"], label="Best power function")
    ax.plot(lag, estimates["strength"], "o", color="black", markerfacecolor="white", markeredgewidth=0.7,
            label="Free estimate")  # fmt: skip
    if "true_strength" in estimates:
        ax.plot(lag, estimates["true_strength"], "x", color=style.COLOURS[1], markersize=3, label="Generating value")
    text = f"exponent {estimates['decay'].iloc[0]:.2f}\n$R^2$ = {estimates['explained'].iloc[0]:.3f}"
    ax.annotate(text, (0.98, 0.97), xycoords="axes fraction", ha="right", va="top", size=7)
    ax.set(xlabel="Lag (items)", xticks=lag[:: 1 + (len(lag) > 6)], ylim=(0, 1.15))
    ax.margins(x=0.07)


def draw(numbers: pd.DataFrame) -> list[Plate]:
    groups = dict(list(numbers.groupby("group", sort=False)))
    heights = [math.ceil(rows["participant"].nunique() / _COLUMNS) for rows in groups.values()]
    with style.style():
        figure, axes = style.figure(sum(heights), _COLUMNS, height=1.9 * sum(heights) + 0.4, sharey=True, squeeze=False)
        for block, (group, rows) in zip(np.split(axes, np.cumsum(heights)[:-1]), groups.items(), strict=True):
            people = rows.groupby("participant")
            for ax, (person, own) in zip(block.flat, people, strict=False):
                _draw_person(ax, own)
                ax.set_title(f"{group} {style.plain(person)}")
            for ax in block.flat[len(people) :]:
                ax.set_axis_off()
        for ax in axes[:, 0]:
            ax.set_ylabel("Memory strength\n(relative to lag 1)")
        state_source(figure, numbers["source"].iloc[0])
        figure.legend(*axes[-1, 0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return [Plate(NAMES[0], figure, numbers)]


def plates(people: pd.DataFrame | None = None) -> list[Plate]:
    return draw(compute(default_observers(), ebrw.designs.probe_recognition([12]), people))
