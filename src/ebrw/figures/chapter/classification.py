"""Figures 7.2-7.4: similarity and practice in speeded classification (Nosofsky & Palmeri, 1997, Experiment 1)."""

from typing import Any

import numpy as np
import pandas as pd
from contourpy import contour_generator
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import ebrw
from ebrw.figures.chapter.drawing import corner_note, draw_colours, draw_diagonal, label_scatter, name_points
from ebrw.figures.chapter.tables import is_simulated, part, source_of, stack
from ebrw.figures.plate import Plate
from ebrw.models.model import Model
from ebrw.plot import style
from ebrw.plot.panel import legend

NAMES = ("chapter_7_2", "chapter_7_3", "chapter_7_4")
DIMENSIONS = ["saturation", "brightness"]
_GROUP = 5  # blocks in a grouped block
_DIAMETERS = (11, 26)  # in points, of the fastest and the slowest colour


def default_model(colours: pd.DataFrame) -> Model:
    """The parameters published for Participant 3."""
    return ebrw.EBRW(
        colours[DIMENSIONS],
        colours["category"],
        practice="blocks",
        weights=[0.716, 0.284],
        sensitivity=2.196,
        threshold=5,
        step_time=0.242,
        time_scale=0.12507,
        residual=0.49107,
    )


def _boundary(model: Model, colours: pd.DataFrame) -> pd.DataFrame:
    """Where the two categories' summed similarities are equal."""
    low, high = colours[DIMENSIONS].min().to_numpy(), colours[DIMENSIONS].max().to_numpy()
    x, y = np.meshgrid(*np.linspace(low - 0.1 * (high - low), high + 0.1 * (high - low), 80, axis=1))
    walk = model.distribution(np.column_stack([x.ravel(), y.ravel()]), block=2)
    lines = contour_generator(x, y, np.log(walk.rate_a / walk.rate_b).reshape(x.shape)).lines(0)
    rows = [(piece, *point) for piece, line in enumerate(lines) for point in np.asarray(line)]
    return pd.DataFrame(rows, columns=["piece", *DIMENSIONS])


