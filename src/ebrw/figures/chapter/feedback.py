"""Figure 7.6: probabilistic feedback tells exemplars from prototypes and boundaries (Nosofsky & Stanton, 2005)."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

import ebrw
from ebrw.figures.chapter.drawing import PREDICTIONS, draw_colours, state_source
from ebrw.figures.chapter.tables import part, stack
from ebrw.figures.plate import Plate
from ebrw.models.model import Model
from ebrw.plot import style

NAMES = ("chapter_7_6",)
_PAIRS: dict[str, dict[str, Any]] = {
    "deterministic": {"color": style.COLOURS[3]},
    "probabilistic": {"color": style.COLOURS[5], "hatch": "////"},
}


def default_models(design: pd.DataFrame) -> dict[str, Model]:
    points, feedback = design[["saturation", "brightness"]], design[["A", "B"]]
    return {
        "EBRW": ebrw.EBRW(points, feedback, sensitivity=2, threshold=3, step_time=1, time_scale=0.03, residual=0.35),
        "Prototype walk": ebrw.PBRW(
            points, feedback, sensitivity=1.2, threshold=3, step_time=1, time_scale=0.016, residual=0.35
        ),
        "Boundary walk": ebrw.BoundaryWalk(
            points, design["category"], noise=1.2, threshold=3, step_time=1, time_scale=0.02, residual=0.35
        ),
    }


def compute(models: Mapping[str, Model], design: pd.DataFrame) -> pd.DataFrame:
    """The parts `colour` and `pair`: each model's accuracy and mean RT, with a colour's usual category as correct."""
    pairs = []
    for name, model in models.items():
        rows = model.predict(design[["saturation", "brightness"]]).join(design[["category", "pair"]], on="probe")
        rows["accuracy"] = rows["probability"] * (rows["response"] == rows["category"])
        rows["mean_rt"] *= rows["probability"]
        by_colour = rows.groupby(["pair", "probe"])[["accuracy", "mean_rt"]].sum()
        pairs.append(by_colour.groupby("pair").mean().reset_index().assign(model=name))
    return stack(colour=design.reset_index(), pair=pd.concat(pairs))


def _draw_design(ax: Axes, colours: pd.DataFrame) -> None:
    draw_colours(ax, colours)
    for pair, look in _PAIRS.items():
        rows = colours[colours["pair"] == pair]
        ax.scatter(rows["saturation"], rows["brightness"], 560, edgecolor="black", linewidth=0.5, zorder=1, **look)
    ax.axline((colours["saturation"].mean(),) * 2, slope=1, color="black", linewidth=0.8, label="Ideal boundary")
    noisy = colours.loc[colours["pair"] == "probabilistic", "stimulus"]
    ax.set_title("Condition " + "/".join(map(style.plain, noisy)))


def draw(numbers: pd.DataFrame) -> list[Plate]:
    pairs = part(numbers, "pair").assign(errors=lambda rows: 1 - rows["accuracy"])
    with style.style():
        figure, axes = style.figure(1, 3, height=3.1, width_ratios=[1.5, 1, 1])
        _draw_design(axes[0], part(numbers, "colour"))
        for ax, measure, label in (axes[1], "errors", "Proportion of errors"), (axes[2], "mean_rt", "Mean RT (s)"):
            for shift, (pair, look) in zip((-0.19, 0.19), _PAIRS.items(), strict=True):
                rows = pairs[pairs["pair"] == pair]
                places = [at + shift for at in range(len(rows))]
                ax.bar(places, rows[measure], 0.36, edgecolor="black", label=f"{pair.capitalize()} pair", **look)
            ax.set_xticks(range(len(rows)), [style.plain(name).replace(" ", "\n") for name in rows["model"]], size=6.5)
            ax.set_ylabel(label)
        handles = [handle for ax in axes[:2] for handle in ax.get_legend_handles_labels()[0]]
        figure.legend(handles=handles, loc="outside lower center", ncols=5, markerscale=0.55, handlelength=1.8)
        style.label_panels(axes)
        state_source(figure, PREDICTIONS)
    return [Plate(NAMES[0], figure, numbers)]


def plates() -> list[Plate]:
    design = ebrw.designs.probabilistic_feedback("4/8")
    return draw(compute(default_models(design), design))