def compute(
    model: Model, colours: pd.DataFrame, blocks: int = 150, first_scored: int = 31, seed: int = 0
) -> pd.DataFrame:
    """The parts `colour`, `boundary` and `practice`. Without an `observed_rt` column, an observer is simulated.

    A colour's mean follows the published recipe, with b - 1 copies of each exemplar in block b. That leaves block 1
    with an empty memory and no prediction, so the practice curve has b copies in block b.
    """
    if not 2 <= first_scored <= blocks:
        raise ValueError(f"first_scored must be from 2 to blocks ({blocks}), not {first_scored}")
    copies, probes = np.arange(1, blocks + 1), colours[DIMENSIONS]
    times = {"predicted_rt": model.distribution(probes, block=copies + 1).mean_rt()}
    source = source_of(colours)
    if "observed_rt" not in colours:
        trials = model.simulate(probes, 1, block=copies + 1, seed=seed)
        times["observed_rt"], source = trials["rt"].to_numpy(), source_of(trials)
    table = pd.DataFrame(times, pd.MultiIndex.from_product([colours.index, copies], names=["stimulus", "copies"]))
    stored = table.index.get_level_values("copies")
    means = table[(stored >= first_scored - 1) & (stored < blocks)].groupby("stimulus").mean()
    practice = table.groupby(((stored - 1) // _GROUP + 1).rename("grouped_block")).mean()
    by_colour = colours.join(means).rename_axis("stimulus").reset_index()
    by_colour["correlation"] = by_colour["observed_rt"].corr(by_colour["predicted_rt"])
    parts = {"colour": by_colour, "boundary": _boundary(model, colours), "practice": practice.reset_index()}
    return stack(**parts).assign(source=source)


def _structure(colours: pd.DataFrame) -> Figure:
    figure, ax = style.figure(height=3.6)
    draw_colours(ax, colours)
    figure.legend(loc="outside lower center", ncols=2, markerscale=0.6)
    return figure


def _draw_circles(ax: Axes, numbers: pd.DataFrame) -> None:
    colours, span = part(numbers, "colour"), part(numbers, "colour")["observed_rt"].agg(["min", "max"])
    circle: dict[str, Any] = {"marker": "o", "linestyle": "none", "markeredgecolor": "black", "markeredgewidth": 0.6}
    fills = dict(zip(sorted(set(colours["category"])), ("white", style.COLOURS[3]), strict=True))
    for row in colours.to_dict("records"):
        size = np.interp(row["observed_rt"], span, _DIAMETERS)
        ax.plot(row["saturation"], row["brightness"], **circle, color=fills[row["category"]], markersize=size)
    name_points(ax, colours["saturation"], colours["brightness"], colours["stimulus"])
    dotted: dict[str, Any] = {"color": "black", "linestyle": ":"}
    for _, piece in numbers[numbers["part"] == "boundary"].groupby("piece"):
        ax.plot(piece["saturation"], piece["brightness"], **dotted, zorder=1)
    entries = {
        f"Category {style.plain(name)}": circle | {"color": fill, "markersize": 7} for name, fill in fills.items()
    }
    entries["Equal summed\nsimilarity"] = dotted
    for rt, size in zip(span, _DIAMETERS, strict=True):
        entries[f"Mean RT {rt:.2f} s"] = circle | {"color": "none", "markersize": size}
    legend(ax, entries, loc="center left", bbox_to_anchor=(1, 0.5), labelspacing=2, handlelength=3.6)
    ax.set(xlabel="Saturation (scale units)", ylabel="Brightness (scale units)")
    ax.set(aspect="equal", adjustable="datalim")
    ax.margins(0.08)


def _times(numbers: pd.DataFrame) -> Figure:
    figure, axes = style.figure(2, 1, width="medium", height=5.8, height_ratios=[1.6, 1])
    _draw_circles(axes[0], numbers)
    practice = part(numbers, "practice")
    axes[1].plot(practice["grouped_block"], practice["predicted_rt"], label="EBRW")
    if "observed_rt" in practice:
        points = style.series(1) | {"linestyle": "none", "markersize": 3}
        axes[1].plot(practice["grouped_block"], practice["observed_rt"], label="Simulated observer", **points)
        axes[1].legend()
    else:
        style.mark_simulated(axes[1], "Model predictions only")
    axes[1].set(xlabel=f"Grouped block ({_GROUP} blocks each)", ylabel="Mean RT (s)")
    style.label_panels(axes)
    return figure


def _scatter(colours: pd.DataFrame, simulated: bool) -> Figure:
    figure, ax = style.figure(height=3.4)
    points = colours[["predicted_rt", "observed_rt"]].to_numpy()
    ax.plot(*points.T, "o", markersize=3.5)
    ax.margins(0.08)
    draw_diagonal(ax)
    label_scatter(ax, points, colours["stimulus"])
    corner_note(ax, f"$r$ = {colours['correlation'].iloc[0]:.2f}")
    ax.set(xlabel="Predicted mean RT (s)", ylabel=f"{'Simulated' if simulated else 'Observed'} mean RT (s)")
    return figure


def draw(numbers: pd.DataFrame) -> list[Plate]:
    colours, source = part(numbers, "colour"), numbers["source"].iloc[0]
    with style.style():
        figures = _structure(colours), _times(numbers), _scatter(colours, is_simulated(source))
        for figure in figures:
            style.mark_simulated(figure.axes[0], source)
    return list(map(Plate, NAMES, figures, (colours, numbers, colours)))


def plates(colours: pd.DataFrame | None = None) -> list[Plate]:
    colours = ebrw.designs.twelve_colours() if colours is None else colours
    return draw(compute(default_model(colours), colours))
